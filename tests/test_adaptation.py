"""From a clip and the camera's height to a run that has learnt from its points, and to that run's report."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from perception import Predictor, runs
from perception.cli import report, train
from perception.data.batches import Examples
from perception.data.streams import open_streams
from perception.data.survey import load_surveyed_config
from perception.geometry.warping import Reprojection, resize
from perception.ranks import Ranks
from perception.reconstruction import stores
from perception.reconstruction.held_out import held_out_frames
from perception.reconstruction.streams import reconstructed
from perception.runs.metrics import read_log
from perception.training import build
from perception_datasets import InputError
from perception_datasets.camera.calibration import read_calibration
from tests.courtyard import CAMERA, Drive, drive
from tests.filming import write_video
from tests.launching import same_tensors


def write_config(folder, frames, camera, **day):
    write_video(folder / "day.mp4", frames)
    day = {"footage": "day.mp4", "camera": camera, "size": list(CAMERA.size)} | day
    weights = {"source_depth": 0.01, "points": 1, "sfm": 1}
    settings = {
        "base": str(Path(__file__).with_name("tiny-base.yaml")),
        "cache_dir": str(folder / "cache"),
        "targets": {"day": day},
        "points": {"frames": 20},
        "stages": {
            "source": {"steps": 1},
            "adapt": {
                "steps": 12,
                "weights": weights,
                "rates": {"decoders": 3e-3},
            },
        },
    }
    (folder / "mine.yaml").write_text(yaml.safe_dump(settings, sort_keys=False))
    return str(folder / "mine.yaml")


@pytest.fixture(scope="module")
def yard():
    """The base has never seen such a place, so the truth guides in its stead."""
    reader = Drive(drive(24, turn=30))
    with pytest.MonkeyPatch.context() as patch:
        for module in (stores, build):
            patch.setattr(module, "base_guide", lambda *_: reader.guide())
        yield reader


@pytest.fixture(scope="module")
def run(yard, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapted")
    config = write_config(folder, [view[0] for view in yard.views], {"mount_height": 1.5})
    train.main(["--config", config, "--out", str(folder / "run")])
    return folder / "run"


def test_the_lens_is_found_saved_and_used_by_predictions(run, yard):
    saved = read_calibration(run / "cameras/day.json")
    assert saved.fx == pytest.approx(CAMERA.fx, rel=0.03) and not saved.distorts
    assert saved.mount_height == 1.5 and abs(saved.tilt) < 0.7
    prediction = Predictor.load(run)(yard.image(0))
    assert prediction.camera_source == "run" and prediction.lens == saved


def test_a_straight_drive_is_asked_for_its_field_of_view(tmp_path):
    config = write_config(tmp_path, [view[0] for view in Drive(drive(14)).views], {"mount_height": 1.5})
    with pytest.raises(InputError, match=r"too straight.*add the horizontal `fov`"):
        load_surveyed_config(config)


def test_points_teach_with_no_pose_network_and_the_report_judges_by_those_held_out(run):
    assert not any(key.startswith("terms.sfm.") for key in runs.load_tensors(run / runs.CHECKPOINT)[0])
    log = read_log(run, 13)
    first, last = log["loss_points"]["day.video"].ends()
    assert last < 0.8 * first and log["metres_per_frame"]["day.video"].values == pytest.approx(0.4, rel=0.1)
    page = (run / runs.REPORT).read_text()
    assert "AbsRel against held-out points" in page and "has made depth worse" not in page


def test_a_report_opens_with_harm(run, tmp_path):
    harmed = shutil.copytree(run, tmp_path / "harmed")
    for ours, theirs in ((runs.MODEL, runs.BEFORE), (runs.BEFORE, runs.MODEL)):
        step = runs.load_tensors(run / ours)[1]["step"]
        runs.save_tensors(harmed / ours, runs.load_tensors(run / theirs)[0], step=step, masks={})
    report.main([str(harmed)])
    body = (harmed / runs.REPORT).read_text().partition("<body>")[2]
    assert "Adaptation has made depth worse on day" in body.partition("<header>")[0]


def test_held_out_frames_reach_no_stream_and_mirrored_poses_still_explain_the_video(run):
    config, held_out = runs.run_config(run), set(held_out_frames(run)["day"].keys)
    config.targets["day"].flip = True
    with reconstructed(config, open_streams(config), Ranks()) as (streams, _):
        stills, video = (stream for stream in streams if not stream.is_source)
        neighbours = {video.reader.whole.keys[index] for pair in video.reader.around for index in pair}
        assert len(held_out) == 2 and held_out.isdisjoint({*stills.reader.keys, *video.reader.keys, *neighbours})
        examples = [Examples(video, frozenset({"camera", "neighbours"}))[3, (seed,)] for seed in range(4)]
    assert len({round(float(x["poses"][1, 0, 2]), 3) for x in examples}) == 2
    for example in examples:
        frame, _, after = example["clean"][:, None]
        depth = resize(example["points"][None], frame.shape[-2:])
        is_known = resize((example["points"][None] > 0).float(), frame.shape[-2:]) > 0.99
        warped, _ = Reprojection(example["poses"][1:], example["camera"][None], *frame.shape[-2:]).warp(after, depth)
        error, unwarped = ((x - frame).abs().masked_select(is_known).median() for x in (warped, after))
        assert error < unwarped / 4


def test_a_run_resumes_exactly_after_its_points_have_left_the_cache(run):
    arguments = ["--config", str(run.parent / "mine.yaml"), "--out", str(again := run.parent / "again"), "--no_report"]
    train.main([*arguments, "--stop_after", "6"])
    (points,) = (run.parent / "cache").glob("points-*")
    shutil.rmtree(points)
    train.main([*arguments, "--resume"])
    assert same_tensors(run, again)


def test_footage_that_cannot_be_reconstructed_is_named_and_leaves_depth_as_it_was(run, yard, tmp_path, capsys):
    config = write_config(tmp_path, [view[0] for view in yard.views[:7]], {"fov": 70, "mount_height": 1.5})
    labels = ["--stages.adapt", "{steps: 2, weights: {pseudo_labels: 1, distillation: 1}}"]
    train.main(["--config", config, "--out", str(dark := tmp_path / "run"), "--init_from", str(run), *labels])
    for text in (capsys.readouterr().err, (dark / runs.REPORT).read_text()):
        assert "is left out, since fewer than 8" in text and "this video neither teaches nor checks depth" in text
    before, after = (Predictor.load(each)(yard.image(0), CAMERA) for each in (run, dark))
    assert np.array_equal(before.depth, after.depth) and not np.array_equal(before.confidence, after.confidence)
