"""The work of `perception-check-gpu`."""

import argparse
import gc
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from accelerate.state import AcceleratorState
from accelerate.utils import parse_flag_from_env

from perception.benchmark.checks import CHECKS
from perception.benchmark.measure import throughput
from perception.benchmark.names import distinct_presets
from perception.config.load import load_config
from perception.config.run import Config
from perception.precision import default_precision
from perception.ranks import launched, why_no_cuda
from perception_datasets import InputError

SMALL: dict[str, Any] = {"size": (96, 64), "crop": None, "scale": (1.0, 1.0), "batch": 2, "video_batch": None}


def run(args: argparse.Namespace) -> None:
    started, device = time.perf_counter(), launched().device
    if device.type == "cpu" and not parse_flag_from_env("ACCELERATE_USE_CPU"):
        raise InputError(f"torch can use no GPU: {why_no_cuda()} To check the CPU instead, set ACCELERATE_USE_CPU=1.")
    configs = {name: replace(load_config(name), compile=args.compile) for name in args.configs or distinct_presets()}
    gpus = range(torch.cuda.device_count()) if device.type == "cuda" else ()
    print(f"torch {torch.__version__}, built for CUDA {torch.version.cuda}, in {default_precision(device)}")
    for index in gpus:
        gpu = torch.cuda.get_device_properties(index)
        print(f"GPU {index}: {gpu.name}, {gpu.total_memory / 1e9:.0f} GB")

    tasks: dict[str, Callable[[], str]] = {} if args.no_tests else {x.__name__: partial(x, device) for x in CHECKS}
    for name, config in configs.items():
        tasks[name] = partial(_timed, _shrunk(config) if args.small else config, len(gpus) or 1, args.steps)
    failed = [name for name, task in tasks.items() if not _passes(name.ljust(max(map(len, tasks))), task)]
    print(f"{len(tasks) - len(failed)} of {len(tasks)} passed, in {time.perf_counter() - started:.0f} s.")
    if failed:
        sys.exit(f"error: {', '.join(failed)} failed.")


def _passes(name: str, task: Callable[[], str]) -> bool:
    """One failure, such as a preset that does not fit in memory, must not hide the other results."""
    try:
        print(f"ok      {name}  {task()}", flush=True)
    except Exception as error:
        print(f"FAILED  {name}  {type(error).__name__}: {error}", flush=True)
        return False
    return True


def _timed(config: Config, gpus: int, steps: int) -> str:
    gc.collect()  # the previous config's tensors
    AcceleratorState._reset_state()  # and its precision
    images, seconds, peak_gb = throughput(config, gpus, steps)
    return f"{images / seconds:7.1f} images/s  {seconds:6.3f} s a step of {images:3} images  {peak_gb:5.1f} GB"


def _shrunk(config: Config) -> Config:
    sources, targets = ({k: replace(x, **SMALL) for k, x in side.items()} for side in (config.sources, config.targets))
    return replace(config, sources=sources, targets=targets)
