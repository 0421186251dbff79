"""Where a frame was taken, relative to a keyframe whose depth the network has guessed.

The matches alone fix the rotation and the direction of travel. The guess only has to give the distance, so its errors
do not bend the path. A pose is a (4, 4) matrix from the keyframe's camera to the frame's.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from perception.maps.adjustment import adjust
from perception.reconstruction.triangulation import Neighbour
from perception_datasets import Camera

CORNERS, FEWEST = 600, 25
"""That a keyframe has at most, and that must agree on a pose."""
IN_PLACE = 0.3
"""Pixels. A corner that moves less keeps its place in the image."""
STANDING = 0.5
"""The share of the corners that keep their place when the camera stands."""


class Fix(NamedTuple):
    """A frame that is located."""

    grey: NDArray[np.uint8]
    pose: NDArray[np.float64]
    matches: NDArray
    """Its pixel of each of the keyframe's corners, (N, 2); NaN unless that agrees with the pose."""

    @property
    def share(self) -> float:
        """Of the corners, those that are found."""
        return float(np.isfinite(self.matches).mean())


class Keyframe:
    """Maps are (H, W), of a pinhole `camera`. Only the `static` pixels are followed."""

    def __init__(self, grey: NDArray[np.uint8], depth: NDArray, static: NDArray[np.bool_], camera: Camera) -> None:
        self.grey, self.camera = grey, camera
        allowed = cv2.erode(static.astype(np.uint8), np.ones((7, 7)))
        found = cv2.goodFeaturesToTrack(grey, CORNERS, 0.003, np.sqrt(grey.size / CORNERS) / 2, mask=allowed)
        self.corners = np.empty((0, 2), np.float32) if found is None else found[:, 0]
        closeness = np.divide(1, depth, out=np.zeros_like(depth), where=depth > 0)
        rays = camera.rays()
        columns, rows = self.corners.astype(int).T
        self.points = np.dstack([rays, closeness])[rows, columns].astype(float)
        """Homogeneous, (N, 4): each corner's ray and inverse depth."""
        self._surface = np.dstack([rays, cv2.GaussianBlur(closeness, (0, 0), 3)])  # edges would tear a warped image

    def locate(self, grey: NDArray[np.uint8], guess: NDArray) -> Fix | None:
        """None if too few corners agree. A first fix brings more corners within reach, so it is made twice."""
        first = self._improve(grey, guess) if len(self.corners) >= FEWEST else None
        return first and self._improve(grey, first.pose)

    def reconcile(self, fixes: list[Fix]) -> list[Neighbour]:
        """The frames, with poses in one scale. Each had its own, from the guessed depths of the corners that it saw."""
        if not fixes:
            return []
        poses, matches = np.array([fix.pose for fix in fixes]), np.array([fix.matches for fix in fixes])
        poses, _ = adjust(poses, self.points, matches, self.camera)
        return [Neighbour(fix.grey, pose) for fix, pose in zip(fixes, poses, strict=True)]

    def _improve(self, grey: NDArray[np.uint8], guess: NDArray) -> Fix | None:
        matches, is_found = self._match(grey, guess)
        # A bonnet or a timestamp keeps its place in the image, and would hold a moving camera still.
        is_in_place = is_found & (np.linalg.norm(matches - self.corners, axis=1) < IN_PLACE)
        if is_in_place.mean() < STANDING:
            is_found &= ~is_in_place
        if is_found.sum() < FEWEST:
            return None
        matches[~is_found] = np.nan
        (pose,), (agrees,) = adjust(guess[None], self.points, matches[None], self.camera)
        matches[~agrees] = np.nan
        return Fix(grey, pose, matches) if agrees.sum() >= max(FEWEST, is_found.sum() / 2) else None

    def _match(self, grey: NDArray[np.uint8], guess: NDArray) -> tuple[NDArray, NDArray[np.bool_]]:
        """Each corner's pixel in `grey`, (N, 2), and whether it was found.

        The frame is first warped onto the keyframe, since Lucas-Kanade cannot follow the zoom of forward motion.
        """
        x, y, z = cv2.split(cv2.transform(self._surface, self.camera.matrix(float) @ guess[:3]))
        z = z.clip(1e-3)
        places = np.dstack([x / z, y / z])
        warped = _sample(grey, places)
        moved, is_found = _follow(self.grey, warped, self.corners)
        back, is_found_back = _follow(warped, self.grey, moved)
        matches = _sample(places, moved[None])[0]
        is_inside = ((matches > 4) & (matches < np.array(self.camera.size) - 5)).all(1)
        return matches, is_found & is_found_back & is_inside & (np.linalg.norm(back - self.corners, axis=1) < 0.5)


def _sample(values: NDArray, places: NDArray) -> NDArray:
    return cv2.remap(values, places[..., 0], places[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _follow(first: NDArray, second: NDArray, corners: NDArray) -> tuple[NDArray, NDArray[np.bool_]]:
    moved, is_found, _ = cv2.calcOpticalFlowPyrLK(first, second, corners, corners.copy(), winSize=(13, 13))
    return moved, is_found.ravel() > 0
