"""Write a run's report: one HTML page of scores, pictures, health signals and curves."""

import argparse
from collections.abc import Sequence

import torch

from perception import runs
from perception.cli.common import clear_errors, user_path
from perception.report.page import SECONDS, write_report
from perception_datasets import InputError


@clear_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("run", nargs="?", type=user_path, metavar="RUN", help="a run folder; by default the newest in runs/")
    add("--out", type=user_path, metavar="FILE.html", help=f"by default {runs.REPORT} in the run folder")
    add("--data_root", type=user_path, metavar="DIR", help="by default the run's")
    add("--seconds", type=float, default=SECONDS, help=f"to spend on each validation set: {SECONDS:g}, or inf for all")
    args = parser.parse_args(argv)
    if args.out and args.out.suffix.lower() != ".html":
        parser.error(f"--out takes the name of an .html file, not {args.out}")
    if not args.seconds >= 0:
        parser.error("--seconds must be 0 or more")

    run = args.run or runs.newest_run()
    if runs.find_run(run) == runs.BASE:
        raise InputError("The base has no log or targets to report on. Score it with perception-eval-seg or -depth.")
    path = args.out or run / runs.REPORT
    print(f"Reporting on the {'' if args.run else 'newest '}run: {run}", flush=True)
    write_report(run, path, "cuda" if torch.cuda.is_available() else "cpu", args.data_root, args.seconds)
    print(f"Report: {path}")
