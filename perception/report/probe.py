"""What the networks make of a few of each target's own training frames. No label is needed, or opened."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from perception.data.entries import DatasetEntry
from perception.data.packs import open_entry
from perception.inference.predictor import Prediction
from perception.report.networks import Networks
from perception_datasets import evenly_spaced

FRAMES = 8
"""Per stream."""


@dataclass(frozen=True)
class Frame:
    key: str
    image: NDArray[np.uint8]
    visible: NDArray[np.bool_]
    """False on what is masked, such as a bonnet."""
    predictions: dict[str, Prediction]
    """By network."""


@dataclass(frozen=True)
class Probe:
    stream: str
    frames: list[Frame]
    notes: Sequence[str] = ()

    def pixels(self, when: str, kind: str) -> NDArray | None:
        """The `labels`, `confidence` or `depth` of all visible pixels; None without that network or that output."""
        first = self.frames[0].predictions.get(when)
        if first is None or getattr(first, kind) is None:
            return None
        return np.concatenate([getattr(frame.predictions[when], kind)[frame.visible] for frame in self.frames])

    def shares(self, classes: int) -> dict[str, NDArray[np.float64]]:
        """By network, each class's share of the pixels, (K,)."""
        labels = {when: self.pixels(when, "labels") for when in self.frames[0].predictions}
        return {when: np.bincount(x, minlength=classes) / len(x) for when, x in labels.items() if x is not None}

    def least_confident(self) -> int | None:
        maps = [(frame.predictions["after"].confidence, frame.visible) for frame in self.frames]
        means = [confidence[visible].mean() for confidence, visible in maps if confidence is not None]
        return int(np.argmin(means)) if means else None


def probe(entry: DatasetEntry, networks: Networks) -> Probe:
    reader, size, frames = open_entry(entry), entry.settings.size, []
    for index in evenly_spaced(len(reader), FRAMES):
        sample = reader.sample(index, reader.offers & {"camera", "visible"}, size)
        visible = np.ones(size[::-1], bool) if sample.visible is None else sample.visible
        predictions = {
            when: network(sample.image, sample.camera, size, network.trained_head(entry.domain), mask=False)
            for when, network in networks.items()
        }
        frames.append(Frame(reader.keys[index], sample.image, visible, predictions))
    notes = [*reader.notes, *reader.warnings]
    return Probe(f"{entry.domain}.video" if entry.role == "video" else entry.domain, frames, notes)
