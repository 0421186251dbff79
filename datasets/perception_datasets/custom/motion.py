"""Choosing frames by how far the camera has moved, so that neither frame rate nor speed sets the baseline.

Motion is parallax: the angle by which the median corner moves once the camera's rotation is taken out.
It is what SfM learns from. Shake, panning and a car that crosses a still scene give next to none.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from perception_datasets import Sample

STEP = 0.007
"""Radians of parallax wanted between a frame and each neighbour: about half a metre in a town street."""
LEAST = STEP / 5
"""A frame with less parallax than this since the last one kept is dropped."""
TURN = 0.1
"""The share of a rotation that counts towards `STEP`, which keeps neighbours overlapping in a bend."""
LONGEST = 1.5
"""Seconds from a frame to a neighbour at most. Over longer times the scene itself changes."""
CORNERS, FEWEST = 200, 12


@dataclass(frozen=True)
class KeptFrame:
    time: float
    """Seconds since the clip's start."""
    motion: float
    """Radians since the frame kept before; infinite if nothing could be followed from there, as after a cut."""


class Odometer:
    """Sees every frame of one clip in turn, and compares it with the last that it kept."""

    def __init__(self, least: float = LEAST) -> None:
        self.least = least
        self.kept: list[KeptFrame] = []
        self.parallax = 0.0
        """Radians, summed over the frames that were kept and could be followed."""
        self.rays: NDArray | None = None
        """To the corners followed into the last frame, before and after, at depth 1: (2, N, 3)."""
        self._anchor: tuple[NDArray, NDArray] | None = None

    def keeps(self, frame: Sample, time: float, follows_gap: bool = False) -> bool:
        grey, self.rays = cv2.cvtColor(frame.image, cv2.COLOR_RGB2GRAY), None
        if follows_gap:
            self._anchor = None
        if self._anchor and np.array_equal(grey, self._anchor[0]):
            return False
        parallax, turn = self._since_anchor(grey, frame)
        if parallax < self.least:
            return False
        self.kept.append(KeptFrame(time, parallax + TURN * turn))
        self.parallax += parallax if np.isfinite(parallax) else 0
        allowed = None if frame.visible is None else cv2.erode(frame.visible.astype(np.uint8), np.ones((11, 11)))
        # Spread out, so that one finely textured vehicle cannot outvote the scene.
        corners = cv2.goodFeaturesToTrack(grey, CORNERS, 0.01, np.sqrt(grey.size / CORNERS) / 2, mask=allowed)
        self._anchor = grey, np.empty((0, 1, 2)) if corners is None else corners
        return True

    def _since_anchor(self, grey: NDArray, frame: Sample) -> tuple[float, float]:
        """Parallax and rotation, in radians."""
        if self._anchor is None or len(self._anchor[1]) < FEWEST:
            return np.inf, 0
        before, corners = self._anchor
        moved, found = _tracked(before, grey, corners)
        back, found_back = _tracked(grey, before, moved)
        followed = found & found_back & (np.linalg.norm(back - corners, axis=-1)[:, 0] < 1)
        if followed.sum() < max(FEWEST, len(corners) / 4):
            return np.inf, 0
        assert frame.camera is not None
        inverse = np.linalg.inv(frame.camera.matrix())
        rays = cv2.convertPointsToHomogeneous(np.concatenate([corners[followed], moved[followed]]))
        self.rays = rays = rays.reshape(2, -1, 3).astype(float) @ inverse.T
        return _parallax(*(rays / np.linalg.norm(rays, axis=-1, keepdims=True)))


def _tracked(first: NDArray, second: NDArray, points: NDArray) -> tuple[NDArray, NDArray]:
    moved, found, _ = cv2.calcOpticalFlowPyrLK(first, second, points, points.copy(), winSize=(15, 15))
    return moved.reshape(points.shape), found.ravel() > 0


def _parallax(before: NDArray, after: NDArray) -> tuple[float, float]:
    """From unit rays (N, 3). The rotation is Kabsch's, refitted to the half of the rays that it explains best."""
    best = np.ones(len(before), bool)
    for _ in range(4):
        left, _, right = np.linalg.svd(after[best].T @ before[best])
        rotation = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
        errors = np.linalg.norm(after - before @ rotation.T, axis=1)
        best = errors <= np.median(errors)
    return float(np.median(errors)), float(np.arccos(np.clip((np.trace(rotation) - 1) / 2, -1, 1)))


def triplets(kept: list[KeptFrame]) -> list[tuple[int, int, int]]:
    """Places in `kept`: each frame, between the earlier and the later one that lie nearest to `STEP` from it."""

    def neighbour(centre: int, way: int) -> int | None:
        chosen, travelled = None, 0.0
        for other in range(centre + way, len(kept) if way > 0 else -1, way):
            further = travelled + kept[max(other, other - way)].motion
            is_late = abs(kept[other].time - kept[centre].time) > LONGEST + 1e-6
            if np.isinf(further) or is_late or (chosen is not None and further - STEP > STEP - travelled):
                break
            chosen, travelled = other, further
        return chosen

    around = ((neighbour(centre, -1), centre, neighbour(centre, 1)) for centre in range(len(kept)))
    return [(before, centre, after) for before, centre, after in around if before is not None and after is not None]
