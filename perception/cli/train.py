"""Train one network for semantic labels and metric depth. For several processes, use `accelerate launch`."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from perception.cli.common import command, config_parser, parse_with_overrides
from perception_datasets.io.documents import parse_yaml


def parse(argv: Sequence[str] | None) -> tuple[argparse.Namespace, dict[str, Any]]:
    parser = config_parser(f"{__doc__} Without --config it runs the preset `demo`, which needs no data.")
    parser.add_argument("--out", type=Path, help="the run folder; by default a new one under runs/")
    parser.add_argument("--stop_after", type=int, metavar="STEPS", help="save and exit at this step of the run")
    parser.add_argument("--resume", action="store_true", help="continue --out, or else the newest run")
    parser.add_argument("--no_report", action="store_true", help="do not end the run with report.html")
    parser.add_argument("--print_config", action="store_true", help="print every setting, and exit")
    compiles = "compile the network and the losses; alone it means true"
    parser.add_argument("--compile", nargs="?", const="true", metavar="true|false", help=compiles)
    args, overrides = parse_with_overrides(parser, argv)
    if args.compile is not None:
        overrides["compile"] = parse_yaml(args.compile, "The value of --compile")
    return args, overrides


main = command(parse, "perception.cli.jobs.train")


if __name__ == "__main__":
    main()
