"""Reads all the data that a config names, and reports what is there and what is wrong with it."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from perception.cli.common import command, config_parser, parse_with_overrides


def parse(argv: Sequence[str] | None) -> tuple[argparse.Namespace, dict[str, Any]]:
    parser = config_parser(__doc__)
    parser.add_argument("--limit", type=int, metavar="N", help="decode only N frames of each dataset")
    parser.add_argument("--sheet", type=Path, default="runs/check_data.png", help="by default %(default)s")
    return parse_with_overrides(parser, argv)


main = command(parse, "perception.cli.jobs.check_data")
