"""The work of training: from flags to a checked config, then the run and its report."""

import argparse
import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from perception import runs
from perception.config.load import data_root, stated_settings, to_yaml
from perception.config.run import Config
from perception.data.survey import load_surveyed_config
from perception.ranks import Ranks, launched
from perception.signals import INTERRUPTED
from perception.training.batch_sizes import fit_batches
from perception.training.build import check_weights, launch_precision
from perception.training.hooks.trackers import check_trackers
from perception.training.hooks.validation import check_validation
from perception.training.resuming import check_empty
from perception.training.run import train
from perception.training.terms import check_terms
from perception_datasets import InputError
from perception_datasets.io.atomic import check_writable


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> None:
    folder = args.out or (runs.newest_run(runs.CONFIG) if args.resume else None)
    origin = overrides.get("init_from")
    if origin and not args.config and runs.is_shared(runs.find_run(origin)):
        raise InputError(f"{origin} is a shared model, which has no data or recipe. Name yours with --config.")
    usual = "footage-student" if "teacher" in overrides else "demo"
    saved, chosen = None, args.config or (usual if origin in (None, "base") else str(runs.find_run(origin).absolute()))
    # With --config, --resume also starts a run that does not exist yet, as a requeued job needs.
    if folder and args.resume and (not args.config or (folder / runs.CONFIG).exists()):
        saved, chosen = runs.run_config(folder), args.config or folder / runs.CONFIG
    ranks = launched()

    stated = stated_settings(chosen, overrides)

    def check(draft: Config) -> None:
        check_terms(draft)
        fit_batches(draft, stated, saved, ranks)
        if args.print_config:
            return
        check_trackers(draft)
        check_validation(replace(draft, data_root=draft.data_root or (saved.data_root if saved else None)))
        if not (folder and saved and (folder / runs.CHECKPOINT).exists()):
            if folder and not saved:
                check_empty(folder)
            check_writable((folder or runs.RUNS) / runs.CONFIG)
            check_weights(draft)

    if args.stop_after is not None and args.stop_after < 0:
        raise InputError("--stop_after cannot be negative.")
    config = check_terms(load_surveyed_config(chosen, overrides, ranks, saved, check))
    remarks = fit_batches(config, stated, saved, ranks)
    if saved:
        config.data_root, config.precision = config.data_root or saved.data_root, config.precision or saved.precision
    if args.print_config:
        ranks.print(to_yaml(config).rstrip())
        return
    # What came from the environment is saved as it was resolved.
    config = replace(config, data_root=str(data_root(config)), precision=config.precision or launch_precision(ranks))

    stamp = ranks.on_main(lambda: datetime.now().strftime("%Y%m%d-%H%M%S"))
    folder = folder or runs.RUNS / f"{Path(chosen).stem}-{stamp}"
    for remark in remarks:
        ranks.print(remark, sys.stderr)
    done = train(config, folder, ranks, args.resume, args.stop_after)
    more = "" if done == config.steps else f" Continue with --resume --out {folder}."
    ranks.print(f"Saved {folder / runs.MODEL} at step {done} of {config.steps}.{more}")
    if done == config.steps and args.stop_after is None and not args.no_report:
        ranks.on_main(lambda: report(folder, ranks))  # the others wait, or their launchers would end the job
    if done < config.steps and (args.stop_after is None or done < args.stop_after):
        sys.exit(INTERRUPTED)


def report(folder: Path, ranks: Ranks) -> None:
    """The model is saved by now, so no failure here may make the job look lost."""
    print("Scoring and writing the report.", flush=True)
    try:
        from perception.report.page import write_report  # its charts need not delay the first step

        write_report(folder, folder / runs.REPORT, ranks.device)
    except Exception as error:
        again = f"The model is intact; try `perception-report {folder}`."
        print(f"The report failed ({type(error).__name__}: {error}). {again}", file=sys.stderr)
    else:
        print(f"Report: {folder / runs.REPORT}")
