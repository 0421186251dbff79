"""Time training and loading against yardsticks, and measure their peak memory. Run nothing beside it."""

import argparse
import json
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import torch
from tabulate import tabulate
from tqdm import tqdm

from perception.benchmark.measure import BENCHMARKS, measure
from perception.cli.common import clear_errors
from perception_datasets import InputError
from perception_datasets.io.atomic import write_atomically


@clear_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write each ratio by name, and `details`")
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, metavar="NAME", help=f"of {', '.join(BENCHMARKS)}")
    parser.add_argument("--repeats", type=int, help="timed turns of each; by default 3 to 15, by its length")
    args = parser.parse_args(argv)
    if args.json and (args.json.is_dir() or not args.json.parent.is_dir()):
        raise InputError(f"--json {args.json} must be a file in an existing folder.")

    device = torch.cuda.get_device_name() if torch.cuda.is_available() else f"{torch.get_num_threads()} CPU threads"
    details = {}
    for name in tqdm(args.only or BENCHMARKS, unit="benchmark"):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            details[name] = fresh.submit(measure, name, args.repeats).result()
        if args.json:
            ratios = {name: figures["ratio"] for name, figures in details.items()}
            write_atomically(args.json, json.dumps(ratios | {"device": device, "details": details}, indent=1))
    print(f"torch {torch.__version__} on {device}")
    print(tabulate([{"benchmark": name} | figures for name, figures in details.items()], "keys", floatfmt=".3g"))
