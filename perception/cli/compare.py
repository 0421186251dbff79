"""Compare runs: what differs in their settings, their scores by class and target, and their curves."""

import argparse
from collections.abc import Sequence

from perception import runs
from perception.cli.common import command, user_path
from perception.cli.flags import add_threads_flag


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("runs", nargs="+", type=user_path, metavar="RUN", help="run folders; changes are shown from the first")
    page = "the page, beside which three CSV files go; by default %(default)s"
    add("--out", type=user_path, metavar="FILE.html", default=runs.RUNS / "comparison.html", help=page)
    add("--data_root", type=user_path, metavar="DIR", help="by default each run's")
    add("--no_scoring", action="store_true", help="show only the scores that eval_every has logged")
    add_threads_flag(parser)
    args = parser.parse_args(argv)
    if args.out.suffix.lower() != ".html":
        parser.error(f"--out takes the name of an .html file, not {args.out}")
    return args


main = command(parse, "perception.cli.jobs.compare")
