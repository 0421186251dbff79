"""A real training process, stopped from outside. KILLS=24 makes the kill test longer."""

import os
import random
import signal
import time

import pytest

from perception import runs
from perception.cli.train import main
from perception.signals import INTERRUPTED
from perception_datasets.io.atomic import PARTIAL_FILES
from tests.launching import launch, same_tensors, start

ENDLESS = ["--stages.self_training.steps", "100000", "--save_every", "1"]


def wait_for(condition, process):
    deadline = time.monotonic() + 200
    while not condition():
        assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.0005)


def saved_again(run):
    def stamp():
        return (run / runs.CHECKPOINT).exists() and (run / runs.CHECKPOINT).stat().st_mtime_ns

    earlier = stamp()
    return lambda: stamp() != earlier


def step_of(run):
    return runs.load_tensors(run / runs.CHECKPOINT)[1]["step"]


def assert_resumes_like_an_unbroken_run(tiny, run, flags):
    last = ["--stop_after", str(step_of(run) + 1)]
    main(["--out", str(run), "--resume", "--workers", "0", *last])
    main(["--config", str(tiny), "--out", str(run.with_name("unbroken")), *flags, *last])
    assert same_tensors(run, run.with_name("unbroken"))


def test_kills_at_random_moments_lose_no_checkpoint(tiny, tmp_path):
    run, rng, steps, in_saves = tmp_path / "run", random.Random(0), [0], 0

    def is_saving():
        return any(run.glob(PARTIAL_FILES))

    for kill in range(int(os.environ.get("KILLS", 2))):
        saved = saved_again(run)
        process = start("experiments/train_joint.py", "--config", tiny, "--out", run, "--resume", *ENDLESS)
        wait_for(saved, process)
        time.sleep(rng.uniform(0, 0.6))
        if kill % 2 == 0:
            wait_for(is_saving, process)
        process.kill()
        process.communicate()
        in_saves += is_saving()
        steps.append(step_of(run))
        assert steps[-1] > steps[-2]
    print(f"\n{len(steps) - 1} kills, {in_saves} inside a save, at steps {steps[1:]}")
    assert_resumes_like_an_unbroken_run(tiny, run, ENDLESS)
    assert not is_saving()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_every_process_saves_and_exits(tiny, tmp_path, number):
    run, flags = tmp_path / "run", ENDLESS[:2]
    saved = saved_again(run)
    process = start("experiments/train_joint.py", "--config", tiny, "--out", run, *flags, "--workers", 1)
    wait_for(saved, process)  # the end of the warm-up; after it, only the signal can cause a save
    with pytest.raises(SystemExit, match="Another job is writing"):
        main(["--out", str(run), "--resume"])
    time.sleep(1)
    os.killpg(process.pid, number)
    output = process.communicate(timeout=60)[0]
    assert process.returncode == INTERRUPTED and "Traceback" not in output, output
    assert step_of(run) > 2 and f"at step {step_of(run)} of" in output
    assert_resumes_like_an_unbroken_run(tiny, run, flags)


@pytest.mark.parametrize("launcher_flags", [["--cpu"], ["--multi_gpu", "--num_processes", 2, "--main_process_port", 0]])
def test_terminating_only_the_launcher_saves_too(tiny, tmp_path, launcher_flags):
    saved = saved_again(tmp_path)
    process = launch(*launcher_flags, "experiments/train_joint.py", "--config", tiny, "--out", tmp_path, *ENDLESS[:2])
    wait_for(saved, process)
    time.sleep(1)
    process.terminate()
    output = process.communicate(timeout=60)[0]
    assert step_of(tmp_path) > 2 and f"at step {step_of(tmp_path)} of" in output, output


def test_a_stalled_loader_ends_the_job_and_its_rank_is_named(tiny, tmp_path):
    flags = ["--extra_terms", "[tests.faulty:Stall]", "--stages.warm_up.weights.stall", 1, "--guards.stall_seconds", 5]
    ranks = ["--multi_gpu", "--num_processes", 2, "--main_process_port", 0]
    process = launch(
        *ranks, "experiments/train_joint.py", "--config", tiny, "--out", tmp_path, *flags, PYTHONUNBUFFERED="1"
    )
    assert "error: Rank 1 has ended, or has stalled for 5 s" in process.communicate(timeout=150)[0]
    assert process.returncode == 1
