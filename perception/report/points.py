"""A depth error that needs no labels: against the triangulated points of frames that did not train."""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from numpy.typing import NDArray

from perception.config.run import Config
from perception.evaluation.depth import FOLDER, MIN_DEPTH
from perception.inference.predictor import Predictor
from perception.reconstruction.held_out import HeldOut, held_out_frames
from perception.report.networks import Networks, score_side_by_side
from perception.runs import find_run
from perception_datasets import Size

HARM = 1.03
"""An error that has grown by more than this factor shows harm."""


@dataclass
class PointScores:
    target: str
    held_out: HeldOut
    frames: int
    abs_rel: dict[str, float]
    """Unscaled, by network; empty if no frame has points."""
    may_have_trained: bool
    """Whether the run that this one continues may have trained on these frames."""

    @property
    def shows_harm(self) -> bool:
        is_fair = "before" in self.abs_rel and not self.may_have_trained
        return is_fair and self.abs_rel["after"] > HARM * self.abs_rel["before"]


def score_points(run: Path, config: Config, networks: Networks) -> list[PointScores]:
    found, earlier = [], held_out_frames(find_run(config.init_from)) if config.init_from else {}
    for target, reader in held_out_frames(run).items():
        frames = [index for index in range(len(reader)) if FOLDER.scored(reader.depth(index)).any()]
        predictions = {when: partial(_depth, network, reader) for when, network in networks.items()}
        scores = score_side_by_side(reader, predictions, FOLDER, frames, math.inf) if frames else {}
        abs_rel = {when: each.unscaled["abs_rel"] for when, each in scores.items()}
        may_have_trained = target in earlier and not set(reader.keys) <= set(earlier[target].keys)
        found.append(PointScores(target, reader, len(frames), abs_rel, may_have_trained))
    return found


def _depth(network: Predictor, reader: HeldOut, index: int, output: Size) -> NDArray:
    image, camera = reader.image(index), reader.camera(index)
    depth = network(image, camera, reader.size, output=output, mask=False, skip=["labels"]).depth
    assert depth is not None
    return depth.clip(MIN_DEPTH)
