"""Steadying follows what moves, and forgets what is gone."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from perception import Predictor
from perception.inference.cameras import FoundCamera
from perception.inference.prediction import Draft
from perception.inference.steadying import MEMORY, Steadier
from tests.filming import drive, video_frames, write_video
from tests.test_predict import command, files, make_run

WALL = np.asarray(
    Image.fromarray(np.random.default_rng(0).integers(256, size=(16, 80, 3), dtype=np.uint8)).resize((640, 128))
)


def draft(columns=slice(0), depth=10.0):
    """Of 256x128 pixels. Class 1 has a logit of 1 in those columns of cells, and class 0 has 0.1 everywhere."""
    logits = torch.zeros(1, 2, 32, 64)
    logits[:, 0], logits[:, 1, :, columns] = 0.1, 1
    maps = {"logits": logits, "depth": torch.full((1, 1, 32, 64), depth)}
    return Draft(maps, FoundCamera(None, None, "none"), 2, (256, 128), [])


def second_frame(left, time):
    """The first frame sees a thing of class 1, and the second misses it."""
    steadier = Steadier()
    steadier(WALL[:, :256], 0, draft(slice(30, 40)))
    return steadier(WALL[:, left : left + 256], time, draft(depth=20.0))


def test_a_label_that_drops_out_is_kept_where_its_thing_has_moved_to():
    steady = second_frame(8, 0.1)
    assert np.flatnonzero(steady.enlarged((64, 32)).labels[16]).tolist() == list(range(28, 38))
    assert steady.maps["logits"][0, 1, 16, 33] == pytest.approx(MEMORY, abs=0.05)


@pytest.mark.parametrize(("left", "time"), [(380, 0.1), (8, 1)], ids=["cut", "pause"])
def test_another_scene_inherits_nothing(left, time):
    assert torch.equal(second_frame(left, time).maps["logits"], draft().maps["logits"])


def test_depth_is_untouched_and_its_median_follows_slowly():
    steady = second_frame(8, 0.1)
    assert (steady.maps["depth"] == 20).all()
    assert np.allclose(steady.enlarged((8, 4)).relative_depth, 2**0.95)
    assert np.allclose(replace(steady, median=None).enlarged((8, 4)).relative_depth, 1)


def test_only_the_videos_to_watch_are_steadied(tmp_path):
    source, run = write_video(tmp_path / "a.mp4", drive(3, step=0.05)), make_run(tmp_path)
    flags = ["--fov", 60, "--save", "labels", "overlay"]
    command(run, source, tmp_path / "steady", *flags)
    command(run, source, tmp_path / "plain", *flags, "--independent_frames")
    steady, plain = files(tmp_path / "steady"), files(tmp_path / "plain")
    assert [name for name in plain if steady[name] != plain[name]] == ["a_overlay.mp4"]
    expected = Predictor.load(run)(video_frames(source)[2], fov=60).labels
    assert np.array_equal(Image.open(tmp_path / "steady/a_predictions/000002_labels.png"), expected)
