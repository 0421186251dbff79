"""Packs a config's training data into HDF5, at the size at which it trains. Then train with --packs DIR."""

import argparse
from collections.abc import Sequence
from typing import Any

from perception.cli.common import command, config_parser, parse_with_overrides


def parse(argv: Sequence[str] | None) -> tuple[argparse.Namespace, dict[str, Any]]:
    parser = config_parser(__doc__)
    parser.add_argument("--packs", metavar="DIR", help="where to write; by default the config's `packs`")
    parser.add_argument("--replace", action="store_true", help="overwrite packs that are stale")
    return parse_with_overrides(parser, argv)


main = command(parse, "perception.cli.jobs.pack")
