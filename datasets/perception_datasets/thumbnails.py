"""Tiny grey pictures, by which an image is known again at another size or in another format."""

import cv2
import numpy as np
from numpy.typing import NDArray

SIZE = (32, 16)
ALIKE = 0.95
"""The least correlation of two thumbnails' detail for them to show one frame."""
FLAT = 1.0
"""Grey levels. A thumbnail with less detail than this could be of any frame."""


def thumbnail(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.asarray(cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), SIZE, interpolation=cv2.INTER_AREA), np.uint8)


def are_among(thumbnails: NDArray[np.uint8], others: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """For each of `thumbnails` (N, h, w), whether one of `others` shows the same frame."""
    ours, found = _detail(thumbnails), np.zeros(len(thumbnails), bool)
    for start in range(0, len(others), 4096):
        found |= (ours @ _detail(others[start : start + 4096]).T > ALIKE).any(1)
    return found


def _detail(thumbnails: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Unit vectors of second differences. All streets are alike in their broad shapes: sky above, road below."""
    detail = np.diff(np.diff(thumbnails.astype(np.float32), axis=1), axis=2)
    detail = detail.reshape(len(detail), detail.shape[1] * detail.shape[2])
    lengths = np.linalg.norm(detail, axis=1, keepdims=True)
    lengths[lengths < FLAT * np.sqrt(detail.shape[1])] = np.inf
    return detail / lengths
