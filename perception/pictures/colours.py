"""Maps as RGB pictures, (H, W, 3) uint8."""

import numpy as np
from matplotlib import colormaps
from numpy.typing import NDArray

from perception_datasets.classes import ClassSet

DEPTH_RANGE = (2.0, 80.0)
"""Metres at the two ends of the colour scale. It is fixed, so that a wrong scale shows."""


def colour_labels(labels: NDArray, classes: ClassSet) -> NDArray[np.uint8]:
    """Ignored pixels are black."""
    palette = np.zeros((256, 3), np.uint8)
    palette[: len(classes)] = classes.colours
    return palette[labels]


def colour_depth(depth: NDArray) -> NDArray[np.uint8]:
    """Near is bright, on a log scale. Unknown depth (0) is black."""
    near, far = DEPTH_RANGE
    closeness = np.log(far / depth.clip(near, far)) / np.log(far / near)
    return colour_unit(closeness) * (depth > 0)[..., None]


def colour_unit(values: NDArray) -> NDArray[np.uint8]:
    """From dark at 0 to bright at 1."""
    return colormaps["magma"](values.astype(np.float32), bytes=True)[..., :3]


def overlay(image: NDArray[np.uint8], colours: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Half of each."""
    return (image >> 1) + (colours >> 1)
