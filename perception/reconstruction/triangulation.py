"""Triangulating most of a frame's pixels, once its neighbours' poses are known.

Each neighbour is first warped onto the frame by a guess of the depth. That takes out the zoom of forward motion,
which optical flow cannot follow, and leaves the flow only the guess's error to find. Maps are (H, W).
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from perception_datasets import Camera

OFF_LINE = 1.0
"""Pixels by which a match may miss its epipolar line."""
LEAST_PARALLAX, ENOUGH_PARALLAX = 1.5, 20.0
"""Pixels. A view counts from the first on, and by the square of its parallax up to the second."""
LEAST_EVIDENCE = 5.0**2
AGREEMENT = 0.06
"""Two views agree if their log depths differ by less."""
LEAST_CORRELATION = 0.5
"""Of a match with its pixel. Where the flow finds nothing, as on a blank wall, it only returns the guess."""
WINDOW, NOISE = (7, 7), 1.0
"""Pixels that are correlated, and grey levels of contrast that count as none."""
ROUNDS, SETTLED = 4, 0.05
"""A frame is triangulated up to so many times, until its road is within this of the guess in log depth."""


class Neighbour(NamedTuple):
    grey: NDArray[np.uint8]
    pose: NDArray[np.float64]
    """From the frame's camera to this one's, (4, 4)."""


def triangulate(
    grey: NDArray[np.uint8],
    neighbours: Sequence[Neighbour],
    camera: Camera,
    guess: NDArray,
    visible: NDArray[np.bool_],
    road: NDArray[np.bool_],
) -> NDArray[np.float32]:
    """Depth in the poses' unit where at least two neighbours agree on it, and 0 elsewhere.

    Smooth road holds the flow near the guess, and the metres rest on the road. So its guess follows what is found.
    """
    for _ in range(ROUNDS):
        depth = _agreed_depth(grey, neighbours, camera, guess, visible)
        ratios = (depth / guess)[road & (depth > 0)]
        if not len(ratios) or abs(np.log(ratio := np.median(ratios))) < SETTLED:
            break
        guess = np.where(road, guess * ratio, guess)
    return depth


def _agreed_depth(
    grey: NDArray[np.uint8], neighbours: Sequence[Neighbour], camera: Camera, guess: NDArray, visible: NDArray[np.bool_]
) -> NDArray[np.float32]:
    closeness = cv2.GaussianBlur(1 / guess.astype(np.float32), (0, 0), 2)  # its edges would tear the warped image
    views = [_two_view_depth(grey, neighbour, camera, closeness, visible) for neighbour in neighbours]
    log_depths, parallax = (np.stack(maps) for maps in zip(*views, strict=True))
    weights = np.minimum(parallax, ENOUGH_PARALLAX) ** 2 * (parallax > LEAST_PARALLAX)
    support = (np.abs(log_depths[:, None] - log_depths) < AGREEMENT) * weights
    likeliest = (support.sum(1) * (weights > 0)).argmax(0)
    weights = np.take_along_axis(support, likeliest[None, None], axis=0)[0]
    depth = np.exp((weights * log_depths).sum(0) / (weights.sum(0) + 1e-9))
    is_sure = ((weights > 0).sum(0) >= 2) & (weights.sum(0) > LEAST_EVIDENCE)
    return np.where(is_sure & visible, depth, 0).astype(np.float32)


def _two_view_depth(
    grey: NDArray[np.uint8], neighbour: Neighbour, camera: Camera, closeness: NDArray, visible: NDArray[np.bool_]
) -> tuple[NDArray, NDArray]:
    """Log depth, and the parallax that it rests on, which is 0 where no match was found."""
    # A pixel of inverse depth r lands at the homogeneous point `at_infinity` + r * `epipole`.
    projection = (camera.matrix(float) @ neighbour.pose[:3]).astype(np.float32)
    at_infinity = np.tensordot(projection[:, :3], camera.rays(), (1, 2))
    epipole = projection[:, 3, None, None]

    def landing(inverse_depth: NDArray) -> tuple[NDArray, NDArray]:
        point = at_infinity + inverse_depth * epipole
        return point[:2] / point[2].clip(1e-3), point[2]

    expected = np.dstack(list(landing(closeness)[0]))
    flow = _optical_flow(grey, _sampled(neighbour.grey, expected))
    pixels = np.dstack(list(np.indices(grey.shape, np.float32)[::-1]))
    matches = _sampled(expected, pixels + flow)
    found = np.moveaxis(matches, -1, 0)

    along = found * epipole[2] - epipole[:2]
    reach = np.hypot(*along)
    inverse_depth = ((at_infinity[:2] - found * at_infinity[2]) * along).sum(0) / (reach**2 + 1e-9)
    fitted, farther_by = landing(inverse_depth)
    is_inside = cv2.remap(visible.view(np.uint8), matches[..., 0], matches[..., 1], cv2.INTER_NEAREST) > 0
    is_match = (np.hypot(*(fitted - found)) < OFF_LINE) & is_inside & (inverse_depth > 0) & (farther_by > 0)
    is_match &= _correlation(grey, _sampled(neighbour.grey, matches)) > LEAST_CORRELATION
    parallax = reach * inverse_depth / np.maximum(farther_by, 1)  # in the image where the point looks smaller
    return -np.log(inverse_depth.clip(1e-6)), np.where(is_match, parallax, 0)


def _sampled(values: NDArray, places: NDArray) -> NDArray:
    return cv2.remap(values, places[..., 0], places[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _optical_flow(first: NDArray, second: NDArray) -> NDArray:
    """Dense inverse search (Kroeger et al.), down to single pixels: (H, W, 2)."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    search.setFinestScale(0)
    search.setPatchStride(4)
    search.setGradientDescentIterations(12)
    search.setVariationalRefinementIterations(3)
    return search.calc(first, second, np.zeros((*first.shape, 2), np.float32))


def _correlation(first: NDArray, second: NDArray) -> NDArray:
    x, y = (image - cv2.blur(image.astype(np.float32), WINDOW) for image in (first, second))
    xy, xx, yy = (cv2.blur(product, WINDOW) for product in (x * y, x * x, y * y))
    return xy / np.sqrt((xx + NOISE**2) * (yy + NOISE**2))
