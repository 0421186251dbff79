"""Train one network for semantic labels and metric depth. For several processes, use `accelerate launch`."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from perception import runs
from perception.cli.common import clear_errors, config_parser, parse_with_overrides
from perception.config.load import data_root, to_yaml
from perception.config.run import Config
from perception.data.survey import load_surveyed_config
from perception.ranks import Ranks, launched
from perception.report.page import write_report
from perception.signals import INTERRUPTED
from perception.training.build import check_weights, launch_precision
from perception.training.resuming import check_empty
from perception.training.run import train
from perception.training.terms import check_terms
from perception_datasets import InputError
from perception_datasets.io.atomic import check_writable


@clear_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = config_parser(f"{__doc__} Without --config it runs the preset `demo`, which needs no data.")
    parser.add_argument("--out", type=Path, help="the run folder; by default a new one under runs/")
    parser.add_argument("--stop_after", type=int, metavar="STEPS", help="save and exit at this step of the run")
    parser.add_argument("--resume", action="store_true", help="continue --out, or else the newest run")
    parser.add_argument("--no_report", action="store_true", help="do not end the run with report.html")
    parser.add_argument("--print_config", action="store_true", help="print every setting, and exit")
    args, overrides = parse_with_overrides(parser, argv)

    run = args.out or (runs.newest_run(runs.CONFIG) if args.resume else None)
    saved, chosen = None, args.config or "demo"
    # With --config, --resume also starts a run that does not exist yet, as a requeued job needs.
    if run and args.resume and (not args.config or (run / runs.CONFIG).exists()):
        saved, chosen = runs.run_config(run), args.config or run / runs.CONFIG
    ranks = launched()

    def check(draft: Config) -> None:
        check_terms(draft)
        if not (args.print_config or (run and saved and (run / runs.CHECKPOINT).exists())):
            if run and not saved:
                check_empty(run)
            check_writable((run or runs.RUNS) / runs.CONFIG)
            check_weights(draft)

    if args.stop_after is not None and args.stop_after < 0:
        raise InputError("--stop_after cannot be negative.")
    config = check_terms(load_surveyed_config(chosen, overrides, ranks, saved, check))
    if saved:
        config.data_root, config.precision = config.data_root or saved.data_root, config.precision or saved.precision
    if args.print_config:
        ranks.print(to_yaml(config).rstrip())
        return
    # What came from the environment is saved as it was resolved.
    config = replace(config, data_root=str(data_root(config)), precision=config.precision or launch_precision(ranks))

    stamp = ranks.on_main(lambda: datetime.now().strftime("%Y%m%d-%H%M%S"))
    run = run or runs.RUNS / f"{Path(chosen).stem}-{stamp}"
    done = train(config, run, ranks, args.resume, args.stop_after)
    more = "" if done == config.steps else f" Continue with --resume --out {run}."
    ranks.print(f"Saved {run / runs.MODEL} at step {done} of {config.steps}.{more}")
    if done == config.steps and args.stop_after is None and not args.no_report:
        ranks.on_main(lambda: report(run, ranks))  # the others wait, or their launchers would end the job
    if done < config.steps and (args.stop_after is None or done < args.stop_after):
        sys.exit(INTERRUPTED)


def report(run: Path, ranks: Ranks) -> None:
    """The model is saved by now, so no failure here may make the job look lost."""
    print("Scoring and writing the report.", flush=True)
    try:
        write_report(run, run / runs.REPORT, ranks.device)
    except Exception as error:
        again = f"The model is intact; try `perception-report {run}`."
        print(f"The report failed ({type(error).__name__}: {error}). {again}", file=sys.stderr)
    else:
        print(f"Report: {run / runs.REPORT}")


if __name__ == "__main__":
    main()
