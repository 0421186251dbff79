"""A finished run's columns of the table."""

import json
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from perception.ablation.study import Study
from perception.evaluation.evaluate import evaluate
from perception.evaluation.predictions import network_predictions
from perception.evaluation.segmentation import label_protocol
from perception.evaluation.sets import ScoringSet, depth_benchmark, label_sets, own_depth_sets
from perception.inference.predictor import Predictor
from perception.ranks import Ranks
from perception_datasets.io.atomic import write_atomically

Cells = dict[str, float]
"""By column."""
MEAN = "Mean mIoU"


def saved_scores(run: Path, study: Study) -> Cells | None:
    path = run / "scores.json"
    saved = json.loads(path.read_bytes()) if path.exists() else {}
    return saved["scores"] if saved.get("on") == [study.every, study.depth_splits] else None


def score(run: Path, study: Study, ranks: Ranks) -> None:
    """By the evaluation tools' default protocols. Without `depth_splits`, depth is scored on the run's `val_depth`."""
    predictor, cells = Predictor.load(run, ranks.device), {}
    config = predictor.config

    def scores_on(chosen: ScoringSet, every: int = 1) -> Any:
        reader = chosen.open(config)
        predict = network_predictions(predictor, chosen, reader)
        return evaluate(reader, predict, chosen.protocol, ranks, range(0, len(reader), every))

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
