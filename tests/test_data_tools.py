"""tools/check_data.py, tools/pack_hdf5.py, and the check with which training starts."""

import json
import re
import shutil

import h5py
import numpy as np
import pytest
import torch
import yaml
from PIL import Image

from perception.cli import check_data, pack
from perception.config.load import load_config
from perception.data.batches import load_steps
from perception.data.streams import open_streams
from perception.ranks import Ranks
from perception_datasets.errors import InputError
from tests import trees
from tests.trees import DATE, TEST_DRIVE, TRAIN_DRIVES, kitti_lines, save


@pytest.fixture
def data(tmp_path):
    return trees.write_all(tmp_path / "data")


@pytest.fixture
def config(data, tmp_path):
    """The path of a config with a source, stills, video and both kinds of validation."""
    size = {"size": [96, 64], "batch": 2}
    settings = {
        "data_root": str(data),
        "cache_dir": str(tmp_path / "cache"),
        "workers": 0,
        "stages": {"only": {"steps": 1, "weights": {"source_labels": 1}}},
        "sources": {"virtual": {"stills": {"name": "vkitti2"}, "scale": [1, 1.5], **size}},
        "targets": {
            "kitti": {"video": {"name": "kitti_raw"}, "val_depth": {"name": "kitti_raw", "split": "eigen"}, **size},
            "city": {"stills": {"name": "cityscapes"}, "val_labels": {"name": "cityscapes", "split": "val"}, **size},
        },
    }
    save(tmp_path / "run.yaml", yaml.safe_dump(settings))
    return str(tmp_path / "run.yaml")


def first_batches(config):
    steps = load_steps({stream: stream.offers for stream in open_streams(config)}, config, range(3), Ranks())
    return [{stream.name: batch for stream, batch in batches.items()} for (batches,) in steps]


def test_training_from_packs_alone_gives_the_same_batches(config, data, tmp_path, capsys):
    expected, packs = first_batches(load_config(config)), tmp_path / "packs"
    for _ in range(2):
        pack.main(["--config", config, "--packs", str(packs)])
    output = capsys.readouterr().out
    assert (output.count("wrote"), output.count("up to date")) == (3, 3)
    shutil.rmtree(data)
    packed = first_batches(load_config(config, {"packs": str(packs)}))
    torch.testing.assert_close(packed, expected, rtol=0, atol=0, equal_nan=True)  # NaN is an unknown height or tilt
    for name, truths in (("virtual.stills", {"labels", "depth"}), ("kitti.video", set()), ("city.stills", set())):
        with h5py.File(packs / f"{name}.h5", locking=False) as file:
            assert set(file) & {"labels", "depth"} == truths


def test_a_stale_pack_is_refused_and_replaced_only_on_request(config, tmp_path):
    packs = str(tmp_path / "packs")
    changed = load_config(config, {"packs": packs, "classes": "19"})
    with pytest.raises(InputError, match=r"Expected a pack at .*virtual\.stills\.h5"):
        open_streams(changed)
    pack.main(["--config", config, "--packs", packs])
    with pytest.raises(InputError, match="stale: it was packed with classes 7, not 19"):
        open_streams(changed)
    with pytest.raises(SystemExit, match="--replace"):
        pack.main(["--config", config, "--packs", packs, "--classes", "19"])
    pack.main(["--config", config, "--packs", packs, "--classes", "19", "--replace"])
    assert open_streams(changed)[0].reader.labels(0).max() == 13


def test_training_needs_no_targets_truth_and_no_validation_data(config, data):
    for folder in ("gtFine", "disparity", "leftImg8bit/val"):
        shutil.rmtree(data / "cityscapes" / folder)
    shutil.rmtree(data / "kitti_raw" / DATE / TEST_DRIVE)
    shutil.rmtree(data / "splits/eigen")
    assert [len(stream.reader) for stream in open_streams(load_config(config))] == [10, 5, 12]


def test_training_refuses_a_missing_file(config, data):
    (data / "vkitti2/Scene02/clone/frames/depth/Camera_0/depth_00003.png").unlink()
    with pytest.raises(InputError, match=r"virtual\.stills lacks 1 file.*depth_00003\.png.*https://"):
        open_streams(load_config(config))


def test_training_refuses_an_impossible_camera(config, data):
    path = data / "cityscapes/camera/train/aachen/aachen_000003_000019_camera.json"
    save(path, json.loads(path.read_text()) | {"intrinsic": {"fx": 1.08, "fy": -2, "u0": 958, "v0": 500}})
    with pytest.raises(InputError, match=r"aachen_000003.*fx = 1\.08.*fy = -2"):
        open_streams(load_config(config))


@pytest.mark.parametrize(("frame", "side"), [(2, "l"), (2, "r"), (3, "l")])
def test_training_refuses_a_scored_frame_its_stereo_twin_and_its_neighbour(config, data, frame, side):
    save(data / "splits/eigen_zhou/train_files.txt", kitti_lines(TRAIN_DRIVES, [2]))
    save(data / "splits/eigen/test_files.txt", kitti_lines(TRAIN_DRIVES[:1], [0, frame, 4], side))
    with pytest.raises(InputError, match=r"kitti\.video trains on 1 frame.*kitti\.val_depth"):
        open_streams(load_config(config))


def test_training_refuses_the_video_around_scored_stills(config):
    overrides = {"targets.city.video": {"name": "cityscapes", "split": "val"}}
    with pytest.raises(InputError, match=r"city\.video trains on 5 frame"):
        open_streams(load_config(config, overrides))


def test_check_data_counts_sound_data(config, tmp_path, capsys):
    check_data.main(["--config", config, "--sheet", str(tmp_path / "new/sheet.png"), "--limit", "6"])
    output = capsys.readouterr().out
    assert re.search(r"kitti\.video +kitti_raw +12 +6 +0 +0 +77\.3\n", output)
    assert re.search(r"sky +25\.0 +25\.0\n", output)
    assert "No faults found." in output
    assert Image.open(tmp_path / "new/sheet.png").size == (3 * 480, 2 * 18 + 6 * (18 + 320))


def test_check_data_reports_every_fault_at_once(config, data, tmp_path, capsys):
    labels = sorted((data / "cityscapes/gtFine/val").rglob("*.png"))
    labels[0].unlink()
    save(labels[1], np.full((64, 128), 77, np.uint8))
    save(labels[2], np.full((128, 64), 7, np.uint8))
    save(data / "cityscapes/leftImg8bit/train/aachen/aachen_000001_000019_leftImg8bit.png", "junk")
    save(data / "splits/eigen_zhou/train_files.txt", kitti_lines([TEST_DRIVE], [2]))
    shutil.rmtree(data / "vkitti2")
    with pytest.raises(SystemExit, match=r"virtual\.stills, city\.stills, city\.val_labels, kitti\.video"):
        check_data.main(["--config", config, "--sheet", str(tmp_path / "sheet.png")])
    output = capsys.readouterr().out
    assert re.search(r"city\.val_labels +cityscapes +5 +2 +1 +2", output)
    for fault in (f"{labels[0].name} is missing", "label id 77", "64x128", "aachen_000001", "trains on 3 frame"):
        assert fault in output
