"""Train and score the rows of a study, and write its table and plot. Run it again to continue."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from perception import runs
from perception.ablation.branching import beginning, folder_name, trained
from perception.ablation.study import load_study
from perception.ablation.summary import plot, saved_scores, score, table
from perception.cli.common import clear_errors, parse_with_overrides
from perception.ranks import launched
from perception_datasets import InputError
from perception_datasets.io.atomic import write_atomically


@clear_errors()
def main(argv: Sequence[str] | None = None) -> None:
    epilog = "Any setting can be given as --dotted.key VALUE, such as --data_root DIR, and holds for every row."
    parser = argparse.ArgumentParser(description=__doc__, epilog=epilog, allow_abbrev=False)
    parser.add_argument("--study", type=Path, required=True, help="such as experiments/studies/street-mini.yaml")
    parser.add_argument("--out", type=Path, help="by default runs/ablation-<study>")
    parser.add_argument("--only", nargs="+", metavar="ROW", help="train just these; jobs may share --out")
    args, overrides = parse_with_overrides(parser, argv)
    study, ranks = load_study(args.study), launched()
    out = args.out or runs.RUNS / f"ablation-{args.study.stem}"
    if unknown := set(args.only or ()) - set(study.rows):
        raise InputError(f"The study has no rows {sorted(unknown)}, only {list(study.rows)}.")
    if ranks.count > 1 or "seed" in overrides:
        raise InputError("A study runs in one process, with its own seeds. To go faster, start several with --only.")

    configs = {row: [study.run(row, k, overrides) for k in range(x.seeds)] for row, x in study.rows.items()}
    for row in args.only or configs:
        for config in configs[row]:
            print(f"{row}, seed {config.seed}", flush=True)
            if saved_scores(run := trained(config, out, ranks), study) is None:
                score(run, study, ranks)

    folders = {row: [folder_name(beginning(x, len(x.stages))) for x in seeds] for row, seeds in configs.items()}
    results = {row: [x for name in names if (x := saved_scores(out / name, study))] for row, names in folders.items()}
    if not any(results.values()):
        raise InputError("Nothing was scored: the targets need `val_labels` or `val_depth`.")
    where = "\n".join(f"- {row}: {', '.join(names)}" for row, names in folders.items())
    write_atomically(out / "table.md", f"{table(results)}\n\n{where}\n")
    plot(results, out / "plot.png")
    print(f"{table(results)}\nWrote {out / 'table.md'} and {out / 'plot.png'}")
