"""Maps of clips whose poses and depth are known. An oracle with wrong depth stands in for the network."""

import io
import json
import signal
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.transform import Rotation

from perception import Predictor
from perception.cli import map as command
from perception.inference.formats import LABELLED_POINT
from perception.inference.predictor import Prediction
from perception.maps.adjustment import adjust, motion
from perception.maps.cloud import REACH, VoxelCloud
from perception.maps.top_down import ground_axes, highest_labels
from perception.maps.trajectory import Trajectory
from perception_datasets import Camera, World, class_set, resize_map
from perception_datasets.camera.remapping import distort
from tests import courtyard
from tests.drives import length, render
from tests.filming import write_frames, write_image, write_video
from tests.test_predict import make_base, make_run

SMALL = courtyard.CAMERA.resized((288, 166))
YARD = "--fov", "70", "--mount_height", "1.5"
TOO_FAR = 1.25


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_base(tmp_path_factory.mktemp("run"))


@pytest.fixture
def mapped(run, tmp_path, monkeypatch):
    """Maps the `views` (image, labels, depth), which are written as a folder unless a `clip` is given."""

    def make(views, *flags, clip=None):
        def oracle(self, image, camera, *, output, **_):
            make.calls += 1
            _, labels, depth = min(views, key=lambda view: cv2.norm(image, view[0], cv2.NORM_L1))
            wrong = depth.clip(max=200) * TOO_FAR * np.linspace(0.9, 1.1, depth.shape[1], dtype=np.float32)
            return Prediction(resize_map(labels, output), None, resize_map(wrong, output))

        make.calls = 0
        monkeypatch.setattr(Predictor, "__call__", oracle)
        clip = clip or write_frames(tmp_path / "clip", [view[0] for view in views])
        command.main([str(clip), "--out", str(tmp_path / "out"), "--checkpoint", str(run), *flags])
        return read_map(tmp_path / "out/clip")

    return make


def read_map(stem):
    poses = np.loadtxt(f"{stem}_path_kitti.txt").reshape(-1, 3, 4)
    header, _, body = stem.with_name("clip_map.ply").read_bytes().partition(b"end_header\n")
    cloud, facts = np.frombuffer(body, LABELLED_POINT), json.loads(stem.with_name("clip_map.json").read_text())
    assert f"element vertex {len(cloud)}\n".encode() in header and facts["points"] == len(cloud)
    return poses, cloud, facts


def yard(poses):
    """With a van that keeps its place in the image, and no label to tell the bonnet from the road."""
    views = [courtyard.look(pose, SMALL) for pose in poses]
    for image, _, _ in views:
        image[-14:] = views[0][0][40:54]
    return views


def test_a_drive_of_the_virtual_world_has_its_true_length(mapped, tmp_path):
    samples, truth = render(World(frames=12, seed=4, looks=["clear"], fov=80, mount_height=1.4, tilt=3), (320, 176))
    views = [(x.image, class_set("19").table("cityscapes")[x.labels], x.depth) for x in samples]
    video = write_video(tmp_path / "clip.mp4", [view[0] for view in views], rate=5)
    poses, cloud, facts = mapped(views, "--fov", "80", "--mount_height", "1.4", clip=video)
    assert length(poses) == pytest.approx(length(truth), rel=0.05) == facts["metres"]
    assert facts["metres_scaled_by_height"] == facts["metres"] and not facts["lost_frames"]
    assert np.abs(poses[:, :, 3] - truth[:, :3, 3]).max() < 0.05 * length(truth)
    assert mapped.calls <= len(views) / 2

    tum = np.loadtxt(tmp_path / "out/clip_path_tum.txt")
    np.testing.assert_allclose(tum[:, :4], np.column_stack([np.arange(12) / 5, poses[:, :, 3]]), atol=1e-5)
    np.testing.assert_allclose(Rotation.from_quat(tum[:, 4:]).as_matrix(), poses[:, :, :3], atol=1e-6)
    unfixed = range(class_set("19").index("sky"), 19)
    assert np.isin(views[0][1], unfixed[1:]).any() and not np.isin(cloud["label"], unfixed).any()
    picture = np.asarray(Image.open(tmp_path / "out/clip_map.png").convert("RGB"))
    assert (picture == class_set("19").colours[0]).all(-1).mean() > 0.02


def test_a_stop_and_a_turn_leave_the_path_true_and_the_cloud_on_the_walls(mapped):
    moving = courtyard.drive(16, turn=40, step=0.5)
    truth = [*moving[:8], *[moving[7]] * 8, *moving[8:]]
    noise = np.random.default_rng(0)
    views = [(cv2.add(image, noise.integers(0, 6, image.shape, np.uint8)), *maps) for image, *maps in yard(truth)]
    poses, cloud, _ = mapped(views, *YARD, "--classes", "7")
    relative = np.linalg.inv(truth[0]) @ truth
    assert np.abs(poses - relative[:, :3])[:, :, :3].max() < 0.01 and length(poses[7:16]) < 0.05
    assert length(poses) == pytest.approx(length(truth), rel=0.03) and mapped.calls <= 5

    x, y, z = truth[0][:3, :3] @ [cloud["x"], cloud["y"], cloud["z"]]
    is_flat = cloud["label"] == class_set("7").index("flat")
    assert set(cloud["label"]) == {0, 1} and min(is_flat.sum(), (~is_flat).sum()) > 500
    assert np.quantile(np.abs(y[is_flat] - 1.5), 0.95) < 0.15
    assert np.quantile(np.minimum(np.abs(np.abs(x) - 7) / 7, np.abs(z - 26) / 26)[~is_flat], 0.9) < 0.06


def test_without_a_height_the_metres_are_the_networks(mapped, capsys):
    truth = courtyard.drive(5, step=0.6)
    poses, _, facts = mapped(yard(truth), "--fov", "70")
    assert length(poses) == pytest.approx(TOO_FAR * length(truth), rel=0.05) and not facts["metres_scaled_by_height"]
    assert "give --mount_height" in capsys.readouterr().out
    mapped(yard(truth), "--fov", "70", "--mount_height", "5")
    assert "no road was found about 5 m below" in capsys.readouterr().err


def test_a_lens_that_distorts_is_undone(mapped, tmp_path):
    lens, truth = replace(SMALL, distortion=(0.3, 0, 0, 0, 0)), courtyard.drive(7, turn=12, step=0.8)
    (tmp_path / "lens.json").write_text(json.dumps({k: v for k, v in vars(lens).items() if v}))
    views = [tuple(distort(lens, each) for each in view) for view in yard(truth)]
    poses, _, _ = mapped(views, "--camera", str(tmp_path / "lens.json"))
    np.testing.assert_allclose(poses[-1, :, :3], (np.linalg.inv(truth[0]) @ truth[-1])[:3, :3], atol=0.005)
    assert length(poses) == pytest.approx(length(truth), rel=0.05)


def test_lost_frames_are_named_and_no_motion_is_invented(mapped, tmp_path, capsys):
    views = yard(courtyard.drive(13, step=0.4))
    views[7:10] = [(np.zeros_like(image), *maps) for image, *maps in views[7:10]]
    views[10:] = [tuple(np.fliplr(each).copy() for each in view) for view in views[10:]]  # another yard
    clip = write_frames(tmp_path / "clip", [view[0] for view in views])
    (clip / "frame3.png").write_bytes(b"no picture")
    poses, _, facts = mapped(views, *YARD, "--fps", "2", clip=clip)
    assert facts["lost_frames"] == [[3, 3], [7, 10]]
    steps = np.linalg.norm(np.diff(poses[:, :, 3], axis=0), axis=1)
    assert steps == pytest.approx([0.4, 0.4, 0, 0.8, 0.4, 0.4, 0, 0, 0, 0, 0.4, 0.4], rel=0.25)
    assert np.loadtxt(tmp_path / "out/clip_path_tum.txt")[:, 0].tolist() == [n / 2 for n in range(13)]
    said = capsys.readouterr().err
    assert "lost in 5 of 13 frames: 3, 7 to 10." in said and "frame3.png" in said


def test_another_clips_map_and_the_users_files_are_kept(mapped, tmp_path):
    views = yard(courtyard.drive(3))
    mapped(views, *YARD)
    first = mapped(views, *YARD)[0]  # the same clip may be mapped again
    other = write_frames(tmp_path / "other/clip", [views[0][0]] * 2)
    with pytest.raises(SystemExit, match="--replace"):
        mapped(views, *YARD, clip=other)
    assert np.array_equal(read_map(tmp_path / "out/clip")[0], first)
    poses, cloud, _ = mapped(views, *YARD, "--replace", clip=other)
    assert (len(poses), length(poses), len(cloud)) == (2, 0, 0)
    (tmp_path / "out/clip_map.json").write_text("mine")
    with pytest.raises(SystemExit, match="is kept"):
        mapped(views, *YARD, "--replace", clip=other)


def test_a_signal_keeps_the_map_so_far(mapped, tmp_path, monkeypatch):
    monkeypatch.setattr("tqdm.tqdm.update", lambda *_: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="75"):
        mapped(yard(courtyard.drive(4)), *YARD)
    poses, _, facts = read_map(tmp_path / "out/clip")
    assert len(poses) == 2 and not facts["is_complete"]
    with pytest.raises(SystemExit, match="75"):
        mapped(yard(courtyard.drive(4)), *YARD, "--voxel", "1")
    assert read_map(tmp_path / "out/clip")[2] == facts  # a part of a map replaces none


def test_what_gives_no_map_is_refused_and_nothing_is_written(run, tmp_path):
    grey = np.full((64, 96, 3), 90, np.uint8)
    blank, photo = write_frames(tmp_path / "all/blank", [grey] * 2), write_image(tmp_path / "all/one/a.png", grey)
    (tmp_path / "depthless").mkdir()
    depthless = make_run(
        tmp_path / "depthless", {"depth": None}, stages={"a": {"steps": 1, "weights": {"distillation": 1}}}
    )
    for clip, flags, message in [
        (blank, [], "No focal length is known .* A map needs --fov"),
        (blank, YARD, "No frame .* could be followed"),
        (blank, [*YARD, "--checkpoint", str(depthless)], "no depth decoder"),
        (photo, YARD, "is a single picture"),
        (tmp_path / "all", YARD, "several clips"),
    ]:
        with pytest.raises(SystemExit, match=message):
            command.main([str(clip), "--out", str(tmp_path / "out"), "--checkpoint", str(run), *flags])
    assert not list(tmp_path.glob("out/*"))


@given(seed=st.integers(0, 999), ahead=st.floats(0.3, 3), yaw=st.floats(-0.1, 0.1))
def test_wrong_depths_and_matches_do_not_bend_a_pose(seed, ahead, yaw):
    rng, camera, truth = (
        np.random.default_rng(seed),
        Camera.from_fov(80, (500, 300)),
        motion((0, yaw, 0), (0, 0, -ahead)),
    )
    points = rng.uniform((-0.7, -0.4, 1, 1 / 40), (0.7, 0.4, 1, 1 / 8), (200, 4))
    seen = points @ (camera.matrix() @ truth[:3]).T
    matches = seen[:, :2] / seen[:, 2:]
    matches[:30] += rng.normal(0, 20, (30, 2))
    points[:, 3] *= np.exp(rng.normal(0, 0.15, 200))
    (pose,), (agrees,) = adjust(np.eye(4)[None], points, matches[None], camera)
    np.testing.assert_allclose(pose[:3, :3], truth[:3, :3], atol=1e-3)
    assert pose[:3, 3] == pytest.approx(truth[:3, 3], abs=0.06 * ahead) and agrees[30:].mean() > 0.95


def test_a_voxel_needs_two_views_takes_their_commonest_label_and_leaves_the_memory():
    cloud, held = VoxelCloud(1.0, io.BytesIO()), []
    for step in range(200):  # each keyframe sees three posts, the last under a wrong label, and a speck of its own
        points = np.array([[0.5, 0.5, 1.5], [0.5, 0.5, 2.5], [0.5, 0.5, 3.5], *[[-5.5, 0.5, 1.5]] * 9])
        labels, colours = np.uint8([5, 5, 2, *[8] * 9]), np.uint8([[10] * 3, [20] * 3, [60] * 3, *[[0] * 3] * 9])
        cloud.add(points, colours, labels, motion((0, 0, 0), (0, 0, step - 100)))
        held.append(len(cloud._keys))
    cloud.flush()
    points = np.concatenate(list(cloud.chunks()))
    assert sorted(points["z"]) == [z + 0.5 for z in range(-98, 102)] and max(held) < 5 * REACH
    inner = points[np.abs(points["z"]) < 90]
    assert set(inner["label"]) == {5} and set(inner["red"]) == {30}


def test_the_picture_is_seen_from_above_whatever_the_tilt_and_is_no_mirror_image():
    tilt = motion((0.3, 0, 0), (0, 0, 0))  # from level axes to the camera's
    poses = np.array([motion((0, 0, 0), tilt[:3, 2] * ahead) for ahead in range(20)])
    axes = ground_axes(Trajectory(poses, *np.zeros((2, 20), bool)))
    cloud, level = VoxelCloud(0.2, io.BytesIO()), np.array([[-3.5, 1.5, 10.5], [-3.5, -4, 10.5], [2.5, 1.5, 5.5]])
    for _ in range(2):
        cloud.add(level, np.zeros((3, 3), np.uint8), np.uint8([0, 8, 1]), tilt)
    cloud.flush()
    labels = highest_labels(cloud, axes, np.array([0, -10]), 1.0, np.array([20, 20]))
    assert {(*cell, labels[*cell]) for cell in np.argwhere(labels >= 0)} == {(10, 13, 8), (5, 7, 1)}
