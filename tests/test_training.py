"""Whole runs in one process."""

import json
import math
import re
import shutil
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from perception import runs
from perception.cli import eval_depth, eval_seg
from perception.cli.train import main
from perception.config.run import Guards, Stage
from perception.errors import TrainingError
from perception.inference.predictor import Predictor
from perception.training.hooks.guard import Guard
from perception.training.hooks.logging import Logger
from perception.training.optimisers import rate_factor
from perception.training.view import Tag
from perception_datasets.errors import InputError
from perception_datasets.io import atomic
from tests import trees
from tests.launching import NOISY, same_tensors

POISON = ["--extra_terms", "[tests.faulty:Poison]", "--stages.self_training.weights.poison", "1"]


def train(config, out, *flags):
    main([str(word) for word in ("--config", config, "--out", out, "--no_report", *flags)])
    return out


def step_of(run):
    return runs.load_tensors(run / runs.CHECKPOINT)[1]["step"]


def logged(run):
    entries = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [{tag: value for tag, value in entry.items() if not tag.startswith("time/")} for entry in entries]


@pytest.fixture(scope="module")
def whole(tiny, tmp_path_factory):
    torch.set_num_threads(1)
    return train(tiny, tmp_path_factory.mktemp("whole") / "run", *NOISY)


@pytest.fixture
def stopped(tiny, tmp_path):
    return train(tiny, tmp_path / "run", *NOISY, "--stop_after", 3)


def test_a_run_records_every_loss_its_pictures_and_how_it_was_made(whole):
    events = EventAccumulator(str(whole / "tensorboard")).Reload()
    names = {tag.split("/")[0] for tag in events.Tags()["scalars"]}
    weighted = {loss for stage in runs.run_config(whole).stages.values() for loss in stage.weights}
    assert {f"{kind}_{loss}" for kind in ("loss", "pull") for loss in weighted} <= names
    assert {"loss_discriminator", "loss_pose", "domain_accuracy", "pseudo_share_sky", "time"} <= names
    assert {"world/predicted", "world/depth", "dusk.video/next_warped", "fog/rectification"} <= {
        *events.Tags()["images"]
    }
    losses = [event.value for event in events.Scalars("loss_sfm/dusk.video")]
    assert [entry["loss_sfm/dusk.video"] for entry in logged(whole)] == pytest.approx(losses) and len(losses) == 5
    (launch,) = json.loads((whole / "launches.json").read_text())
    assert launch["seed"] == 0 and launch["versions"]["torch"] == torch.__version__.split("+")[0]


@pytest.mark.parametrize("stops", [[1], [2], [3], [0, 4]], ids=["warm-up", "boundary", "old teacher", "twice"])
def test_a_resumed_run_ends_bit_for_bit_like_an_unbroken_one(tiny, whole, stops, tmp_path):
    for stop in stops:
        train(tiny, tmp_path, *NOISY, "--resume", "--stop_after", stop)
        assert step_of(tmp_path) == stop
    main(["--out", str(tmp_path), "--resume", "--no_report", "--workers", "1" if stops == [3] else "0"])
    assert all(same_tensors(tmp_path, whole, file) for file in (runs.CHECKPOINT, runs.MODEL, runs.BEFORE))
    assert logged(tmp_path) == logged(whole)


def test_sgd_resumes_exactly_too(tiny, tmp_path):
    flags = ["--stages.warm_up.optimiser", "sgd", "--stages.self_training.optimiser", "sgd", "--accumulate", 2]
    train(tiny, tmp_path / "broken", *flags, "--stop_after", 3)
    assert same_tensors(train(tiny, tmp_path / "broken", *flags, "--resume"), train(tiny, tmp_path / "whole", *flags))


def test_training_improves_labels_and_depth_on_unseen_streets(tiny, tmp_path):
    unseen = {"name": "world", "world": {"frames": 8, "looks": ["clear"], "seed": 5}}
    settings = {
        "base": str(tiny),
        "sources": {"world": {"stills": {"world": {"frames": 24}}, "crop": None, "scale": [1, 1], "batch": 4}},
        "targets": {"dusk": None, "fog": {"size": [96, 64], "val_labels": unseen, "val_depth": unseen}},
        "stages": {"warm_up": None, "self_training": None},
    }
    rates = {"encoder": 3e-3, "decoders": 1e-2}
    settings["stages"]["source"] = {"steps": 60, "weights": {"source_labels": 1, "source_depth": 1}, "rates": rates}
    (tmp_path / "run.yaml").write_text(json.dumps(settings))

    def scores_after(steps):
        run = train(tmp_path / "run.yaml", tmp_path / "run", "--resume", "--stop_after", steps)
        for command, file in ((eval_seg, "labels.json"), (eval_depth, "depth.json")):
            command.main(["--checkpoint", str(run), "--json", str(tmp_path / file)])
        labels, depth = (json.loads((tmp_path / file).read_text()) for file in ("labels.json", "depth.json"))
        return labels["mean_miou"], depth["unscaled"]["rmse_log"]

    (untrained_miou, untrained_error), (miou, error) = scores_after(0), scores_after(60)
    assert miou > untrained_miou + 15 and error < 0.7 * untrained_error


def test_another_seed_is_another_run(tiny, whole, tmp_path):
    assert not same_tensors(train(tiny, tmp_path, *NOISY, "--seed", 1), whole)


def test_a_batch_of_one_trains_in_bfloat16(tiny, tmp_path):
    ones = [word for domain in ("sources.world", "targets.dusk", "targets.fog") for word in (f"--{domain}.batch", 1)]
    train(tiny, tmp_path, *ones, "--precision", "bf16", "--guards.max_skipped", 1, "--stop_after", 3)
    assert step_of(tmp_path) == 3 and runs.run_config(tmp_path).precision == "bf16"


def test_rates_follow_the_optimiser_step():
    dropping = Stage(40, {"sfm": 1}, decay="none", drops=[20], warmup_steps=3)
    assert [rate_factor(dropping, step) for step in (0, 3, 19, 20)] == pytest.approx([0.25, 1, 1, 0.1])
    assert rate_factor(Stage(40, {"sfm": 1}), 20) == pytest.approx(0.5**0.9)
    assert rate_factor(Stage(40, {"sfm": 1}, decay="monodevs"), 40) == pytest.approx(0.464, abs=1e-3)


def test_a_terms_own_settings_are_typed_saved_and_used(tiny, tmp_path):
    flags = ["--extra_terms", "[tests.faulty:Constant]", "--stages.warm_up.weights.constant", 1, "--stop_after", 1]
    run = train(tiny, tmp_path / "run", *flags, "--terms.constant.value", "2.5")
    assert runs.run_config(run).terms == {"constant": {"value": 2.5, "sign": 1}}
    assert logged(run)[0]["loss_constant/world"] == 2.5
    for flag, value, message in (
        ("--terms.constant.value", "high", "terms.constant.value: .* valid number"),
        ("--terms.constant.vlaue", 1, "terms.constant.vlaue: no such setting"),
        ("--terms.sfm.align", "false", "built-in term stand at the top"),
    ):
        with pytest.raises(SystemExit, match=message):
            train(tiny, tmp_path / "other", *flags, flag, value)
    with pytest.raises(SystemExit, match=r"terms\.constant\.value: 2\.5 -> 1\.0"):
        train(tiny, run, *flags, "--resume")


def test_a_term_that_reads_depth_without_the_camera_is_told_so(tiny, tmp_path):
    with pytest.raises(SystemExit, match=r'Depth on \S+ needs a depth decoder, and "camera"'):
        train(tiny, tmp_path, "--extra_terms", "[tests.faulty:Forgetful]", "--stages.warm_up.weights.forgetful", 1)


def test_a_new_run_never_overwrites_an_old_one(tiny, stopped):
    with pytest.raises(SystemExit, match="not empty"):
        train(tiny, stopped)
    assert step_of(stopped) == 3


def test_resuming_with_other_settings_names_them(tiny, stopped):
    with pytest.raises(SystemExit, match=r"targets\.fog\.batch: 3 -> 2"):
        train(tiny, stopped, *NOISY, "--resume", "--targets.fog.batch", 2)


def test_resuming_follows_a_data_root_edited_in_the_file(tiny, stopped, tmp_path):
    (tmp_path / "moved.yaml").write_text(f"base: {tiny}\ndata_root: {tmp_path}")
    train(tmp_path / "moved.yaml", stopped, *NOISY, "--resume", "--stop_after", 3)
    assert runs.run_config(stopped).data_root == str(tmp_path)


def test_a_new_run_can_start_from_anothers_weights(tiny, whole, tmp_path):
    mist = "{stills: {name: world, world: {frames: 3, looks: [fog], seed: 2}}, size: [64, 64]}"
    train(tiny, tmp_path, "--init_from", whole, "--targets.mist", mist, "--stop_after", 0)
    old, new = (Predictor.load(run).network.state_dict() for run in (whole, tmp_path))
    assert all(torch.equal(value, old[key.replace("for_mist", "for_agnostic")]) for key, value in new.items())
    with pytest.raises(SystemExit, match="another network"):
        train(tiny, tmp_path / "wider", "--init_from", whole, "--model.pyramid.width", 32)


@pytest.mark.parametrize(
    ("fault", "message"),
    [("cut", "truncated"), ("pickle", "not a safetensors"), ("foreign", "not a checkpoint"), ("newer", "format 2")],
)
def test_a_bad_checkpoint_is_named(stopped, fault, message):
    path = stopped / runs.CHECKPOINT
    if fault == "cut":
        path.write_bytes(path.read_bytes()[:-100])
    elif fault == "pickle":
        torch.save({"step": 3}, path)
    elif fault == "foreign":
        save_file({"weight": torch.zeros(1)}, path)
    else:
        runs.save_tensors(path, {"weight": torch.zeros(1)}, format=2)
    with pytest.raises(SystemExit, match=message):
        main(["--out", str(stopped), "--resume"])


def test_a_model_needs_only_its_config(whole, tmp_path):
    shutil.copy(whole / runs.CONFIG, tmp_path)
    with pytest.raises(InputError, match=r"has no model\.safetensors"):
        Predictor.load(tmp_path)
    shutil.copy(whole / runs.MODEL, tmp_path)
    assert Predictor.load(tmp_path).network.head_names == ["agnostic", "dusk", "fog"]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("file", [runs.CHECKPOINT, "metrics.jsonl", "tensorboard"])
def test_a_full_disk_loses_no_checkpoint(stopped, whole, file):
    after_step = Logger.after_step

    def fill_the_disk(logger, trainer, result):
        if file == "tensorboard":
            (tracker,) = logger.accelerator.trackers
            tracker.writer.file_writer.event_writer._general_file_writer.filename = b"/dev/full"
        elif file == "metrics.jsonl":
            logger.run = stopped.parent
            (logger.run / file).symlink_to("/dev/full")
        patch.setattr(atomic, "uuid4", lambda: SimpleNamespace(hex="full"))
        if not (partial := stopped / ".full.partial").exists():
            partial.symlink_to("/dev/full")
        after_step(logger, trainer, result)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit, match=r"No space left.*--resume"):
        patch.setattr(Logger, "after_step", fill_the_disk)
        main(["--out", str(stopped), "--resume"])
    assert step_of(stopped) == 3
    main(["--out", str(stopped), "--resume", "--no_report"])
    assert same_tensors(stopped, whole) and logged(stopped) == logged(whole)


def test_a_non_finite_step_leaves_the_network_as_it_was(tiny, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("POISONED", "4")
    before = train(tiny, tmp_path / "before", *POISON, "--stop_after", 3)
    assert same_tensors(train(tiny, tmp_path / "after", *POISON, "--stop_after", 4), before, runs.MODEL)
    assert "Step 4 is skipped: loss_poison/world is not finite" in capsys.readouterr().err


def test_a_run_that_stays_non_finite_stops_even_across_a_restart(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("POISONED", "3 4 5")
    train(tiny, tmp_path, *POISON, "--stop_after", 3)
    with pytest.raises(SystemExit, match="Step 5: loss_poison/world is not finite"):
        train(tiny, tmp_path, *POISON, "--resume")
    assert all(math.isfinite(x.sum()) for x in runs.load_tensors(tmp_path / runs.CHECKPOINT)[0].values())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Step 2: depth on world has been constant"),
        (["--stages.warm_up.steps", 0], "have been one class for 2 steps"),
    ],
)
def test_collapse_stops_the_run(tiny, tmp_path, flags, message):
    flags = [*flags, "--extra_terms", "[tests.faulty:Collapse]", "--guards.patience", 2, "--coast.refresh_every", 1]
    flags += ["--stages.warm_up.weights.collapse", 1, "--stages.self_training.weights"]
    flags += ["{collapse: 1, sfm: 0, source_depth: 0}"]
    with pytest.raises(SystemExit, match=message):
        train(tiny, tmp_path, *flags, "--save_every", 1)
    checkpoint = tmp_path / runs.CHECKPOINT
    assert not checkpoint.exists() or not any(runs.load_tensors(checkpoint)[1]["streaks"].values())


def test_absurd_poses_stop_the_run_only_if_they_last():
    guard, tag = Guard(Guards(patience=2), {}), Tag("metres_per_frame", "kitti.video")
    for step, metres in enumerate([1e6, 0.5, 1e6]):
        guard.check_collapse(step, {tag: metres})
    with pytest.raises(TrainingError, match=r"poses of kitti\.video"):
        guard.check_collapse(3, {tag: 1e6})


def test_a_symptom_that_is_no_longer_measured_stops_holding_back_saves():
    guard = Guard(Guards(), {})
    guard.check_collapse(1, {Tag("metres_per_frame", "kitti.video"): 1e6})
    assert not guard.is_healthy
    guard.check_collapse(2, {Tag("depth_spread", "world"): 1.0})
    assert guard.is_healthy


def test_a_static_video_is_refused(tiny, tmp_path):
    trees.write_kitti_raw(tmp_path / "kitti_raw")
    trees.write_eigen_lists(tmp_path / "splits")
    first, *others = (tmp_path / "kitti_raw").glob("**/image_0?/data/*")
    for frame in others:
        shutil.copy(first, frame)
    with pytest.raises(SystemExit, match=r"kitti\.video is static"):
        train(
            tiny,
            tmp_path / "run",
            "--data_root",
            tmp_path,
            "--targets.kitti",
            "{video: {name: kitti_raw}, size: [64, 64]}",
        )
    assert not (tmp_path / "run").exists()


def test_the_time_left_is_of_one_stage(tiny, tmp_path, capsys):
    train(tiny, tmp_path)
    bars = capsys.readouterr().err
    assert re.search(r"warm_up \(stage 1 of 2\).* 2/2 \[.*left in this stage", bars)
    assert re.search(r"self_training \(stage 2 of 2\).* 3/3 \[", bars)
