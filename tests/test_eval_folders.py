"""Scoring folders of images/, depth/ or masks/, and camera.json; and a network for any camera on public sets."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from perception import Predictor
from perception.cli import eval_depth, eval_seg
from perception_datasets import class_set
from tests import trees
from tests.test_predict import BARREL, make_base, photo, pixels
from tests.test_predict_base import with_chances

LENS = replace(BARREL, distortion=(*BARREL.distortion, 0), mount_height=1.2)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_base(tmp_path_factory.mktemp("run"))


@pytest.fixture
def scores(tmp_path):
    def call(command, run, *flags):
        command.main([*map(str, ["--checkpoint", run, *flags, "--json", tmp_path / "scores.json"])])
        return json.loads((tmp_path / "scores.json").read_text())

    return call


def folder(root, kind, truth, camera=LENS):
    """Two images, of which only the second has a truth."""
    photo(root / "images/a.png", seed=1), photo(root / "images/b.png")
    trees.save(root / kind / "b.png", truth)
    if camera:
        (root / "camera.json").write_text(json.dumps(asdict(camera)))
    return root


def test_depth_is_scored_on_the_lenss_own_pixels_from_1_to_80_metres(run, scores, tmp_path):
    predicted, roots = Predictor.load(run)(pixels(), LENS).depth, []
    for name, factor in (("a/rig", 1), ("b/rig", 0.8)):
        truth = predicted * factor
        truth[:10], truth[10:20], truth[20:30] = 0, 0.9, 81
        roots += ["--folder", folder(tmp_path / name, "depth", np.rint(truth * 256).astype(np.uint16))]
    report = scores(eval_depth, run, *roots, "--pictures", tmp_path / "sheet.png")
    found = {name: (x["unscaled"]["abs_rel"], x["scale_ratio"]["median"]) for name, x in report["sets"].items()}
    assert found == {"a/rig": pytest.approx((0, 1), abs=1e-3), "b/rig": pytest.approx((0.25, 0.8), abs=1e-3)}
    assert report["unscaled"]["abs_rel"] == pytest.approx(0.125, abs=1e-3)
    assert report["sets"]["a/rig"]["protocol"]["images"] == 1
    assert scores(eval_depth, run, *roots[:2], "--mount_height", 2.4)["scale_ratio"]["median"] < 0.9


def test_depth_needs_a_focal_length_and_a_truth_that_fits(run, scores, tmp_path):
    root = folder(tmp_path / "rig", "depth", np.full((80, 120), 2560, np.uint16), camera=None)
    with pytest.raises(SystemExit, match=r"camera\.json.*--fov"):
        scores(eval_depth, run, "--folder", root)
    assert scores(eval_depth, run, "--folder", root, "--fov", 60)["protocol"]["name"] == "folder"
    for name, truth, message in (
        ("b", np.full((80, 120), 10, np.uint8), "uint16"),
        ("b", np.full((120, 80), 2560, np.uint16), "is 80x120"),
        ("c", np.full((80, 120), 2560, np.uint16), "no image of its name"),
    ):
        trees.save(root / f"depth/{name}.png", truth)
        with pytest.raises(SystemExit, match=message):
            scores(eval_depth, run, "--folder", root, "--fov", 60)


@pytest.mark.parametrize(
    ("values", "table"),
    [
        ([6, 0, 255], None),
        ([(0, 0, 142), (128, 64, 128), (0, 0, 0)], None),
        ([40, 50, 60], "{40: vehicle, 50: flat, 60: ignore}"),
    ],
)
def test_masks_hold_indices_colours_or_a_tables_values(scores, tmp_path, values, table):
    run = with_chances(tmp_path / "run", {"road": 0.4, "car": 0.35, "bus": 0.25})  # a vehicle only by the sum
    mask = np.uint8(values).repeat([30, 10, 40], axis=0)[:, None].repeat(120, axis=1)
    root = folder(tmp_path / "rig", "masks", mask, camera=None)
    if table:
        (root / "table.yaml").write_text(table)
    found = scores(eval_seg, run, "--folder", root, "--classes", 7)["targets"]["rig"]
    assert (found["iou"]["vehicle"], found["iou"]["flat"], found["miou"], found["images"]) == (75, 0, 37.5, 1)


def test_labels_are_scored_as_they_are_predicted_with_the_camera(run, scores, tmp_path):
    root = folder(tmp_path / "rig", "masks", Predictor.load(run)(pixels(), LENS).labels)
    assert scores(eval_seg, run, "--folder", root)["mean_miou"] == 100
    assert scores(eval_seg, run, "--folder", root, "--fov", 100)["mean_miou"] < 90


def test_public_labelled_frames_are_seen_at_their_usual_field_of_view(run, scores, tmp_path):
    trees.save_photo(tmp_path / "kitti_semantics/training/image_2/0.png", 0)
    trees.save(tmp_path / "kitti_semantics/training/semantic/0.png", trees.paint(trees.CITYSCAPES_IDS, 0))
    flags = ["--targets", "kitti", "--data_root", tmp_path]
    usual, same, other = (scores(eval_seg, run, *flags, *more) for more in ([], ["--fov", 81.4], ["--fov", 40]))
    assert usual["targets"] == same["targets"] != other["targets"]
    assert tuple(usual["targets"]["kitti"]["iou"]) == class_set("19").names
