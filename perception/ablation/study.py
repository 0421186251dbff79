"""A study: a recipe, and the rows that vary it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import PositiveInt, with_config

from perception.config.load import data_root, stated_settings
from perception.config.run import Config
from perception.config.validation import STRICT, validated
from perception.data.survey import load_surveyed_config
from perception.ranks import launched
from perception.training.batch_sizes import fit_batches
from perception.training.build import launch_precision
from perception.training.terms import check_terms
from perception_datasets import InputError
from perception_datasets.io.documents import parse_yaml, read_document


@dataclass
class Row:
    without: list[str] = field(default_factory=list)
    """Losses that weigh 0 in every stage."""
    settings: dict[str, Any] = field(default_factory=dict)
    """By dotted key, over the study's."""
    seeds: PositiveInt = 1
    """Runs with the seeds 0, 1, ..."""


@with_config(STRICT)
@dataclass
class Study:
    config: str
    """A preset, or a file beside the study."""
    rows: dict[str, Row]
    settings: dict[str, Any] = field(default_factory=dict)
    """By dotted key."""
    depth_splits: dict[str, str] = field(default_factory=dict)
    """KITTI lists on which to score depth, by the name of their columns."""
    every: PositiveInt = 1
    """Score labels on every so many images."""

    def run(self, row: str, seed: int, overrides: Mapping[str, Any]) -> Config:
        chosen = self.rows[row]
        overrides = self.settings | chosen.settings | dict(overrides) | {"seed": seed}
        config, ranks = load_surveyed_config(self.config, overrides), launched()
        fit_batches(config, stated_settings(self.config, overrides), None, ranks)  # alike for all rows
        if unknown := set(chosen.without).difference(*(stage.weights for stage in config.stages.values())):
            raise InputError(f"The row {row!r} goes without {sorted(unknown)}, which no stage weighs.")
        for stage in config.stages.values():
            stage.weights = {loss: x for loss, x in stage.weights.items() if x and loss not in chosen.without}
        stages = {name: replace(stage) for name, stage in config.stages.items() if stage.steps}
        precision = config.precision or launch_precision(ranks)
        return check_terms(replace(config, stages=stages, data_root=str(data_root(config)), precision=precision))


def load_study(path: Path) -> Study:
    study = validated(Study, parse_yaml(read_document(path), path), str(path))
    beside = path.parent / study.config
    return replace(study, config=str(beside)) if beside.is_file() else study
