"""OpenCV's two lens models, on points of the plane at depth 1.

`coefficients` are in OpenCV's order: k1, k2, p1, p2[, k3[, k4 to k6[, s1 to s4[, tauX, tauY]]]], or for a `fisheye`
k1 to k4.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

_CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-7)


def fold_radii(coefficients: tuple[float, ...], fisheye: bool) -> tuple[float, float]:
    """The distance from the axis, before and after distortion, at which the model folds back on itself.

    A calibration is a polynomial fitted inside the image, and means nothing past that fold.
    """
    radii = np.tan(np.radians(np.linspace(0, 89, 8192)))
    points = np.stack([radii, np.zeros_like(radii), np.ones_like(radii)], -1)[:, None]
    radial = np.array(coefficients, float)
    if not fisheye:
        radial[2:4] = radial[8:] = 0
    project = cv2.fisheye.projectPoints if fisheye else cv2.projectPoints
    distorted = project(points, np.zeros(3), np.zeros(3), np.eye(3), radial)[0][:, 0, 0]
    last = np.logical_and.accumulate(np.diff(distorted) > 0).sum()
    return float(radii[last]), float(distorted[last])


def undistort_points(points: NDArray[np.float64], coefficients: tuple[float, ...], fisheye: bool) -> NDArray:
    """Where a pinhole would have seen `points` (..., 2). Those that no ray reaches are put on the fold."""
    solve = cv2.fisheye.undistortPoints if fisheye else cv2.undistortPoints
    solved = solve(points.reshape(-1, 1, 2), np.eye(3), np.array(coefficients, float), criteria=_CONVERGED)
    fold, distorted_fold = fold_radii(coefficients, fisheye)
    radius = np.linalg.norm(points, axis=-1, keepdims=True).clip(1e-9)
    return np.where(radius < distorted_fold, solved.reshape(points.shape), points * (fold / radius))
