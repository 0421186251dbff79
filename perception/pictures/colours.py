"""Maps as RGB pictures, (H, W, 3) uint8."""

import numpy as np
from matplotlib import colormaps
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter

from perception_datasets import ClassSet

DEPTH_RANGE = (2.0, 80.0)
"""Metres at the two ends of the colour scale. It is fixed, so that a wrong scale shows."""
NO_DEPTH = (128, 128, 128)
"""Grey, since the far end of the depth scale is black."""

Legend = dict[str, tuple[int, ...]]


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


def colour_true_depth(depth: NDArray) -> NDArray[np.uint8]:
    """With single LiDAR points made large enough to see, and grey where depth is unknown."""
    depth = np.where(depth > 0, depth, maximum_filter(depth, 5))
    return np.where(depth[..., None] > 0, colour_depth(depth), np.array(NO_DEPTH, np.uint8))


def colour_unit(values: NDArray) -> NDArray[np.uint8]:
    """From dark at 0 to bright at 1."""
    return colormaps["magma"](values.astype(np.float32), bytes=True)[..., :3]


def overlay(image: NDArray[np.uint8], colours: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Half of each."""
    return (image >> 1) + (colours >> 1)


def depth_legend() -> Legend:
    metres = np.array([2, 5, 10, 20, 40, 80])
    scale = {f"{m} m": tuple(colour) for m, colour in zip(metres, colour_depth(metres).tolist(), strict=True)}
    return scale | {"no depth": NO_DEPTH}


def label_legend(classes: ClassSet) -> Legend:
    return dict(zip((*classes.names, "ignored"), (*classes.colours, (0, 0, 0)), strict=True))
