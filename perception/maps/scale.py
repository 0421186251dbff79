"""Giving segments their metres: from the camera's height over the triangulated road, or else from the network.

Each keyframe's own metres are off by several percent, so those of its neighbours on the path are pooled with them.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice, takewhile
from statistics import median
from typing import NamedTuple, TypeVar

import numpy as np

from perception.maps.odometry import Segment
from perception.reconstruction.scale import camera_heights

T = TypeVar("T")
AHEAD = 6
"""Segments after a keyframe, over which the camera passes the road that it saw."""
POOLED = 5
"""Segments, either way, whose measurements give one its scale."""
FEWEST = 2
MOST_DISAGREEMENT = 2.0
"""The factor by which a measured height may be off. Beyond it, what was measured is no road."""


class _Measured(NamedTuple):
    """How many metres the clip's first unit has, as it is handed on from segment to segment."""

    segment: Segment
    by_network: float
    by_height: float | None


def in_metres(segments: Iterable[Segment], mount_height: float | None) -> Iterator[Segment]:
    """Where too little road is seen, the network's metres are corrected as they last were."""
    earlier: deque[_Measured] = deque(maxlen=POOLED)
    correction = 1.0
    for own, later in _with_later(_measure(segments, mount_height), POOLED):
        pool = [*earlier, own, *later]
        by_network = median(each.by_network for each in pool)
        by_height = [each.by_height for each in pool if each.by_height]
        if is_measured := len(by_height) >= FEWEST:
            correction = median(by_height) / by_network
        earlier.append(own)
        yield replace(own.segment.scaled(correction * by_network / own.by_network), is_scaled_by_height=is_measured)


def _measure(segments: Iterable[Segment], mount_height: float | None) -> Iterator[_Measured]:
    by_network = 1.0
    for segment, later in _with_later(segments, AHEAD):
        by_network /= segment.unit
        ratio = mount_height and _height_ratio(segment, later, mount_height)
        yield _Measured(segment, by_network, ratio and ratio * by_network)


def _height_ratio(segment: Segment, later: list[Segment], mount_height: float) -> float | None:
    """The true height over the measured one."""
    path, unit = [np.eye(4)], 1 / segment.unit
    for each in takewhile(lambda each: len(each.poses) and not each.is_lost[-1], [segment, *later]):
        unit *= each.unit
        path.append(path[-1] @ each.scaled(unit).poses[-1])
    heights = camera_heights(segment.points[segment.is_road][::3], np.array(path)[:, :3, 3], mount_height)
    ratio = mount_height / heights[-1] if heights else 0  # the last is over the track, which no camber misleads
    return ratio if 1 / MOST_DISAGREEMENT < ratio < MOST_DISAGREEMENT else None


def _with_later(items: Iterable[T], count: int) -> Iterator[tuple[T, list[T]]]:
    """Each item, with up to `count` of those after it."""
    items = iter(items)
    window = deque(islice(items, count + 1))
    while window:
        yield window.popleft(), list(window)
        window.extend(islice(items, 1))
