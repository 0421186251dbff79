"""A user's own clips, frames, photos and labels: from the files to a trained and scored run."""

import json
import pickle
import shutil

import cv2
import numpy as np
import pytest
import yaml
from PIL import Image

from perception.cli import check_data, eval_depth, eval_seg, pack, train
from perception.data.batches import Examples
from perception.data.streams import open_streams
from perception.data.survey import load_surveyed_config
from perception.inference.destination import Destination
from perception.inference.predictor import Predictor
from perception_datasets import World
from perception_datasets.camera.remapping import distort
from perception_datasets.camera.spec import CameraSpec
from perception_datasets.classes import OwnClass, class_set
from perception_datasets.custom.card import Card
from perception_datasets.custom.footage import Footage, Photos
from perception_datasets.custom.labelled import Labelled
from perception_datasets.custom.preprocessing import Mask, Preprocessor
from perception_datasets.custom.selection import Selection
from perception_datasets.errors import InputError
from perception_datasets.io.ledger import Origin
from perception_datasets.spec import DatasetSpec
from perception_datasets.world import open_world
from tests.filming import FOV, SIZE, drive, view, write_frames, write_image, write_video

RIG = Preprocessor(CameraSpec(fov=FOV))
CAMERA = {"fov": FOV, "mount_height": 1.3}
TWO = class_set([OwnClass("road"), OwnClass("sky")])


def footage(root, rig=RIG, video=True, selection=None):
    return Footage(Card(root, rig, SIZE, selection or Selection(), root.parent / "cache"), video)


def triplets(root, rig=RIG):
    reader = footage(root, rig)
    return [(reader.neighbour_keys(key)[0], key, reader.neighbour_keys(key)[1]) for key in reader.keys]


def numbers(root, rig=RIG):
    return np.array([[int(key[-6:]) for key in triplet] for triplet in triplets(root, rig)])


def config_file(folder, targets, **settings):
    settings = {"base": "footage", "targets": targets, "cache_dir": str(folder / "cache"), **settings}
    (folder / "mine.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    return folder / "mine.yaml"


def test_triplets_stay_in_their_sequence_and_in_natural_order(tmp_path):
    frames = drive(10)  # one drive, so only the folders part them
    for number, frame in enumerate(frames):
        write_image(tmp_path / "frames" / "ab"[number // 5] / f"f{number + 7}.JPG", frame, quality=95)
    names = [f"{'ab'[number // 5]}/f{number + 7}.JPG" for number in range(10)]
    assert triplets(tmp_path / "frames") == [tuple(names[k - 1 : k + 2]) for k in (1, 2, 3, 6, 7, 8)]


def test_spacing_follows_the_motion_and_not_the_frame_rate(tmp_path):
    metres = []
    for rate in (10, 30, 60):
        found = numbers(write_video(tmp_path / f"{rate}.mp4", drive(rate + 1, 2 / rate), rate))
        metres.append(np.median(found[:, 2] - found[:, 0]) * 2 / rate)
    assert max(metres) / min(metres) < 1.4


def test_standstills_are_dropped_and_cuts_are_not_crossed(tmp_path):
    shaking = [view(1.2, yaw=0.01 * (-1) ** k) for k in range(30)]
    frames = drive(5) + shaking + drive(4, start=1.5) + drive(4, start=100)
    found = numbers(write_video(tmp_path / "a.mp4", frames))
    assert found[:, 1].tolist() == [1, 2, 3, 36, 37, 40, 41]


def test_a_static_clip_is_reported(tmp_path):
    write_video(tmp_path / "clips/parked.mp4", [view(0)] * 20)
    with pytest.raises(InputError, match=r"parked\.mp4 has no usable triplet: it is static"):
        triplets(tmp_path / "clips")
    write_video(tmp_path / "clips/moving.MOV", drive(4))
    write_image(tmp_path / "clips/moving.jpg", view(0, (32, 32)))
    assert (
        len(triplets(tmp_path / "clips")) == 2
        and "parked.mp4 has no usable triplet" in footage(tmp_path / "clips").warnings[0]
    )


def test_the_cache_notices_a_change_and_a_bad_frame_is_left_out(tmp_path):
    folder = write_frames(tmp_path / "frames", drive(4))
    before = pickle.loads(pickle.dumps(footage(folder, video=False)))
    write_image(folder / "frame0.png", view(-0.1))
    assert np.array_equal(before.image(0), view(0))
    assert np.array_equal(footage(folder, video=False).image(0), view(-0.1))
    (folder / "frame3.png").write_bytes(b"\x89PNG")
    assert len(triplets(folder)) == 1 and "frame3.png" in footage(folder).warnings[0]


def test_photos_of_any_shape_are_cropped_with_their_camera(tmp_path):
    write_frames(tmp_path / "photos", [view(0, (320, 192)), view(0, (160, 240))])
    reader = Photos(tmp_path / "photos", RIG, SIZE, tmp_path / "cache")
    assert np.array_equal(reader.image(1), view(0))
    assert np.allclose(reader.camera(0).matrix(), reader.camera(1).matrix())
    with pytest.raises(InputError, match=r"frame1\.png is 160x240 .* `photos`"):
        triplets(tmp_path / "photos")


def test_distortion_is_undone(tmp_path):
    optics = CameraSpec(fx=95, width=160, height=96, distortion=(0.3, 0, 0, 0, 0))
    write_image(tmp_path / "photos/a.png", bent := distort(optics.resolve(SIZE), straight := view(0)))
    reader = Photos(tmp_path / "photos", Preprocessor(optics), SIZE, tmp_path / "cache")
    shown = reader.visible(0)
    assert shown[48, 80] and not shown[0, 0]
    assert abs(reader.image(0) / 1 - straight)[shown].mean() < abs(bent / 1 - straight)[shown].mean() / 3


def test_the_mask_moves_with_the_pixels_and_survives_packing(tmp_path):
    frames = [np.maximum(frame, 100) for frame in drive(4)]
    drawn = np.full((48, 80), 255, np.uint8)
    drawn[36:, :20] = 0
    for frame in frames:
        frame[72:, :40] = frame[:24, 80:] = 0
    write_frames(tmp_path / "frames", frames), write_image(tmp_path / "frames/bonnet.png", drawn)
    mask = {"image": "frames/bonnet.png", "boxes": [[0.5, 0, 1, 0.25]]}
    day = {"footage": "frames", "camera": CAMERA, "mask": mask, "size": SIZE, "crop": [96, 80], "jitter": 0}
    path = config_file(tmp_path, {"day": day}, sources={"world": None})
    pack.main(["--config", str(path), "--packs", str(tmp_path / "packs")])
    packed = load_surveyed_config(path, {"packs": str(tmp_path / "packs")})
    for stream in open_streams(load_surveyed_config(path)) + open_streams(packed):
        for seed in range(6):
            example = Examples(stream, frozenset())[0, (seed,)]
            assert ((example["image"][0] > 0.15) == example["visible"]).float().mean() > 0.98
    packed.targets["day"].mask = Mask(boxes=((0, 0, 1, 0.1),))
    with pytest.raises(InputError, match=r"stale: .*mask"):
        open_streams(packed)
    (tmp_path / "frames/bonnet.png").unlink()
    bare, _ = open_streams(load_surveyed_config(path, {"targets.day.mask": None}))
    assert "visible" not in Examples(bare, frozenset())[0, (0,)]


def labelled(folder, mask, table=None, classes=TWO):
    write_image(folder / "images/a b/1.5.JPG", view(0, (6, 2)))
    write_image(folder / "masks/a b/1.5.png", mask)
    return Labelled(folder, table, classes, Preprocessor()).labels(0)[0, ::2].tolist()


def test_label_ids_and_colours(tmp_path):
    ids, colours = np.array([[0, 1, 255]], np.uint8), np.array([[[128, 64, 128], [0, 0, 255], [0, 0, 0]]], np.uint8)
    assert labelled(tmp_path, ids) == labelled(tmp_path, np.dstack([ids] * 3)) == [0, 1, 255]
    assert labelled(tmp_path, ids * np.uint16(2), {"0": "sky", "2": "ignore", "510": "road"}) == [1, 255, 0]
    table = {"#804080": "road", "0, 0, 255": "sky", "#000000": "ignore"}
    for picture in (Image.fromarray(colours), Image.fromarray(colours).quantize(3)):
        assert labelled(tmp_path, picture, table) == [0, 1, 255]
    with pytest.raises(InputError, match=r"1\.5\.png holds the id 7"):
        labelled(tmp_path, np.array([[0, 7, 255]], np.uint8))
    with pytest.raises(InputError, match="it is in colour"):
        labelled(tmp_path, colours)
    cv2.imwrite(str(tmp_path / "masks/a b/1.5.png"), np.ones((1, 3, 3), np.uint16))
    with pytest.raises(InputError, match="16 bits"):
        Labelled(tmp_path, None, TWO, Preprocessor()).labels(0)


def test_own_classes_cover_built_in_ones():
    classes = class_set([OwnClass("road"), OwnClass("car"), OwnClass("other", ["vehicle", "flat"]), OwnClass("cone")])
    road, sidewalk, sky, car, bus = 7, 8, 23, 26, 28
    assert classes.table("cityscapes")[[road, sidewalk, sky, car, bus]].tolist() == [0, 2, 255, 1, 2]
    assert len(set(classes.colours)) == 4
    with pytest.raises(InputError, match="do not tell"):
        classes.table("camvid")


def test_from_own_files_to_a_scored_run(tmp_path, monkeypatch, capsys):
    write_video(tmp_path / "clips/day 1.mp4", drive(5))
    for name, size in (("wide", SIZE), ("tall", (96, 160))):
        write_image(tmp_path / f"photos/{name}.jpg", view(9, size))
        for folder, metres in (("taught", 5), ("scored", 7)):
            write_image(tmp_path / f"{folder}/images/{name}.jpg", view(metres, size))
            write_image(
                tmp_path / f"{folder}/masks/{name}.png", np.arange(4, dtype=np.uint8).repeat(3840).reshape(size[::-1])
            )
    small = {"size": [96, 64]}
    scored = {"name": "labelled", "root": "scored", "table": {0: "sky", 1: "cone", 2: "walker", 3: "ignore"}}
    scoring = {"val_labels": scored, "val_depth": {"name": "world", "world": {"frames": 1}}}
    day = {"footage": "clips", "camera": CAMERA, "mask": {"boxes": [[0, 0.9, 1, 1]]}, **scoring, **small}
    path = config_file(
        tmp_path,
        {"day": day, "phone": {"photos": "photos", **small}},
        sources={
            "world": {"stills": {"world": {"frames": 1}}},
            "mine": {"stills": {"name": "labelled", "root": "taught"}, **small},
        },
        classes={"ground": "flat", "sky": None, "walker": ["person"], "cone": {"colour": [255, 128, 0]}},
        model={"encoder": {"name": "test_vit", "weights": "random"}, "pyramid": {"width": 16}},
        source_labels={"class_weights": {"human": 3}},
        stages={stage: {"steps": 1} for stage in load_surveyed_config("street-mini").stages},
    )
    config = load_surveyed_config(path)
    assert config.source_labels.class_weights == {"walker": 3}
    check_data.main(["--config", str(path), "--sheet", str(tmp_path / "sheet.png")])
    assert "day 1.mp4: 3 triplets from 5 frames" in capsys.readouterr().out

    run, scores = tmp_path / "run", tmp_path / "scores.json"
    train.main(["--config", str(path), "--out", str(run), "--stop_after", "1"])
    monkeypatch.chdir(tmp_path / "photos")
    train.main(["--resume", "--out", str(run)])
    shutil.rmtree(tmp_path / "clips")
    eval_seg.main(["--checkpoint", str(run), "--json", str(scores), "--targets"])
    day = json.loads(scores.read_text())["targets"]["day"]
    assert list(day["iou"]) == ["ground", "sky", "walker", "cone"] and day["images"] == 2
    eval_depth.main(["--checkpoint", str(run), "--json", str(scores)])
    world = open_world(World(frames=1, seed=1000), (96, 64), False, TWO, tmp_path / "cache")
    truth, depth = world.depth(0), Predictor.load(run)(world.image(0), world.camera(0)).depth.clip(max=80)
    abs_rel = abs(depth / truth - 1)[truth < 80].mean()
    assert json.loads(scores.read_text())["unscaled"]["abs_rel"] == pytest.approx(abs_rel, rel=1e-4)

    config.targets["day"].stills = DatasetSpec("photos", root=str(tmp_path / "scored/images"))
    with pytest.raises(InputError, match=r"trains on 2 image\(s\) that day.val_labels scores"):
        open_streams(config)


def test_the_cameras_mount_travels_with_the_frames_into_a_pack(tmp_path):
    write_frames(tmp_path / "frames", drive(4))
    day = {"footage": "frames", "camera": CAMERA | {"tilt": 2}}
    path = config_file(tmp_path, {"day": day}, sources={"world": None})
    pack.main(["--config", str(path), "--packs", str(tmp_path / "packs")])
    for packs in (None, str(tmp_path / "packs")):
        for stream in open_streams(load_surveyed_config(path, {"packs": packs})):
            camera = stream.reader.sample(0, {"camera"}, stream.settings.size).flipped().camera
            assert (camera.mount_height, camera.tilt) == (1.3, 2)


def test_predictions_and_masks_are_never_footage_and_a_corrected_prediction_is_kept(tmp_path):
    write_video(tmp_path / "clips/a.mp4", drive(4))
    Destination(tmp_path / "clips").write("a_overlay.mp4", content := (tmp_path / "clips/a.mp4").read_bytes(), Origin())
    assert len(triplets(tmp_path / "clips")) == 2
    (tmp_path / "clips/a_overlay.mp4").write_bytes(content[::-1])
    with pytest.raises(InputError, match="so it is kept"):
        Destination(tmp_path / "clips").write("a_overlay.mp4", b"", Origin())
    for part in ("images", "masks"):
        write_image(tmp_path / "set" / part / "a.png", view(0))
    with pytest.raises(InputError, match="labelled folder"):
        Photos(tmp_path / "set", Preprocessor(), SIZE, tmp_path / "cache")


def test_a_copy_of_a_scored_image_is_neither_trained_on_nor_packed(tmp_path):
    write_image(tmp_path / "taught/images/a.png", view(0))
    write_image(tmp_path / "taught/masks/a.png", np.zeros(SIZE[::-1], np.uint8))
    shutil.copytree(tmp_path / "taught", tmp_path / "scored")
    write_image(tmp_path / "~photos/b.png", view(5))
    targets = {2024: {"photos": "~photos", "camera": CAMERA, "val_labels": {"name": "labelled", "root": "scored"}}}
    sources = {"world": None, "own": {"stills": {"name": "labelled", "root": "taught"}}}
    file = config_file(tmp_path, targets, sources=sources, classes="7")
    with pytest.raises(InputError, match=r"that 2024\.val_labels scores"):
        open_streams(load_surveyed_config(file, {"targets.2024.batch": 2}))
    with pytest.raises(SystemExit, match="scores"):
        pack.main(["--config", str(file), "--packs", str(tmp_path / "packs")])
