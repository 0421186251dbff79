"""From a frame's draft to the content of its files. It touches no file, so any thread may do it."""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from statistics import geometric_mean
from typing import BinaryIO, NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from perception.inference.formats import compact_depth, encoded, kitti_depth, png, video_frame, write_cloud
from perception.inference.inputs import Input
from perception.inference.pipeline import Item
from perception.inference.prediction import Draft, Prediction, Skipped
from perception.inference.steadying import Steadier
from perception.pictures.colours import DEPTH_RANGE, colour_depth, colour_labels, overlay
from perception.pictures.panels import draw_panels
from perception_datasets import ClassSet, resize_map, size_of, size_text

Content = bytes | Callable[[BinaryIO], None]
"""A file, or what writes one that is too large to hold."""
PICTURES = frozenset({"overlay", "heatmap", "panels"})


class Drafted(NamedTuple):
    source: Input
    time: float
    image: NDArray[np.uint8]
    draft: Draft
    steady: Draft | None = None
    """For the videos to watch, in place of `draft`."""


def steadied(items: Iterable[Item[Drafted]]) -> Generator[Item[Drafted], None, None]:
    """With `steady` for the frames of videos that are to be watched."""

    def steady(steadier: Steadier, frame: Drafted) -> Drafted:
        if not (frame.source.video and frame.source.kinds & PICTURES):
            return frame
        return frame._replace(steady=steadier(frame.image, frame.time, frame.draft))

    for _, frames in groupby(items, lambda item: item.key):
        work = partial(steady, Steadier())
        yield from (item.mapped(work) for item in frames)


@dataclass
class Rendered:
    time: float
    has_metres: bool
    lacks_camera: bool
    """Whether its depth is only relative."""
    files: dict[str, Content] = field(default_factory=dict)
    """By kind, those of this frame alone."""
    frames: dict[str, av.VideoFrame] = field(default_factory=dict)
    """By kind, its part of each video."""
    rows: dict[str, NDArray] = field(default_factory=dict)
    """Its part of `maps`."""
    group: str = ""
    """Tells rows of another shape apart."""


@dataclass(frozen=True)
class Renderer:
    """Renders those of an input's kinds that the draft has the maps for."""

    classes: ClassSet

    def render(self, frame: Drafted) -> Rendered:
        source, time, image, draft, steady = frame
        skip: Skipped = () if "confidence" in source.kinds else {"confidence"}
        shown = steady and steady.enlarged(size_of(image), {"confidence"})
        prediction = shown if shown and source.kinds <= PICTURES else draft.enlarged(size_of(image), skip)
        rendered = Rendered(time, prediction.depth is not None, prediction.relative_depth is not None)
        rendered.files.update(self._files(source.kinds, image, prediction))
        for kind, picture in self._pictures(source, image, shown or prediction):
            if source.video:
                rendered.frames[kind] = video_frame(picture, size_of(picture) if kind == "panels" else source.size)
            else:
                rendered.files[kind] = encoded(picture, "JPEG", quality=90)
        if "maps" in source.kinds:
            rendered.rows = _compact_rows(prediction, time)
            rendered.group = size_text(prediction.input_size) + "_no_depth" * (prediction.depth is None)
        return rendered

    def _files(
        self, kinds: frozenset[str], image: NDArray[np.uint8], prediction: Prediction
    ) -> Iterator[tuple[str, Content]]:
        labels, depth, lens = prediction.labels, prediction.depth, prediction.lens
        for kind in ("depth", "confidence", "depth_confidence"):
            if kind in kinds and (values := getattr(prediction, kind)) is not None:
                yield kind, encoded(values, "NPY")
        if "labels" in kinds and labels is not None:
            yield "labels", png(labels)
        if "kitti" in kinds and depth is not None:
            yield "kitti", png(kitti_depth(depth))
        if "ply" in kinds and depth is not None and lens:
            if labels is not None:  # the sky is at no distance, and would be a wall behind the street
                depth = depth * ~np.isin(labels, [k for k, n in enumerate(self.classes.names) if n.lower() == "sky"])
            yield "ply", partial(write_cloud, image=image, depth=depth, labels=labels, camera=lens)

    def _pictures(
        self, source: Input, image: NDArray[np.uint8], prediction: Prediction
    ) -> Iterator[tuple[str, NDArray[np.uint8]]]:
        labels, depth, kinds = prediction.labels, prediction.depth, source.kinds
        if prediction.relative_depth is not None:  # its median goes to the middle of the colours
            depth = prediction.relative_depth * geometric_mean(DEPTH_RANGE)
        if "overlay" in kinds and labels is not None:
            yield "overlay", overlay(image, colour_labels(labels, self.classes))
        elif "overlay" in kinds and depth is not None:
            yield "overlay", overlay(image, colour_depth(depth))
        if "heatmap" in kinds and depth is not None:
            yield "heatmap", colour_depth(depth)
        if "panels" in kinds:
            yield "panels", draw_panels(image, labels, depth, self.classes, prediction.depth is not None, source.size)


def _compact_rows(prediction: Prediction, time: float) -> dict[str, NDArray]:
    """At the size at which the network saw the frame, which holds nearly all that it knows."""
    rows = {"time": np.array(time)}
    if prediction.labels is not None:
        rows["labels"] = resize_map(prediction.labels, prediction.input_size)
    if prediction.depth is not None:
        rows["depth"] = compact_depth(resize_map(prediction.depth, prediction.input_size))
    return rows
