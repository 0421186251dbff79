"""Scores on the validation sets that the config names, by the evaluation commands' protocols."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from perception.config.run import Config
from perception.data.seen import Seen
from perception.evaluation.overlap import Overlap, find_overlap
from perception.evaluation.predictions import network_predictions
from perception.evaluation.segmentation import label_protocol
from perception.evaluation.sets import ScoringSet, label_sets, own_depth_sets
from perception.report.networks import Networks, score_side_by_side
from perception_datasets import ClassSet, InputError, Reader, class_set


@dataclass
class ScoredSet:
    chosen: ScoringSet
    images: int
    """How many were scored, the same ones for each network."""
    total: int
    scores: dict[str, Any]
    """By network, its `LabelScores` or `DepthScores`."""
    overlap: Overlap


@dataclass
class ScoredSets:
    labels: list[ScoredSet] = field(default_factory=list)
    depth: list[ScoredSet] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def label_tables(self) -> dict[ClassSet, list[ScoredSet]]:
        """`labels`, by the classes that they are scored in."""
        tables: dict[ClassSet, list[ScoredSet]] = {}
        for each in self.labels:
            tables.setdefault(each.chosen.protocol.classes, []).append(each)
        return tables


def score_run(config: Config, seen: Seen, networks: Networks, seconds: float) -> ScoredSets:
    """Spends about `seconds` at most on each set."""
    scored = ScoredSets()

    def score(chosen: ScoringSet) -> ScoredSet:
        reader = chosen.open(config)
        return _score(chosen, reader, find_overlap(chosen, reader, config, seen), networks, seconds)

    for name in (name for name, domain in config.domains.items() if domain.val_labels):
        try:
            scored.labels += map(score, label_sets(config, label_protocol(class_set(config.classes)), [name]))
        except InputError as error:
            scored.failures.append(f"The labels of {name} are not scored. {error}")
    for chosen in own_depth_sets(config):
        try:
            scored.depth.append(score(chosen))
        except InputError as error:
            scored.failures.append(f"The depth of {chosen.name} is not scored. {error}")
    return scored


def _score(chosen: ScoringSet, reader: Reader, overlap: Overlap, networks: Networks, seconds: float) -> ScoredSet:
    # Shuffled, so that the frames for which there is time stand for the whole set.
    frames = np.random.default_rng(0).permutation(overlap.frames).tolist()
    predictions = {when: network_predictions(network, chosen, reader) for when, network in networks.items()}
    scores = score_side_by_side(reader, predictions, chosen.protocol, frames, seconds)
    return ScoredSet(chosen, scores["after"].images, len(overlap.frames), scores, overlap)
