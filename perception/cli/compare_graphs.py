"""Export runs in each precision, and print one table of their graphs' size, speed and scores."""

import argparse
from collections.abc import Sequence

from perception.cli.common import command, user_path
from perception.cli.export import PRECISIONS
from perception.cli.flags import add_threads_flag


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("runs", nargs="+", type=user_path, metavar="RUN", help="run or shared folders, hf:OWNER/NAME, or base")
    add("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS, help="by default all")
    add("--images", type=int, metavar="N", help="score this many evenly spaced images of each set; by default all")
    folder = "score these folders, in place of the validation sets of the first run that has any"
    add("--folder", type=user_path, nargs="+", action="extend", default=[], metavar="DIR", help=folder)
    add("--data_root", type=user_path, metavar="DIR", help="by default each run's")
    encoder = "the encoder that the base and shared models leave out, in place of the hub"
    add("--encoder", type=user_path, metavar="FOLDER", help=encoder)
    add("--json", type=user_path, metavar="FILE", help="write the table's figures, and what was scored")
    add_threads_flag(parser)
    args = parser.parse_args(argv)
    if args.images is not None and args.images < 1:
        parser.error(f"--images takes a positive number, not {args.images}")
    return args


main = command(parse, "perception.cli.jobs.compare_graphs")
