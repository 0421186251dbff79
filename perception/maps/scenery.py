"""What the network says of a keyframe: its labels, a guess of its depth, and which of its pixels are static."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation

from perception.inference.predictor import Predictor
from perception.inference.regrouping import class_groups
from perception.reconstruction.stretch import PEOPLE, VEHICLES
from perception_datasets import IGNORE, Camera, ClassSet, InputError, class_set, resize_image
from perception_datasets.camera.remapping import filled, undistort
from perception_datasets.mapping.keyframes import at_area

AREA = 150_000
"""Pixels at which frames are followed and triangulated, at most."""
MARGIN = 2
"""Pixels around what may move that are left out with it, since no outline is exact."""


class Scenery(NamedTuple):
    """Maps (H, W) of an undistorted frame."""

    labels: NDArray[np.uint8]
    depth: NDArray[np.float32]
    """Metres, and 0 where the frame is masked or empty."""
    static: NDArray[np.bool_]
    road: NDArray[np.bool_]

    @classmethod
    def of(cls, labels: NDArray[np.uint8], depth: NDArray[np.float32], classes: ClassSet) -> "Scenery":
        unfixed = binary_dilation(_shows(labels, classes, "sky", *PEOPLE, *VEHICLES), iterations=MARGIN)
        return cls(labels, depth, ~unfixed & (depth > 0), _shows(labels, classes, "road"))


def _shows(labels: NDArray[np.uint8], classes: ClassSet, *names: str) -> NDArray[np.bool_]:
    """The pixels whose class holds one of `names`, of the 19, or is a part of one that does."""
    contents = map(classes.wholes.get, classes.names, classes.contents)
    return np.isin(labels, [index for index, content in enumerate(contents) if content and content & set(names)])


class Observer:
    """Turns the frames of one `lens` into images and scenery of a small pinhole `camera`."""

    def __init__(self, predictor: Predictor, lens: Camera, head: str, mask: str | bool = True) -> None:
        if not (predictor.network.depth and predictor.network.head_names):
            lack = "segmentation head" if predictor.network.depth else "depth decoder"
            raise InputError(f"A map needs labels and depth, and this run has no {lack}.")
        self.lens, self.head, self.mask, self.classes = lens, head, mask, predictor.classes
        self._small = at_area(lens, AREA)
        self.camera = self._small.undistorted()
        # The user's classes need not tell a car from the road, so the heads' own are predicted, and then renamed.
        config = predictor.config
        self._predictor = predictor.in_classes(config.model.predicted_classes(class_set(config.classes)))
        self._renamed = np.full(256, IGNORE, np.uint8)
        for label, group in enumerate(class_groups(config, predictor.classes)[: len(predictor.classes)]):
            self._renamed[group] = label

    def image(self, frame: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return undistort(self._small, resize_image(frame, self.camera.size))

    def scenery(self, frame: NDArray[np.uint8]) -> Scenery:
        size = self.camera.size
        found = self._predictor(frame, self.lens, head=self.head, output=size, mask=self.mask, skip={"confidence"})
        assert found.labels is not None and found.depth is not None
        labels, depth = (undistort(self._small, values, nearest=True) for values in (found.labels, found.depth))
        scenery = Scenery.of(labels, depth * filled(self._small), self._predictor.classes)
        return scenery._replace(labels=self._renamed[labels])
