"""What is predicted for an image, and how the network's coarse maps become that."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from perception.errors import NOT_FINITE
from perception.geometry.warping import resize
from perception.inference.cameras import FoundCamera, Source
from perception.inference.labelling import best_class, probability
from perception.inference.plans import Maps
from perception_datasets import IGNORE, Camera, InputError, Size, resize_map, size_of

Skipped = Collection[Literal["labels", "confidence"]]
Rating = Callable[[], NDArray[np.float32] | None]
MEDIAN_PIXELS = 100_000
"""So many, evenly spread, are enough to find an image's median depth."""


@dataclass(frozen=True)
class Prediction:
    """Maps of the image's own size, (H, W). Those that the network has no decoder for are None.

    Masked pixels, and the rim of a fisheye that no pinhole view reaches, have label 255, confidence 0 and depth 0.
    """

    labels: NDArray[np.uint8] | None
    confidence: NDArray[np.float32] | None
    """The probability of the predicted class."""
    depth: NDArray[np.float32] | None
    """Metres along the optical axis. None unless the focal length is known."""
    lens: Camera | None = None
    """The camera of these maps."""
    camera_source: Source | None = None
    """Where that came from: the argument `fov` or `camera`, the photo's `exif`, or the `run`."""
    relative_depth: NDArray[np.float32] | None = None
    """In place of `depth` when no focal length is found: depth over its median, which is only good for pictures."""
    input_size: Size = (0, 0)
    """At which the network saw the image."""
    _rating: NDArray[np.float32] | Rating | None = field(default=None, repr=False, compare=False)

    @cached_property
    def depth_confidence(self) -> NDArray[np.float32] | None:
        """The estimated chance that `depth` is within 10%. Unless it was asked for, reading it runs the network."""
        return self._rating() if callable(self._rating) else self._rating

    def hide(self, hidden: NDArray[np.bool_]) -> None:
        """Blanks the maps that are computed so far where `hidden`, of any size, is true."""
        for values in (self.labels, self.confidence, self.depth, self.relative_depth, self._rating):
            if isinstance(values, np.ndarray):
                values[resize_map(hidden, size_of(values))] = IGNORE if values is self.labels else 0

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no network."""
        return vars(self) | ({"_rating": None} if callable(self._rating) else {})


@dataclass(frozen=True)
class Draft:
    """The network's maps at their decoders' sizes, and all else that a prediction is made from."""

    maps: Maps
    found: FoundCamera
    """Without a camera, `depth` has no scale."""
    classes: int
    """A further logit stands for what no class covers."""
    input_size: Size
    visible: list[NDArray[np.bool_]]
    """Masks of any size. A pixel is kept if it is true in all."""
    median: float | None = None
    """What depth without a scale is divided by, if not by its own."""

    def __post_init__(self) -> None:
        if not all(np.isfinite(values.numpy()).all() for values in self.maps.values()):
            raise InputError(NOT_FINITE)

    def enlarged(self, size: Size, skip: Skipped = (), rate_later: Rating | None = None) -> Prediction:
        """`rate_later` gives the depth's confidence if the maps lack it."""
        maps, camera = self.maps, self.found.camera
        labels = confidence = depth = relative_depth = rating = None
        if "logits" in maps and "labels" not in skip:
            labels = best_class(maps["logits"], size)
            if maps["logits"].shape[1] > self.classes:
                labels[labels == self.classes] = IGNORE
            if "confidence" not in skip:
                confidence = probability(maps["logits"], size)
        if "depth" in maps:  # inverse depth is what is linear across a plane
            depth = resize(1 / maps["depth"], size[::-1])[0, 0].reciprocal_().numpy()
        if depth is not None and camera is None:
            step = max(math.isqrt(depth.size // MEDIAN_PIXELS), 1)
            relative_depth = depth / (self.median or np.median(depth[::step, ::step]))
            depth = None
        if depth is not None and "depth_confidence" in maps:
            rating = resize(maps["depth_confidence"], size[::-1])[0, 0].clamp(0, 1).numpy()
        lens = camera and camera.resized(size)
        rated = rate_later if rating is None and depth is not None else rating
        result = Prediction(labels, confidence, depth, lens, self.found.source, relative_depth, self.input_size, rated)
        for visible in self.visible:
            if not visible.all():
                result.hide(~visible)
        return result
