"""Write a run's report: one HTML page of scores, pictures, health signals and curves."""

import argparse
from collections.abc import Sequence

from perception import runs
from perception.cli.common import command, user_path
from perception.cli.flags import add_threads_flag


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("run", nargs="?", type=user_path, metavar="RUN", help="a run folder; by default the newest in runs/")
    add("--out", type=user_path, metavar="FILE.html", help=f"by default {runs.REPORT} in the run folder")
    add("--data_root", type=user_path, metavar="DIR", help="by default the run's")
    add("--seconds", type=float, help="the most to spend on each validation set, or inf to score all of it")
    add_threads_flag(parser)
    args = parser.parse_args(argv)
    if args.out and args.out.suffix.lower() != ".html":
        parser.error(f"--out takes the name of an .html file, not {args.out}")
    if args.seconds is not None and not args.seconds >= 0:
        parser.error("--seconds must be 0 or more")
    return args


main = command(parse, "perception.cli.jobs.report")
