"""Maps as RGB pictures, (H, W, 3) uint8."""

import math

import cv2
import numpy as np
from matplotlib import colormaps
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter

from perception_datasets import ClassSet

DEPTH_RANGE = (2.0, 80.0)
"""Metres at the two ends of the colour scale. It is fixed, so that a wrong scale shows."""
NO_DEPTH = (128, 128, 128)
"""Grey, since the far end of the depth scale is black."""
_MAGMA = colormaps["magma"](np.arange(256), bytes=True)[:, :3].copy()

Legend = dict[str, tuple[int, ...]]


def colour_labels(labels: NDArray, classes: ClassSet) -> NDArray[np.uint8]:
    """Ignored pixels are black."""
    palette = np.zeros((256, 3), np.uint8)
    palette[: len(classes)] = classes.colours
    return _paint(labels.astype(np.uint8, copy=False), palette)


def colour_depth(depth: NDArray) -> NDArray[np.uint8]:
    """Near is bright, on a log scale. Unknown depth (0) is black."""
    near, far = DEPTH_RANGE
    colours = colour_unit(np.log(far / depth.clip(near, far)) / math.log(far / near))
    if not (known := depth > 0).all():
        colours[~known] = 0
    return colours


def colour_true_depth(depth: NDArray) -> NDArray[np.uint8]:
    """With single LiDAR points made large enough to see, and grey where depth is unknown."""
    depth = np.where(depth > 0, depth, maximum_filter(depth, 5))
    return np.where(depth[..., None] > 0, colour_depth(depth), np.array(NO_DEPTH, np.uint8))


def colour_unit(values: NDArray) -> NDArray[np.uint8]:
    """From dark at 0 to bright at 1."""
    levels = np.multiply(values, 256, dtype=np.float32)
    with np.errstate(invalid="ignore"):  # a diverged network's NaN may have any colour
        return _paint(levels.clip(0, 255, out=levels).astype(np.uint8), _MAGMA)


def _paint(indices: NDArray[np.uint8], palette: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """`palette[indices]`, five times as fast."""
    colours = cv2.applyColorMap(indices.reshape(-1, indices.shape[-1]), palette[:, None])
    return np.asarray(colours, np.uint8).reshape(*indices.shape, 3)


def overlay(image: NDArray[np.uint8], colours: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Half of each."""
    return (image >> 1) + (colours >> 1)


def depth_legend() -> Legend:
    metres = np.array([2, 5, 10, 20, 40, 80])
    scale = {f"{m} m": tuple(colour) for m, colour in zip(metres, colour_depth(metres).tolist(), strict=True)}
    return scale | {"no depth": NO_DEPTH}


def label_legend(classes: ClassSet) -> Legend:
    return dict(zip((*classes.names, "ignored"), (*classes.colours, (0, 0, 0)), strict=True))
