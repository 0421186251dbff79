"""The work of report: finding the run, and writing its page."""

import argparse

import torch

from perception import runs
from perception.cli.jobs.inference import use_threads
from perception.report.page import SECONDS, write_report


def run(args: argparse.Namespace) -> None:
    use_threads(args.threads)
    folder = args.run or runs.newest_run()
    runs.require_log(folder)
    path = args.out or folder / runs.REPORT
    seconds = SECONDS if args.seconds is None else args.seconds
    print(f"Reporting on the {'' if args.run else 'newest '}run: {folder}", flush=True)
    write_report(folder, path, "cuda" if torch.cuda.is_available() else "cpu", args.data_root, seconds)
    print(f"Report: {path}")
