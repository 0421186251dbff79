"""A finished run's columns of the table."""

import json
from pathlib import Path
from statistics import fmean

import numpy as np

from perception import runs
from perception.ablation.study import Study
from perception.config.load import data_root
from perception.config.run import AGNOSTIC
from perception.evaluation.predictions import network_depth, network_labels
from perception.evaluation.scoring import count_labels, score_depth
from perception.evaluation.segmentation import PROTOCOLS, class_iou, label_protocol
from perception.evaluation.sets import depth_benchmark, label_sets, own_depth_sets
from perception.inference.predictor import Predictor
from perception.ranks import Ranks

Scores = dict[str, float]
MEAN = "Mean mIoU"


def saved_scores(run: Path, study: Study) -> Scores | None:
    path = run / "scores.json"
    saved = json.loads(path.read_bytes()) if path.exists() else {}
    return saved["scores"] if saved.get("on") == [study.every, study.depth_splits] else None


def score(run: Path, study: Study, ranks: Ranks) -> None:
    """By the evaluation tools' default protocols. Without `depth_splits`, depth is scored on the run's `val_depth`."""
    predictor, scores = Predictor.load(run, ranks.device), {}
    config, classes = predictor.config, predictor.classes
    places = data_root(config), Path(config.cache_dir)
    if predictor.network.head_names and any(target.val_labels for target in config.targets.values()):
        for chosen in label_sets(config, []):
            reader = chosen.open(*places, classes, ranks)
            source = network_labels(predictor, reader, chosen.size, AGNOSTIC, classes)
            counts = count_labels(reader, source, label_protocol(PROTOCOLS[0], classes), ranks, study.every)
            scores[f"mIoU {chosen.name}"] = float(np.nanmean(class_iou(counts)))
        scores = {MEAN: fmean(scores.values())} | scores
    if predictor.network.depth is not None:
        sets = {name: depth_benchmark(config, None, split) for name, split in study.depth_splits.items()}
        for name, (chosen, protocol) in (sets or {each[0].name: each for each in own_depth_sets(config)}).items():
            reader = chosen.open(*places, classes, ranks)
            errors = score_depth(reader, network_depth(predictor, reader, chosen.size, False), protocol, ranks)
            scores[f"AbsRel {name}"] = errors["unscaled"]["abs_rel"]
            scores[f"AbsRel {name}, median-scaled"] = errors["median_scaled"]["abs_rel"]
    saved = {"on": [study.every, study.depth_splits], "scores": scores}
    runs.write_whole(run / "scores.json", json.dumps(saved, indent=1).encode())
