"""Check a new GPU machine: its answers against the CPU's, training on all its GPUs, and each preset's speed and memory.

It needs no data and downloads nothing. With ACCELERATE_USE_CPU=1 it checks the CPU instead.
"""

import argparse
from collections.abc import Sequence

from perception.cli.common import command


def parse(argv: Sequence[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--configs", nargs="+", metavar="CONFIG", help="the presets or YAML files to time; by default every preset")
    add("--steps", type=int, default=5, metavar="N", help="timed steps of each; by default %(default)s")
    add("--compile", action="store_true", help="time compiled steps, which adds minutes for each config")
    add("--small", action="store_true", help="time images of 96x64, which a CPU can do")
    add("--no_tests", action="store_true", help="only time the configs")
    args = parser.parse_args(argv)
    if args.steps < 1:
        parser.error("--steps takes a whole number from 1")
    return args


main = command(parse, "perception.cli.jobs.check_gpu")
