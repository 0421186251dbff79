"""Time training and loading against yardsticks, and measure their peak memory. Run nothing beside it."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from perception.benchmark.names import BENCHMARK_NAMES
from perception.cli.common import command
from perception_datasets import InputError


def parse(argv: Sequence[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write each ratio by name, and `details`")
    parser.add_argument("--repeats", type=int, help="timed turns of each; by default 3 to 15, by its length")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--only", nargs="+", choices=BENCHMARK_NAMES, metavar="NAME", help=f"of {', '.join(BENCHMARK_NAMES)}")
    counts = "time nothing, but count what a step asks of each of 8 GPUs; by default for every preset. It needs no GPU"
    add("--counts", nargs="*", metavar="CONFIG", help=counts)
    args = parser.parse_args(argv)
    if args.json and (args.json.is_dir() or not args.json.parent.is_dir()):
        raise InputError(f"--json {args.json} must be a file in an existing folder.")
    return args


main = command(parse, "perception.cli.jobs.benchmark")
