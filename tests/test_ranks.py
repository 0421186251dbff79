"""Several real processes: gloo on loopback."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from perception import runs
from perception.cli.train import main
from tests import trees
from tests.filming import FOV, drive, write_video
from tests.launching import FOURS, NOISY, ROOT, free_port, launch, same_tensors
from tests.ranked import run_commands

STAGES = ("warm_up", "self_training")
# Frozen BatchNorm makes images independent, and rates of 0 keep both runs at the same weights.
STILL = [
    word
    for stage in STAGES
    for word in (f"--stages.{stage}", "{batch_norm: frozen, rates: {encoder: 0, decoders: 0, terms: 0}}")
]
STILL += ["--sfm.pose_encoder", "test_convnext"]  # a pose network's BatchNorm is never frozen, and this has none
HALVES = ["--accumulate", "2", "--sources.world.batch", "4", "--targets.dusk.batch", "4", "--targets.fog.batch", "5"]
SILENT = ["--stages.warm_up.weights", "{silent: 1, confusion: 0, adversary: 0}", "--stop_after", "2"]
HALVES += ["--stages.warm_up.weights.sfm", "0", "--stages.self_training.weights.sfm", "0"]
MIST = "{stills: {name: world, world: {frames: 3, looks: [fog], seed: 2}}, size: [64, 64], batch: 4}"
RECOMPUTED = ["--targets.mist", MIST, "--coast.partners", "all"]
DROP = ["--stages.self_training", "{decay: none, drops: [2]}"]


def command(tiny, out, *flags):
    return ["--config", str(tiny), "--out", str(out), "--no_report", *flags]


@pytest.fixture(scope="module")
def two(tiny, tmp_path_factory):
    """The folder in which two ranks have run all the commands below."""
    folder = tmp_path_factory.mktemp("two")
    trees.write_camvid(folder / "camvid")
    broken = sorted((folder / "camvid/train").iterdir())[0]
    broken.write_bytes(broken.read_bytes()[:60])
    camvid = f"{{stills: {{name: camvid, root: {folder / 'camvid'}}}, size: [64, 64], batch: 2}}"
    poison = ["--extra_terms", "[tests.faulty:Poison]", "--stages.self_training.weights.poison", "1"]
    write_video(folder / "clip.mp4", drive(12))
    clip = {"footage": "clip.mp4", "camera": {"fov": FOV, "mount_height": 1.3}, "size": [160, 96]}
    settings = {"base": "footage", "cache_dir": str(folder), "targets": {"day": clip}}
    (folder / "clip.yaml").write_text(json.dumps(settings))
    commands = {
        "whole": command(tiny, folder / "whole", *NOISY, *DROP, *FOURS),
        "first": command(tiny, folder / "resumed", *NOISY, *DROP, *FOURS, "--stop_after", "2"),
        "second": ["--out", str(folder / "resumed"), "--resume", "--stop_after", "3"],
        "third": ["--out", str(folder / "resumed"), "--resume"],
        "still": command(tiny, folder / "still", *STILL),
        "halves": command(tiny, folder / "halves", *STILL, *HALVES, *RECOMPUTED),
        "half-done": command(tiny, folder / "half-done", "--stop_after", "3"),
        "poisoned": command(tiny, folder / "poisoned", *poison),
        "unreadable": command(tiny, folder / "unreadable", "--targets.camvid", camvid, "--stages.warm_up.steps", "20"),
        "silent": command(tiny, folder / "silent", "--extra_terms", "[tests.faulty:Silent]", *SILENT),
        "surveyed": ["--config", str(folder / "clip.yaml"), "--print_config"],
        "taken": command(tiny, folder / "whole"),
        "sync": command(
            tiny, folder / "sync", *FOURS, *(w for s in STAGES for w in (f"--stages.{s}.batch_norm", "sync"))
        ),
    }
    launcher = launch(
        *("--config_file", ROOT / "experiments/launch/one_node.yaml", "--num_processes", 2, "--mixed_precision", "no"),
        *("--main_process_ip", "127.0.0.1", "--main_process_port", free_port()),
        *(ROOT / "tests/ranked.py", json.dumps(commands), folder),
        POISONED="3 4 5",
    )
    output = launcher.communicate(timeout=400)[0]
    assert launcher.returncode == 0, output
    return folder


def error_on_both(folder, name):
    assert (folder / f"{name}-1.error").exists()
    return (folder / f"{name}-0.error").read_text()


@pytest.mark.parametrize("moment", ["whole-warm_up", "whole-self_training", "silent-warm_up"])
def test_ranks_hold_the_same_weights_and_teacher(two, moment):
    first, second = (load_file(two / f"{moment}-{rank}.safetensors") for rank in (0, 1))
    assert any("teacher" in key and "running_mean" in key for key in first)
    assert any(key.startswith("network.") and "running_mean" in key for key in first)
    assert first.keys() == second.keys() and all(torch.equal(first[key], second[key]) for key in first)


# Rounding depends on the batch size and tips SfM's minimum at a few pixels, so the strict case leaves SfM out.
@pytest.mark.parametrize(
    ("name", "flags", "tolerance"),
    [("still", STILL, 2e-2), ("halves", STILL + HALVES + RECOMPUTED, 1e-3)],
    ids=["all", "accumulated and recomputed"],
)
def test_two_ranks_give_the_gradient_of_one_on_the_joined_batch(two, tiny, tmp_path, name, flags, tolerance):
    run_commands({name: command(tiny, tmp_path / "run", *flags)}, tmp_path)
    for stage in STAGES:
        alone, shared = (load_file(folder / f"{name}-{stage}-0.safetensors") for folder in (tmp_path, two))
        gradients = [key for key in alone if key.endswith(".grad")]
        assert alone.keys() == shared.keys() and any("for_fog" in key for key in gradients)
        for key in gradients:
            assert (alone[key] - shared[key]).norm() <= tolerance * alone[key].norm() + 1e-7, key


def test_two_ranks_resume_bit_for_bit(two):
    assert len(json.loads((two / "resumed/launches.json").read_text())) == 3
    assert same_tensors(two / "resumed", two / "whole") and same_tensors(two / "resumed", two / "whole", runs.BEFORE)


def test_two_ranks_end_with_a_report(two):
    assert "2 \N{MULTIPLICATION SIGN} cpu" in (two / "resumed" / runs.REPORT).read_text()


@pytest.mark.parametrize("rank", [0, 1])
def test_each_ranks_optimiser_drops_its_rates_at_the_same_step(two, rank):
    encoder, decoders = np.loadtxt(two / f"whole-{rank}.rates")[2:].T
    assert encoder == pytest.approx([1e-4, 1e-4, 1e-5]) and decoders == pytest.approx([1e-3, 1e-3, 1e-4])


def test_one_process_continues_the_run_of_two_and_says_so(two, capsys):
    main(["--out", str(two / "half-done"), "--resume", "--no_report"])
    printed = capsys.readouterr()
    assert "processes changes from 2 to 1" in printed.err and "at step 5 of 5" in printed.out


def test_a_non_finite_loss_on_one_rank_stops_both(two):
    assert "Step 5: loss_poison/world is not finite" in error_on_both(two, "poisoned")
    tensors, notes = runs.load_tensors(two / "poisoned" / runs.CHECKPOINT)
    assert notes["step"] == 2 and all(value.isfinite().all() for value in tensors.values())


def test_an_unreadable_image_is_named_and_stops_both(two):
    assert sorted((two / "camvid/train").iterdir())[0].name in error_on_both(two, "unreadable")


def test_only_the_first_rank_looks_at_the_footage(two):
    assert [path.name for path in two.glob("*.surveyed")] == ["0.surveyed"]


def test_refusals_reach_both_ranks(two):
    assert "not empty" in error_on_both(two, "taken")
    assert "needs GPUs" in error_on_both(two, "sync")


def test_two_launchers_form_one_run_in_bfloat16(tiny, tmp_path):
    port = free_port()
    launchers = [
        launch(
            *("--config_file", ROOT / "experiments/launch/many_nodes.yaml", "--num_processes", 2),
            *("--machine_rank", machine, "--main_process_ip", "127.0.0.1", "--main_process_port", port),
            *("experiments/train_joint.py", *command(tiny, tmp_path, "--stop_after", "3", "--guards.max_skipped", "1")),
        )
        for machine in (0, 1)
    ]
    outputs = [launcher.communicate(timeout=300)[0] for launcher in launchers]
    assert [launcher.returncode for launcher in launchers] == [0, 0], outputs
    notes = runs.load_tensors(tmp_path / runs.CHECKPOINT)[1]
    assert (notes["step"], notes["processes"], runs.run_config(tmp_path).precision) == (3, 2, "bf16")
