"""Scores on the validation sets that the config names, by the evaluation commands' protocols."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from perception.config.load import data_root
from perception.config.run import AGNOSTIC, Config
from perception.evaluation.depth import DepthProtocol, ImageErrors, image_errors, summary
from perception.evaluation.predictions import network_depth, network_labels
from perception.evaluation.segmentation import class_iou, confusion
from perception.evaluation.sets import ScoringSet, label_sets, own_depth_sets, require
from perception.inference.predictor import Predictor
from perception.ranks import Ranks
from perception_datasets.classes import class_set
from perception_datasets.errors import InputError
from perception_datasets.reader import Reader

T = TypeVar("T")
Networks = Mapping[str, Predictor]
"""`after`, preceded by `before` if the run kept that."""


@dataclass
class Scored:
    name: str
    dataset: str
    images: int
    """How many were scored, the same ones for each network."""
    total: int
    values: dict[str, dict[str, float]]
    """By network, then by class or metric."""
    protocol: str = ""


@dataclass
class Scores:
    labels: list[Scored] = field(default_factory=list)
    """IoU in percent; NaN for a class that is neither present nor predicted."""
    depth: list[Scored] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def score_run(config: Config, networks: Networks, seconds: float) -> Scores:
    """Spends about `seconds` at most on each set."""
    scores = Scores()
    names = [name for name, domain in (config.targets | config.sources).items() if domain.val_labels]
    for chosen in label_sets(config, names) if names else ():
        try:
            scores.labels.append(_score_labels(chosen, _open(chosen, config), networks, seconds))
        except InputError as error:
            scores.failures.append(f"The labels of {chosen.name} are not scored. {error}")
    for chosen, protocol in own_depth_sets(config):
        try:
            scores.depth.append(_score_depth(chosen, _open(chosen, config), protocol, networks, seconds))
        except InputError as error:
            scores.failures.append(f"The depth of {chosen.name} is not scored. {error}")
    return scores


def _score_labels(chosen: ScoringSet, reader: Reader, networks: Networks, seconds: float) -> Scored:
    require(reader, "labels")
    classes = networks["after"].classes
    sources = [network_labels(network, reader, chosen.size, AGNOSTIC, classes) for network in networks.values()]

    def count(index: int) -> list[NDArray[np.int64]]:
        truth = reader.labels(index)
        return [confusion(truth, source(index, (truth.shape[1], truth.shape[0])), len(classes)) for source in sources]

    frames = _within(seconds, count, reader)
    if not (totals := np.sum(frames, axis=0)).any():
        raise InputError(f"No pixel of {reader.keys[0]} or the other frames has a label to score against.")
    values = {
        when: dict(zip(classes.names, class_iou(counts).tolist(), strict=True))
        for when, counts in zip(networks, totals, strict=True)
    }
    return Scored(chosen.name, _title(chosen), len(frames), len(reader), values)


def _score_depth(
    chosen: ScoringSet, reader: Reader, protocol: DepthProtocol, networks: Networks, seconds: float
) -> Scored:
    require(reader, "depth")
    sources = [network_depth(network, reader, chosen.size, flip=False) for network in networks.values()]

    def score(index: int) -> list[ImageErrors]:
        truth = reader.depth(index)
        size = truth.shape[1], truth.shape[0]
        return [image_errors(truth, source(index, size), protocol, reader.keys[index]) for source in sources]

    frames, values = _within(seconds, score, reader), {}
    for when, images in zip(networks, zip(*frames, strict=True), strict=True):
        scores = summary(images)
        scaled = {"scaled_abs_rel": scores["median_scaled"]["abs_rel"], "ratio": scores["scale_ratio"]["median"]}
        values[when] = scores["unscaled"] | scaled
    return Scored(chosen.name, _title(chosen), len(frames), len(reader), values, protocol.name)


def _within(seconds: float, work: Callable[[int], T], reader: Reader) -> list[T]:
    """As many frames as time allows, and at least one. They are shuffled, so that a part stands for the whole."""
    results, deadline = [], time.monotonic() + seconds
    for index in np.random.default_rng(0).permutation(len(reader)).tolist():
        results.append(work(index))
        if time.monotonic() >= deadline:
            break
    return results


def _open(chosen: ScoringSet, config: Config) -> Reader:
    return chosen.open(data_root(config), Path(config.cache_dir), class_set(config.classes), Ranks())


def _title(chosen: ScoringSet) -> str:
    return " ".join(filter(None, [chosen.spec.name, chosen.spec.split]))
