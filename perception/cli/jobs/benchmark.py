"""The work of `perception-benchmark`."""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from multiprocessing import get_context

import torch
from tabulate import tabulate
from tqdm import tqdm

from perception.benchmark.counts import count_step
from perception.benchmark.measure import measure
from perception.benchmark.names import BENCHMARK_NAMES, distinct_presets
from perception.config.load import load_config
from perception.precision import default_precision
from perception.ranks import launched
from perception_datasets.io.atomic import write_atomically


def run(args: argparse.Namespace) -> None:
    _time(args) if args.counts is None else _count(args)


def _time(args: argparse.Namespace) -> None:
    on = launched().device
    device = torch.cuda.get_device_name() if on.type == "cuda" else f"{torch.get_num_threads()} CPU threads"
    setting, details = {"device": device, "precision": default_precision(on)}, {}
    for name in tqdm(args.only or BENCHMARK_NAMES, unit="benchmark"):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            details[name] = fresh.submit(measure, name, args.repeats).result()
        if args.json:
            ratios = {name: figures["ratio"] for name, figures in details.items()}
            write_atomically(args.json, json.dumps(ratios | setting | {"details": details}, indent=1))
    print(f"torch {torch.__version__} on {device}, training in {setting['precision']}")
    print(tabulate([{"benchmark": name} | figures for name, figures in details.items()], "keys", floatfmt=".3g"))


def _count(args: argparse.Namespace) -> None:
    configs = {name: load_config(name) for name in args.counts or distinct_presets()}
    stages = [(name, stage) for name, config in configs.items() for stage, steps in config.stage_steps.items() if steps]
    rows = [
        {"config": name, "stage": stage} | asdict(count_step(configs[name], stage))
        for name, stage in tqdm(stages, unit="stage")
    ]
    if args.json:
        write_atomically(args.json, json.dumps(rows, indent=1))
    print(tabulate(rows, "keys"))
