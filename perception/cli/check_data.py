"""Reads all the data that a config names, and reports what is there and what is wrong with it."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from perception.cli.common import clear_errors, config_parser, heavy_imports, parse_with_overrides


def parse(argv: Sequence[str] | None) -> tuple[argparse.Namespace, dict[str, Any]]:
    parser = config_parser(__doc__)
    parser.add_argument("--limit", type=int, metavar="N", help="decode only N frames of each dataset")
    parser.add_argument("--sheet", type=Path, default="runs/check_data.png", help="by default %(default)s")
    return parse_with_overrides(parser, argv)


@clear_errors()
def main(argv: Sequence[str] | None = None) -> None:
    args, overrides = parse(argv)
    with heavy_imports():
        from perception.cli.jobs.check_data import run
    run(args, overrides)
