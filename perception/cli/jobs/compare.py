"""The work of compare: reading the runs, scoring those that need it, and the summary."""

import argparse
import sys

from tabulate import tabulate

from perception.cli.common import heavy_imports
from perception.comparison.page import csv_paths, write_comparison
from perception.comparison.records import RunRecord, read_runs
from perception.comparison.tables import score_tables, settings_table
from perception_datasets.io.atomic import check_writable

SETTINGS_SHOWN = 20


def run(args: argparse.Namespace) -> None:
    # `runs/*` also matches what an earlier comparison wrote.
    records = read_runs([path for path in args.runs if not path.is_file()])
    for path in (args.out, *csv_paths(args.out).values()):
        check_writable(path)
    unscored = [record for record in records if record.unscored]
    if args.no_scoring:
        for record in unscored:
            record.remarks.append("Its log lacks some scores of its saved model, and --no_scoring was given.")
    elif unscored:
        score(unscored, args)
    write_comparison(records, args.out)

    for record in records:
        for remark in record.remarks:
            print(f"warning: {record.name}: {remark}", file=sys.stderr)
    print(summary(records))
    print(f"Comparison: {args.out}\nCSV: {', '.join(map(str, csv_paths(args.out).values()))}")


def score(records: list[RunRecord], args: argparse.Namespace) -> None:
    with heavy_imports():  # runs whose logs have their scores need no PyTorch
        import torch

        from perception.cli.jobs.inference import use_threads
        from perception.comparison.scoring import RunScorer
    use_threads(args.threads)
    for record in records:
        RunScorer(record, "cuda" if torch.cuda.is_available() else "cpu", args.data_root).complete()


def summary(records: list[RunRecord]) -> str:
    rows = [[key, *cells] for key, cells in settings_table(records).items()]
    if len(rows) > SETTINGS_SHOWN:
        rows[SETTINGS_SHOWN:] = [[f"and {len(rows) - SETTINGS_SHOWN} more settings"]]
    for table in score_tables(records):
        row = table.rows[0]
        title = f"{table.domain} {row.title}{'' if table.is_comparable else ' (on different sets)'}"
        rows.append([title, *(None if value is None else f"{value:.{row.digits}f}" for value in row.values)])
    return tabulate(rows, ["", *(record.name for record in records)], disable_numparse=True, missingval="-")
