"""A run's own validation sets, and their scores under the names that they have in its log."""

from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from perception.config.run import Config
from perception.data.seen import Seen
from perception.evaluation.depth import DepthScores
from perception.evaluation.overlap import find_overlap
from perception.evaluation.segmentation import LabelProtocol, LabelScores, label_protocol
from perception.evaluation.sets import ScoringSet, label_sets, own_depth_sets
from perception_datasets import Field, InputError, Reader, class_set

PREFIX = "val_"
"""Begins the tag of every score."""
Scores = dict[str, float]
"""By tag, such as `val_miou/kitti`."""


class ValidationSet(NamedTuple):
    chosen: ScoringSet
    reader: Reader
    frames: list[int]
    """Those that the run did not train on."""


def validation_sets(config: Config) -> list[ScoringSet]:
    """Every `val_labels` and `val_depth` that the network has a decoder for."""
    names = [name for name, domain in config.domains.items() if domain.val_labels and config.model.head != "none"]
    labels = label_sets(config, label_protocol(class_set(config.classes)), names) if names else []
    return labels + (own_depth_sets(config) if config.model.depth else [])


def role(chosen: ScoringSet) -> str:
    return f"{chosen.name}.{'val_labels' if isinstance(chosen.protocol, LabelProtocol) else 'val_depth'}"


def truth_fields(chosen: ScoringSet) -> tuple[Field, ...]:
    return ("labels",) if isinstance(chosen.protocol, LabelProtocol) else ("camera", "depth")


def truth_files(chosen: ScoringSet, reader: Reader) -> list[Path]:
    """Those of the images too."""
    fields = truth_fields(chosen)
    return list(dict.fromkeys(path for index in range(len(reader)) for path in reader.files(index, fields)))


def checked_reader(chosen: ScoringSet, config: Config) -> Reader:
    """All of its files exist, and its first frame decodes."""
    try:
        reader, fields = chosen.open(config), truth_fields(chosen)
        for field in fields:
            reader.require(field)
        if missing := [path for path in truth_files(chosen, reader) if not path.is_file()]:
            raise InputError(f"It lacks {len(missing)} file(s), the first at {missing[0]}.")
        reader.original(0, fields)
    except InputError as error:
        raise type(error)(f"{role(chosen)} cannot be scored. {error}") from None
    return reader


def open_validation_set(chosen: ScoringSet, config: Config, seen: Seen) -> ValidationSet:
    reader = checked_reader(chosen, config)
    return ValidationSet(chosen, reader, find_overlap(chosen, reader, config, seen).frames)


def tagged_scores(domain: str, scores: LabelScores | DepthScores) -> Scores:
    if isinstance(scores, LabelScores):
        values = {"miou": scores.miou, "label_images": scores.images}
        values |= {f"iou_{name}": iou for name, iou in scores.iou.items() if iou is not None}
    else:
        values = scores.unscaled | {f"scaled_{name}": error for name, error in scores.median_scaled.items()}
        values |= {"scale_ratio": scores.scale_ratio["median"], "depth_images": scores.images}
    return {f"{PREFIX}{name}/{domain}": value for name, value in values.items()}


def is_scored(chosen: ScoringSet, scores: Scores) -> bool:
    return f"{PREFIX}{'miou' if isinstance(chosen.protocol, LabelProtocol) else 'abs_rel'}/{chosen.name}" in scores


def with_mean(scores: Mapping[str, float], config: Config) -> Scores:
    """Adds the targets' mean mIoU, unless one that has `val_labels` was not scored."""
    tags = [f"{PREFIX}miou/{name}" for name, target in config.targets.items() if target.val_labels]
    if not tags or not all(tag in scores for tag in tags):
        return dict(scores)
    return {f"{PREFIX}mean_miou/targets": fmean(scores[tag] for tag in tags), **scores}
