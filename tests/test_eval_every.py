"""Scoring during training draws curves, and changes nothing else."""

import json
import os
import signal
import sys
import time
from pathlib import Path

import pytest
import yaml

from perception import runs
from perception.cli import eval_depth, eval_seg, train
from perception.runs.metrics import _tensorboard_entries, read_entries, read_log
from perception.training.hooks import validation
from perception_datasets import InputError
from tests import trees
from tests.launching import FOURS, ROOT, free_port, launch, same_tensors

HELD_OUT = {"name": "world", "world": {"frames": 5, "looks": ["fog"], "seed": 7}}
STALL_SECONDS = 8


@pytest.fixture(scope="module")
def config(tiny, tmp_path_factory):
    """The encoder has BatchNorm, and drops paths and blocks at random."""
    settings = {"base": str(tiny), "targets": {"fog": {"val_labels": HELD_OUT, "val_depth": HELD_OUT}}}
    settings["model"] = {"encoder": {"options": {"drop_path_rate": 0.5, "drop_block_rate": 0.2}}}
    settings["stages"] = {"warm_up": {"steps": 2}, "self_training": {"steps": 1}}
    path = tmp_path_factory.mktemp("eval_every") / "config.yaml"
    path.write_text(yaml.safe_dump(settings))
    return path


def command(config, out, *flags):
    return ["--config", str(config), "--out", str(out), "--no_report", *map(str, flags)]


@pytest.fixture(scope="module")
def one(config):
    train.main(command(config, config.with_name("off")))
    train.main(command(config, config.with_name("on"), "--eval_every", 2))
    return config.parent


def losses(run):
    entries = read_entries(run, 3)
    return [kept for x in entries if (kept := {tag: x[tag] for tag in x if tag.startswith("loss_")})]


def assert_scores_are_the_commands(run):
    log = read_log(run, 3)
    eval_seg.main(["--checkpoint", str(run), "--targets", "--json", str(run / "labels.json")])
    eval_depth.main(["--checkpoint", str(run), "--json", str(run / "depth.json")])
    labels, depth = (json.loads((run / f"{name}.json").read_text()) for name in ("labels", "depth"))
    expected = {"miou": labels["mean_miou"], "label_images": 5, "depth_images": 5, **depth["unscaled"]}
    expected |= {f"iou_{name}": iou for name, iou in labels["targets"]["fog"]["iou"].items() if iou is not None}
    expected |= {f"scaled_{name}": error for name, error in depth["median_scaled"].items()}
    assert {name: log[f"val_{name}"]["fog"].values[-1] for name in expected} == expected
    assert log["val_mean_miou"]["targets"].values[-1] == labels["mean_miou"]


def test_training_is_bit_identical(one):
    assert same_tensors(one / "off", one / "on")
    assert losses(one / "off") == losses(one / "on") != []


def test_the_curves_end_at_the_scores_of_the_commands(one):
    assert read_log(one / "on", 3)["val_miou"]["fog"].steps.tolist() == [2, 3]
    assert [x["step"] for x in _tensorboard_entries(one / "on/tensorboard") if "val_abs_rel/fog" in x] == [2, 3]
    assert_scores_are_the_commands(one / "on")


def test_two_ranks_are_bit_identical_and_a_slow_one_does_not_stall(config, tmp_path):
    launcher = launch(
        *("--config_file", ROOT / "experiments/launch/one_node.yaml", "--num_processes", 2, "--mixed_precision", "no"),
        *("--main_process_ip", "127.0.0.1", "--main_process_port", free_port(), __file__, config, tmp_path),
    )
    output = launcher.communicate(timeout=400)[0]
    assert launcher.returncode == 0, output
    assert same_tensors(tmp_path / "off", tmp_path / "on")
    assert_scores_are_the_commands(tmp_path / "on")
    assert all((tmp_path / f"scored-on-{rank}").exists() for rank in range(2))


def test_a_signal_cuts_scoring_short_and_saves(config, tmp_path, monkeypatch):
    scored = []
    monkeypatch.setattr(validation, "ROUND_SECONDS", 0)
    monkeypatch.setattr(validation, "score_frame", lambda *_: scored.append(signal.raise_signal(signal.SIGTERM)))
    with pytest.raises(SystemExit, match="75"):
        train.main(command(config, tmp_path / "run", "--eval_every", 1))
    assert len(scored) == 1 and runs.load_tensors(tmp_path / "run" / runs.MODEL)[1]["step"] == 2


def test_a_frame_that_fails_costs_only_its_curve(config, tmp_path, monkeypatch, capsys):
    def fail(*_):
        raise InputError("Cannot read it.")

    monkeypatch.setattr("perception.evaluation.depth.DepthProtocol.compare", fail)
    train.main(command(config, tmp_path / "run", "--eval_every", 1, "--stop_after", 1))
    assert "fog.val_depth is not scored. Cannot read it." in capsys.readouterr().err
    log = read_log(tmp_path / "run", 1)
    assert "val_miou" in log and "val_abs_rel" not in log


def test_missing_data_is_refused_before_anything_is_rendered(tiny, tmp_path):
    flags = command(tiny, tmp_path / "run", "--eval_every", 1, "--cache_dir", tmp_path / "cache")
    with pytest.raises(SystemExit, match="eval_every has nothing to score"):
        train.main(flags)
    flags += ["--data_root", str(tmp_path), "--targets.fog.val_labels", "{name: camvid, split: test}"]
    with pytest.raises(SystemExit, match=r"fog\.val_labels cannot be scored\. Expected a folder"):
        train.main(flags)
    trees.write_camvid(tmp_path / "camvid")
    (last := max(tmp_path.glob("camvid/**/testannot/*.png"))).unlink()
    with pytest.raises(SystemExit, match=f"lacks 1 file.*{last.name}"):
        train.main(flags)
    assert not (tmp_path / "run").exists() and not (tmp_path / "cache").exists()


def train_on_two_ranks(config, folder):
    """Rank 1's two frames of labels together take longer than the stall guard allows."""
    rank, plain, delays = int(os.environ["RANK"]), validation.score_frame, [0.6 * STALL_SECONDS] * 2

    def slowly(*arguments):
        (folder / f"scored-on-{rank}").touch()
        time.sleep(delays.pop() if rank and delays else 0)
        return plain(*arguments)

    validation.score_frame = slowly
    train.main(command(config, folder / "off", *FOURS))
    train.main(command(config, folder / "on", *FOURS, "--eval_every", 2, "--guards.stall_seconds", STALL_SECONDS))


if __name__ == "__main__":
    train_on_two_ranks(*map(Path, sys.argv[1:]))
