"""A study's scores, and their table and plot."""

import json
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from tabulate import tabulate

from perception.ablation.study import Study
from perception.data.seen import load_seen
from perception.evaluation.evaluate import evaluate
from perception.evaluation.overlap import find_overlap
from perception.evaluation.predictions import network_predictions
from perception.evaluation.segmentation import label_protocol
from perception.evaluation.sets import ScoringSet, depth_benchmark, label_sets, own_depth_sets
from perception.inference.predictor import Predictor
from perception.ranks import Ranks
from perception_datasets.io.atomic import atomic_path, write_atomically

Cells = dict[str, float]
"""By column."""
MEAN = "Mean mIoU"
Results = dict[str, list[Cells]]
"""By row, the scores of each seed."""


def saved_scores(run: Path, study: Study) -> Cells | None:
    path = run / "scores.json"
    saved = json.loads(path.read_bytes()) if path.exists() else {}
    return saved["scores"] if saved.get("on") == [study.every, study.depth_splits] else None


def score(run: Path, study: Study, ranks: Ranks) -> None:
    """By the evaluation tools' default protocols. Without `depth_splits`, depth is scored on the run's `val_depth`."""
    predictor, cells = Predictor.load(run, ranks.device), {}
    config = predictor.config
    seen = load_seen(run, config)

    def scores_on(chosen: ScoringSet, every: int = 1) -> Any:
        reader = chosen.open(config)
        predict = network_predictions(predictor, chosen, reader)
        return evaluate(
            reader, predict, chosen.protocol, ranks, find_overlap(chosen, reader, config, seen).frames[::every]
        )

    if predictor.network.head_names and any(target.val_labels for target in config.targets.values()):
        for chosen in label_sets(config, label_protocol(predictor.classes)):
            cells[f"mIoU {chosen.name}"] = scores_on(chosen, study.every).miou
        cells = {MEAN: fmean(cells.values())} | cells
    if predictor.network.depth is not None:
        sets = [replace(depth_benchmark(config, None, split), name=name) for name, split in study.depth_splits.items()]
        for chosen in sets or own_depth_sets(config):
            scores = scores_on(chosen)
            cells[f"AbsRel {chosen.name}"] = scores.unscaled["abs_rel"]
            cells[f"AbsRel {chosen.name}, median-scaled"] = scores.median_scaled["abs_rel"]
    saved = {"on": [study.every, study.depth_splits], "scores": cells}
    write_atomically(run / "scores.json", json.dumps(saved, indent=1))


def _columns(results: Results) -> dict[str, dict[str, list[float]]]:
    """By column and row, each seed's value."""
    names = dict.fromkeys(name for seeds in results.values() for scores in seeds for name in scores)
    columns = {name: {row: [x[name] for x in seeds if name in x] for row, seeds in results.items()} for name in names}
    for row in results if MEAN in columns else ():  # a mean over fewer targets is not to be compared with the others
        if not all(by_row[row] for name, by_row in columns.items() if "mIoU" in name):
            columns[MEAN][row] = []
    return columns


def table(results: Results) -> str:
    """Markdown. With several seeds, a cell is their mean ± their sample standard deviation."""

    def cell(values: list[float], digits: int) -> str:
        spread = f" ± {stdev(values):.{digits}f}" if len(values) > 1 else ""
        return f"{fmean(values):.{digits}f}{spread}" if values else ""

    columns = _columns(results)
    rows = []
    for row, seeds in results.items():
        cells = [cell(values[row], 1 if "mIoU" in name else 3) for name, values in columns.items()]
        rows.append([row.replace("|", "\\|"), len(seeds), *cells])
    return tabulate(rows, ["", "Seeds", *columns], "github", disable_numparse=True)


@rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False})
def plot(results: Results, path: Path) -> None:
    """A panel for the mean mIoU and for each depth score: a dot for each seed, and a bar at their mean."""
    columns = {name: x for name, x in _columns(results).items() if name == MEAN or "mIoU" not in name}
    rows = [row for row in results if any(by_row[row] for by_row in columns.values())]
    figure = Figure(figsize=(2.2 + 2.3 * len(columns), 1 + 0.3 * len(rows)), layout="constrained")
    panels = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]
    for panel, (name, by_row) in zip(panels, columns.items(), strict=True):
        for place, values in enumerate(by_row[row] for row in rows):
            panel.plot(values, [place] * len(values), "o", color="C0", alpha=0.7)
            if len(values) > 1:
                panel.plot(fmean(values), place, "|", color="black", markersize=14)
        panel.set_title(f"{name} {'↑' if name == MEAN else '↓'}".replace(", ", ",\n"), fontsize=10)
        panel.grid(alpha=0.3)
    panels[0].set_yticks(range(len(rows)), rows)
    panels[0].invert_yaxis()
    with atomic_path(path) as partial:
        figure.savefig(partial, dpi=90, format="png")
