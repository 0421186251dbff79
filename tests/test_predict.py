"""The Python API and the predict command. The network is random, so the tests compare rather than expect values."""

import io
import json
import shutil
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import av
import numpy as np
import pytest
import torch
import yaml
from PIL import Image

from perception import Predictor, runs
from perception.cli import predict
from perception.config.load import load_config, to_yaml
from perception.geometry.warping import resize
from perception.inference.distortion import through_lens
from perception.inference.formats import kitti_depth, write_cloud
from perception.models.network import Network
from perception_datasets.camera import Camera
from perception_datasets.camera.remapping import covered
from perception_datasets.errors import InputError
from perception_datasets.io.video import Video
from tests.filming import video_frames

MODEL = {"encoder": {"name": "test_resnet", "weights": "random"}, "pyramid": {"width": 16}}
LIKE_BASE = {
    "encoder": {"name": "test_vit", "weights": "random", "trained_blocks": 0},
    "pyramid": {"kind": "transformer", "width": 64},
    "depth": {"kind": "attention", "widths": [8, 8, 8, 48], "focal": 100},
    "input": {"focal": 100, "areas": [4096, 40000], "uncalibrated_area": 6144},
}
EVERY = ("--save", "depth", "kitti", "labels", "overlay", "heatmap")
BARREL = replace(Camera.from_fov(70, (192, 128)), distortion=(-0.25, 0.08, 0, 0))


def make_run(folder, model=(), **changes):
    settings = {
        "targets": {"day": {"size": [96, 64], "stills": {"name": "world"}}},
        "stages": {"only": {"steps": 1, "weights": {"sfm": 1}}},
        "model": MODEL | dict(model),
    }
    (folder / runs.CONFIG).write_text(yaml.safe_dump(settings | changes, sort_keys=False))
    config = load_config(folder / runs.CONFIG)
    (folder / runs.CONFIG).write_text(to_yaml(config))
    torch.manual_seed(0)
    network = Network.for_run(config, pretrained=False)
    for weight in network.depth.predict.parameters() if network.takes_mount else ():
        torch.nn.init.normal_(weight, std=0.02)  # they start at 0, which would hide the image from depth
    runs.save_tensors(folder / runs.MODEL, network.state_dict())
    return folder


def make_base(folder):
    """A run like the base: 19 classes, any camera and no target."""
    folder.mkdir(exist_ok=True)
    sources = {"world": {"size": [64, 64], "stills": {"name": "world"}}}
    return make_run(folder, LIKE_BASE, classes="19", targets={}, sources=sources)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def model(run):
    return Predictor.load(run)


def pixels(size=(120, 80), seed=0):
    coarse = np.random.default_rng(seed).integers(256, size=(6, 9, 3), dtype=np.uint8)
    return np.asarray(Image.fromarray(coarse).resize(size))


def photo(path, size=(120, 80), seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels(size, seed)).save(path)
    return path


def clip(path, frames, size=(120, 80), **options):
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream("libx264", 12, {"g": "1"})
        stream.width, stream.height, stream.pix_fmt = *size, "yuv444p"
        for seed in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels(size, seed), "rgb24")))
        container.mux(stream.encode())
    return path


def command(run, source, out, *more):
    predict.main([str(word) for word in (source, "--out", out, "--checkpoint", run, "--device", "cpu", *more)])


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def read_cloud(data):
    header, body = data.split(b"end_header\n", 1)
    lines = [line.split() for line in header.decode().splitlines()]
    points = np.frombuffer(body, [(name, {"float": "<f4", "uchar": "u1"}[kind]) for _, kind, name in lines[3:]])
    assert lines[2] == ["element", "vertex", str(len(points))]
    return points


def test_paths_pil_images_and_arrays_agree_and_are_turned_upright(model, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(pixels())).save(path := tmp_path / "x.png", exif=exif)
    expected = model(pixels(), Camera.from_fov(60, (240, 160)))
    for image in (path, str(path), Image.open(path)):
        found = model(image, fov=60)
        assert np.array_equal(found.labels, expected.labels)
        assert np.allclose(found.depth, expected.depth, rtol=1e-5)


def test_labels_and_confidence_are_the_softmax_of_the_enlarged_logits(model):
    best = resize(model.maps(pixels(), None, (96, 64), "agnostic")["logits"], (80, 120))[0].softmax(0).max(0)
    found = model(pixels(), None)
    assert found.depth is None and len(np.unique(found.labels)) > 1
    assert np.array_equal(found.labels, best.indices) and np.allclose(found.confidence, best.values, atol=1e-6)


def test_metres_follow_the_focal_length(model):
    near, far = (model(pixels(), Camera(focal, focal, 59.5, 39.5, 120, 80)).depth for focal in (100, 250))
    assert np.allclose(far, 2.5 * near, rtol=1e-5)


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (20000, 1), (81, 143)])
def test_any_size_gives_maps_of_that_size_from_a_small_input(model, size):
    found = model(pixels(size), fov=70)
    assert found.labels.shape == found.confidence.shape == found.depth.shape == size[::-1]
    assert (found.depth > 0).all() and max(model.input_size(size)) < 320


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (pixels() / 255, {"fov": 60}, "uint8"),
        (pixels().transpose(2, 0, 1), {"fov": 60}, "H, W, 3"),
        (Image.new("I;16", (9, 9)), {"fov": 60}, "8 bits"),
        (pixels(), {"fov": 60, "camera": BARREL}, "not both"),
        (pixels((80, 120)), {"camera": BARREL}, "another shape"),
        (pixels(), {"fov": 60, "size": (32, 32)}, "at least 64"),
    ],
)
def test_bad_arguments_are_refused(model, image, options, message):
    with pytest.raises(InputError, match=message):
        model(image, **options)


def test_a_calibration_of_another_shape_is_refused_even_without_distortion(run, model, tmp_path):
    (path := tmp_path / "camera.json").write_text(json.dumps(asdict(Camera.from_fov(60, (80, 120)))))
    with pytest.raises(InputError, match="another shape"):
        model(pixels(), path)
    with pytest.raises(SystemExit, match="1 of 1 files failed"):
        command(run, photo(tmp_path / "x.png"), tmp_path / "out", "--camera", path)


def test_a_run_names_its_own_classes(tmp_path):
    command(make_run(tmp_path, classes=["chaussée", "other"]), photo(tmp_path / "x.png"), tmp_path / "out")
    assert [row["name"] for row in json.loads((tmp_path / "out/classes.json").read_bytes())] == ["chaussée", "other"]


def test_maps_come_back_on_the_lenss_own_pixels_rim_included():
    def directions(views):
        ((image, camera, *_),) = views
        red = torch.tensor(image[None, None, ..., 0]).float()
        return [{"x": torch.from_numpy(camera.rays()[None, None, ..., 0]), "red": red}]

    image = pixels((192, 128))
    maps, seen = through_lens(image, BARREL, (96, 64), "").run(directions)
    assert seen.all() and covered(BARREL).mean() < 0.9
    assert np.allclose(maps["x"][0, 0], BARREL.rays()[..., 0], atol=4e-3)
    assert abs(maps["red"][0, 0].numpy() - image[..., 0]).mean() < 1


def test_views_that_disagree_leave_no_seam():
    outputs = [{"x": torch.full((1, 1, 8, 8), value)} for value in (0.0, 1.0)]
    values = through_lens(pixels((192, 128)), BARREL, (96, 64), "").finish(outputs)[0]["x"][0, 0]
    assert (values[64, 96], values[0, 0]) == (0, 1)
    assert max(values.diff(dim=0).abs().max(), values.diff(dim=1).abs().max()) < 0.15


def test_the_rim_that_no_view_reaches_is_marked(model):
    found = model(pixels(), Camera(40, 40, 59.5, 39.5, 120, 80, (0, 0, 0, 0), fisheye=True))
    assert (found.labels[0, 0], found.confidence[0, 0], found.depth[0, 0]) == (255, 0, 0)
    assert (found.depth[20:60, 35:85] > 0).all()


def test_kitti_depth_saturates_and_keeps_0_for_unknown():
    assert kitti_depth(np.float32([0, 1e-4, 10.002, 255.999, 900])).tolist() == [0, 1, 2561, 65535, 65535]


def test_a_pixel_becomes_its_point():
    depth, labels = np.zeros((700, 800), np.float32), np.full((700, 800), 3, np.uint8)
    depth[400, 320] = 10  # in the second band
    image, file = pixels((800, 700)), io.BytesIO()
    write_cloud(file, image, depth, labels, Camera(100, 100, 300, 400, 800, 700))
    assert read_cloud(file.getvalue()).tolist() == [(2, 0, 10, *image[400, 320], 3)]


def test_a_photos_files_hold_its_prediction(run, model, tmp_path):
    calibration = tmp_path / "camera.json"
    calibration.write_text(json.dumps(asdict(BARREL) | {"distortion": [*BARREL.distortion, 0]}))
    command(run, photo(tmp_path / "x.1.png"), out := tmp_path / "out", "--camera", calibration, "--ply")
    expected = model(pixels(), calibration)
    assert expected.lens.distorts
    assert (depth := np.load(out / "x.1_depth.npy")).dtype == np.float32 and np.array_equal(depth, expected.depth)
    assert np.allclose(np.asarray(Image.open(out / "x.1_depth.png")) / 256, depth, atol=1 / 511)
    assert np.array_equal(Image.open(out / "x.1_labels.png"), expected.labels)
    assert Image.open(out / "x.1_overlay.jpg").size == Image.open(out / "x.1_heatmap.jpg").size == (120, 80)
    points, solid = read_cloud((out / "x.1_cloud.ply").read_bytes()), expected.labels != 4
    assert np.array_equal(points["z"], depth[solid]) and np.array_equal(points["label"], expected.labels[solid])
    assert json.loads((out / "classes.json").read_text())[6] == {"index": 6, "name": "vehicle", "colour": [0, 0, 142]}


def test_like_names_keep_their_own_files(run, tmp_path):
    stems = {"x.jpg": "x.jpg", "x.png": "x.png", "x.jpg.png": "x.jpg.png", "a/x.png": "a/x", "b/x.PNG": "b/x"}
    for width, name in enumerate(stems, 10):
        photo(tmp_path / "in" / name, (width, 10))
    command(run, tmp_path / "in", tmp_path / "out", "--save", "labels")
    assert [Image.open(tmp_path / f"out/{stem}_labels.png").width for stem in stems.values()] == [10, 11, 12, 13, 14]


@pytest.mark.parametrize("out", ["in", "in/out", "link"])
def test_a_rerun_among_the_inputs_changes_nothing(run, tmp_path, out):
    photo(tmp_path / "in/x.jpg"), clip(tmp_path / "in/drive.mp4", 2)
    (tmp_path / "link").symlink_to("in")
    before = files(tmp_path / "in")
    command(run, tmp_path / "in", tmp_path / out, "--fov", 60)
    first = files(tmp_path / "in")
    command(run, tmp_path / "in", tmp_path / out, "--fov", 60)
    assert before.items() < first.items() and files(tmp_path / "in") == first
    command(run, tmp_path / "in", tmp_path / "elsewhere", "--save", "overlay")
    assert set(files(tmp_path / "elsewhere")) == {"classes.json", "x_overlay.jpg", "drive_overlay.mp4"}


@pytest.mark.parametrize("source", ["in", "in/x.jpg"])
def test_a_users_file_with_an_outputs_name_is_kept(run, tmp_path, source, capsys):
    photo(tmp_path / "in/x.jpg")
    truth = photo(tmp_path / "in/x_labels.png").read_bytes()
    with pytest.raises(SystemExit, match="1 of"):
        command(run, tmp_path / source, tmp_path / "in")
    assert "x_labels.png is an input or no earlier prediction" in capsys.readouterr().err
    assert (tmp_path / "in/x_labels.png").read_bytes() == truth


def test_an_earlier_output_that_is_now_the_input_is_kept(run, tmp_path):
    command(run, photo(tmp_path / "x.png"), tmp_path / "out")
    (tmp_path / "x.jpg").symlink_to(target := tmp_path / "out/x_overlay.jpg")
    before = target.read_bytes()
    with pytest.raises(SystemExit):
        command(run, tmp_path / "x.jpg", tmp_path / "out")
    assert target.read_bytes() == before


def test_a_video_of_odd_size_gives_every_frames_maps_and_videos_that_play(run, model, tmp_path):
    command(run, source := clip(tmp_path / "drive.mkv", 3, (121, 81)), out := tmp_path / "out", "--fov", 60, *EVERY)
    for index, frame in enumerate(video_frames(source)):
        assert np.array_equal(np.load(out / f"drive_predictions/{index:06d}_depth.npy"), model(frame, fov=60).depth)
    for name in ("drive_overlay.mp4", "drive_heatmap.mp4"):
        assert [frame.shape for frame in video_frames(out / name)] == [(82, 122, 3)] * 3
        assert Video(out / name).rate == pytest.approx(12, abs=0.1)


@pytest.mark.parametrize("name", ["cut.mp4", "cut.mkv"])
def test_bad_files_are_named_and_the_rest_is_kept(run, tmp_path, capsys, name):
    photo(tmp_path / "in/z.png")
    (tmp_path / "in/bad.jpg").write_text("no picture")
    (tmp_path / "in/gone.png").symlink_to("nowhere")
    whole = clip(cut := tmp_path / "in" / name, 12, movflags="faststart").read_bytes()
    cut.write_bytes(whole[: len(whole) * 2 // 3])
    with pytest.raises(SystemExit, match="3 of 4 files failed"):
        command(run, tmp_path / "in", out := tmp_path / "out", "--save", "labels", "overlay")
    errors = capsys.readouterr().err
    assert "bad.jpg" in errors and name in errors and "gone.png" in errors
    kept = len(list(out.glob("cut_predictions/*_labels.png")))
    assert 0 < kept == len(list(video_frames(out / "cut_overlay.mp4"))) and f"The {kept} frames" in errors
    assert (out / "z_labels.png").is_file() and not list(out.rglob("*.partial"))


@pytest.mark.parametrize(
    ("lacking", "written", "refused"),
    [
        ({"depth": None}, {"classes.json", "x_labels.png", "x_overlay.jpg"}, ["--ply"]),
        ({"head": "none"}, {"x_depth.npy", "x_depth.png", "x_overlay.jpg", "x_heatmap.jpg"}, ["--save", "labels"]),
    ],
)
def test_a_run_writes_what_it_has_decoders_for(tmp_path, lacking, written, refused):
    command(make_run(tmp_path, lacking), photo(tmp_path / "x.png"), tmp_path / "out", "--fov", 60)
    assert set(files(tmp_path / "out")) == written
    with pytest.raises(SystemExit, match="cannot write"):
        command(tmp_path, tmp_path / "x.png", tmp_path / "out", *refused)


def test_the_tool_takes_the_newest_run(run, tmp_path):
    shutil.copytree(run, tmp_path / "runs/mine")
    tool = Path(__file__).parents[1] / "tools/predict.py"
    words = [sys.executable, tool, photo(tmp_path / "x.jpg"), "--out", "out", "--fov", "60"]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "newest run: runs/mine" in done.stdout and np.load(tmp_path / "out/x_depth.npy").shape == (80, 120)
