"""How high a reconstruction puts the camera over the road. The true height then gives its metres.

Points are (N, 3) in the camera's frame, and lengths are roughly metres already.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

FEWEST_POINTS = 100
NEAR_ROAD, LANE, TRACK = 12.0, 2.5, 0.5
"""In camera heights: how far ahead the road is used, how far to each side for a plane, and from the path."""
WINDOW = 15.0
"""Metres of travel, either way, over which measurements are pooled. A map's scale drifts over longer ones."""


def camera_heights(road: NDArray, path: NDArray, expected: float) -> list[float]:
    """Up to two measurements from a frame's `road` points. `path` holds where the camera went next."""
    road = road[road[:, 2] < NEAR_ROAD * expected]
    heights = _over_plane(road[np.abs(road[:, 0]) < LANE * expected], expected), _over_track(road, path, expected)
    return [height for height in heights if height is not None and height > 0]


def _over_plane(road: NDArray, expected: float) -> float | None:
    """It suits any camera, but a change of slope or camber ahead tilts the plane."""
    if len(road) < FEWEST_POINTS:
        return None
    across, down, ahead = road.T
    terms, weights = np.column_stack([across, ahead, np.ones_like(down)]), np.ones_like(down)
    for _ in range(8):  # Cauchy weights, for kerbs and wrong labels
        plane = np.linalg.lstsq(terms * weights[:, None], down * weights)[0]
        weights = 1 / np.hypot(1, (terms @ plane - down) / (0.02 * expected))
    return float(plane[2] / np.linalg.norm([plane[0], 1, plane[1]]))


def _over_track(road: NDArray, path: NDArray, expected: float) -> float | None:
    """From each road point to the camera as it later passes overhead, whatever the road's shape."""
    if len(path) < 2 or len(road) < FEWEST_POINTS:
        return None
    dense = np.linspace(path[:-1], path[1:], 10, axis=1).reshape(-1, 3)
    distances, nearest = KDTree(dense).query(road - [0, expected, 0])
    offsets, heading = road - dense[nearest], np.diff(path, axis=0)[nearest // 10]
    heading /= np.linalg.norm(heading, axis=1, keepdims=True) + 1e-9
    down = [0, 1, 0] - heading * heading[:, 1:2]  # square to the travel, since the camera may be tilted
    down /= np.linalg.norm(down, axis=1, keepdims=True) + 1e-9
    is_passed = (distances < TRACK * expected) & (nearest < len(dense) - 1)
    return float(np.median((offsets * down).sum(1)[is_passed])) if is_passed.sum() >= FEWEST_POINTS else None


def local_medians(measurements: list[list[float]], travelled: NDArray) -> NDArray[np.float64]:
    """For each frame, the median of the measurements within `WINDOW` of it, or else of the nearest five."""
    values = np.concatenate(measurements)
    distances = np.abs(travelled[:, None] - np.repeat(travelled, list(map(len, measurements))))
    reaches = np.maximum(np.sort(distances)[:, :5].max(1), WINDOW)
    return np.array([np.median(values[row <= reach]) for row, reach in zip(distances, reaches, strict=True)])
