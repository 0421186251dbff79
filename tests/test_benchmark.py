"""The benchmark's workloads run, at a small size. Nothing here is a test of speed."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
import timm

from perception.benchmark import measure as timing
from perception.benchmark import workloads
from perception.benchmark.names import BENCHMARK_NAMES


@pytest.mark.parametrize(
    "name", ["sfm_step", "sfm_step_default", "sfm_loss", "coast_sampled_2", "joint_inference", "pack_loading"]
)
def test_each_kind_of_work_is_timed_in_turns_with_its_yardstick(name, monkeypatch, tmp_path):
    create = timm.create_model
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(timm, "create_model", lambda _name, **options: create("test_resnet", **options))
    monkeypatch.setattr(workloads, "FULL_SIZE", (64, 32))
    for constant, small in (("BATCH", 1), ("SFM_SIZE", (64, 64)), ("COAST_SIZE", (64, 64))):
        monkeypatch.setattr(workloads, constant, small)
    clock = iter([6, 2, 40, 4, 12, 3])  # work, yardstick, work, ...

    def seconds(work, device):
        work()
        return next(clock)

    monkeypatch.setattr(timing, "_seconds", seconds)
    figures = timing.measure(name, repeats=3)
    assert (figures["lowest"], figures["ratio"], figures["highest"]) == (3, 4, 10)


def test_the_command_lists_every_benchmark():
    assert list(timing.BENCHMARKS) == BENCHMARK_NAMES


def test_indexing_lists_every_file():
    assert len(workloads.indexing(30)()) == 30


def peak_of_filling(work, yardstick):
    def filling(gigabytes):
        return lambda: lambda: np.ones(int(gigabytes * 1e9), np.uint8)

    timing.BENCHMARKS["filling"] = timing.Benchmark(filling(work), filling(yardstick), 1)
    return timing.measure("filling")["peak_gb"]


def test_peak_memory_is_the_works_and_not_the_yardsticks():
    def peak(work, yardstick):
        # A fork of this process could reuse memory that earlier tests freed, and a spawned one inherits its peak.
        with ProcessPoolExecutor(1, get_context("forkserver")) as child:
            return child.submit(peak_of_filling, work, yardstick).result()

    assert peak(0.3, 0.1) - peak(0.1, 0.6) == pytest.approx(0.2, abs=0.03)
