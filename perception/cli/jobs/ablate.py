"""The work of ablate: training and scoring each row, then the table and the plot."""

import argparse
from typing import Any

from perception import runs
from perception.ablation.branching import beginning, folder_name, trained
from perception.ablation.study import load_study
from perception.ablation.summary import plot, saved_scores, score, table
from perception.ranks import launched
from perception_datasets import InputError
from perception_datasets.io.atomic import write_atomically


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> None:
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
            if saved_scores(folder := trained(config, out, ranks), study) is None:
                score(folder, study, ranks)

    folders = {row: [folder_name(beginning(x, len(x.stages))) for x in seeds] for row, seeds in configs.items()}
    results = {row: [x for name in names if (x := saved_scores(out / name, study))] for row, names in folders.items()}
    if not any(results.values()):
        raise InputError("Nothing was scored: the targets need `val_labels` or `val_depth`.")
    where = "\n".join(f"- {row}: {', '.join(names)}" for row, names in folders.items())
    write_atomically(out / "table.md", f"{table(results)}\n\n{where}\n")
    plot(results, out / "plot.png")
    print(f"{table(results)}\nWrote {out / 'table.md'} and {out / 'plot.png'}")
