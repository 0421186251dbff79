"""Each benchmark, and how it is timed against its yardstick."""

import math
import resource
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import median
from typing import NamedTuple

import torch

from perception.benchmark import workloads as load
from perception.benchmark.names import MANY_TARGETS
from perception.benchmark.noise import noise_streams, with_random_weights
from perception.benchmark.workloads import Work
from perception.config.model import EncoderConfig
from perception.config.run import Config
from perception.ranks import launched


class Benchmark(NamedTuple):
    work: Callable[[], Work]
    yardstick: Callable[[], Work]
    repeats: int


_resnet18 = partial(load.encoder_pass, "resnet18", load.SFM_SIZE)
_resnet101 = partial(load.encoder_pass, "resnet101", load.COAST_SIZE, output_stride=8)
_LARGE = EncoderConfig("resnet101", "random", {"output_stride": 8})

BENCHMARKS = {
    "sfm_step": Benchmark(load.sfm_step, _resnet18, 5),
    "sfm_step_default": Benchmark(load.default_sfm_step, _resnet18, 5),
    "sfm_loss": Benchmark(load.warping_and_loss, _resnet18, 5),
    "coast_step_aspp": Benchmark(partial(load.coast_step, 2, "all"), _resnet101, 3),
    "coast_step": Benchmark(partial(load.coast_step, 2, "all", _LARGE), _resnet101, 3),
    "joint_inference": Benchmark(partial(load.inference, joint=True), partial(load.inference, joint=False), 15),
    "indexing": Benchmark(partial(load.indexing, 250_000), partial(load.indexing, 25_000), 5),
    "pack_loading": Benchmark(partial(load.loading, packed=True), partial(load.loading, packed=False), 5),
}
for _name, (targets, partners) in MANY_TARGETS.items():
    step = partial(load.coast_step, targets, partners, load.RESNET18)
    BENCHMARKS[_name] = Benchmark(step, partial(load.encoder_pass, "resnet18", load.COAST_SIZE), 3)


def measure(name: str, repeats: int | None = None) -> dict[str, float]:
    """Run this in a fresh process, whose peak memory is then the benchmark's."""
    benchmark, device = BENCHMARKS[name], launched().device
    work = benchmark.work()
    work()  # allocates the optimiser's state, and picks kernels
    times = [_seconds(work, device)]
    peak_gb = _peak_gb(device)

    yardstick = benchmark.yardstick()
    yardstick()
    yards = [_seconds(yardstick, device)]
    while len(times) < (repeats or benchmark.repeats):  # in turns, so that a slow spell hits both
        times.append(_seconds(work, device))
        yards.append(_seconds(yardstick, device))
    ratios = [ours / yard for ours, yard in zip(times, yards, strict=True)]
    return {
        "ratio": median(ratios),
        "lowest": min(ratios),
        "highest": max(ratios),
        "seconds": median(times),
        "yardstick_seconds": median(yards),
        "peak_gb": peak_gb,
    }


def throughput(config: Config, gpus: int, steps: int) -> tuple[int, float, float]:
    """The images, seconds and peak GB of a step of the last stage, on one of `gpus` that share the batches."""
    device, config = launched().device, with_random_weights(config)
    config = replace(config, guards=replace(config.guards, max_skipped=1))  # a step that is not finite fails
    if device.type == "cuda":
        torch.cuda.empty_cache()
    trainer, batches = load.first_step(config, noise_streams(config, lambda batch: math.ceil(batch / gpus)))

    def work() -> None:
        trainer.train_step(iter([batches]))

    work()  # the autotuner tries kernels that take all the memory there is
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
    seconds = median(_seconds(work, device) for _ in range(steps))
    return sum(len(batch["image"]) for part in batches for batch in part.values()), seconds, _peak_gb(device)


def _peak_gb(device: torch.device) -> float:
    """On a CPU, that of the process so far."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated() / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def _seconds(work: Work, device: torch.device) -> float:
    finish = torch.get_device_module(device).synchronize
    finish()
    started = time.perf_counter()
    work()
    finish()
    return time.perf_counter() - started
