"""Intersection over union, and the protocols that say at which size and in which classes it is taken."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perception_datasets import IGNORE, ClassSet, InputError, Reader, Size, class_set, resize_map

LABEL_PROTOCOLS = ("full-resolution", "mtda")
"""The first is the default."""


class LabelScores(NamedTuple):
    miou: float
    iou: dict[str, float | None]
    """Percent, by class; None for one that is in neither the truth nor the predictions."""
    images: int
    void_share: float
    """Of the scored pixels, those that were predicted as no scored class."""


@dataclass(frozen=True)
class LabelProtocol:
    name: str
    classes: ClassSet
    size: Size | None = None
    """What labels are stretched to before scoring; None keeps their own size."""
    is_coarser: bool = False
    """Whether `classes` are those of the labels, which cannot tell apart all that were asked for."""

    def truth(self, reader: Reader, index: int) -> NDArray[np.uint8]:
        if "labels" not in reader.offers:
            raise InputError(
                f"Frames such as {reader.keys[0]} have no public labels to score against. "
                "perception-eval-seg --write DIR saves predictions for a test server."
            )
        labels = reader.labels(index)
        return resize_map(labels, self.size) if self.size else labels

    def compare(self, truth: NDArray, predicted: NDArray, frame: str) -> NDArray[np.int64]:
        return confusion(truth, predicted, len(self.classes))

    def summarise(self, frames: Mapping[str, NDArray[np.int64]]) -> LabelScores:
        counts = np.sum(list(frames.values()), axis=0)
        if not counts.any():
            raise InputError(f"No pixel of {next(iter(frames))} or the other frames has a label to score against.")
        iou = class_iou(counts)
        by_name = {name: None if np.isnan(x) else x for name, x in zip(self.classes.names, iou.tolist(), strict=True)}
        return LabelScores(float(np.nanmean(iou)), by_name, len(frames), counts[:, -1].sum() / counts.sum())


def label_protocol(classes: ClassSet, name: str = LABEL_PROTOCOLS[0]) -> LabelProtocol:
    """`mtda` scores as the releases of MTAF and CoaST do: reduced in size, and with their 7-class tables."""
    if name != "mtda":
        return LabelProtocol(name, classes)
    if classes.names == class_set("7").names:
        return LabelProtocol(name, class_set("7-mtda"), (640, 320))
    if classes.name == "19":
        return LabelProtocol(name, classes, (1024, 512))
    raise InputError(f"The mtda protocol is defined for 7 and 19 classes, not for the set {classes.name!r}.")


def conversion(trained: ClassSet, scored: ClassSet) -> NDArray[np.uint8]:
    """The scored class of each predicted label, 255 included, (256,); `IGNORE` for one that is not scored."""
    if trained.names == scored.names:
        return np.arange(256, dtype=np.uint8)
    try:
        groups = trained.groups(scored)
    except InputError:
        raise InputError(
            f"A run trained on the class set {trained.name!r} cannot tell apart all the classes of "
            f"{scored.name!r}. Leave out --classes, or train with `classes: {scored.name}`."
        ) from None
    table = np.full(256, IGNORE, np.uint8)
    for index, group in enumerate(groups):
        table[group] = index
    return table


def confusion(truth: NDArray[np.uint8], predicted: NDArray[np.uint8], classes: int) -> NDArray[np.int64]:
    """Pixel counts (K, K + 1), by true then predicted class. The last column counts predictions of void."""
    scored = truth != IGNORE
    cells = truth[scored].astype(np.int64) * (classes + 1) + np.minimum(predicted[scored], classes)
    return np.bincount(cells, minlength=classes * (classes + 1)).reshape(classes, classes + 1)


def class_iou(counts: NDArray[np.int64]) -> NDArray[np.float64]:
    """Percent, (K,); NaN for a class that is in neither the truth nor the predictions."""
    hits = counts.diagonal()
    union = counts.sum(1) + counts[:, :-1].sum(0) - hits
    return np.divide(100 * hits, union, out=np.full(len(hits), np.nan), where=union > 0)
