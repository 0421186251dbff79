"""Drawing a street's own camera."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from perception_datasets import Camera, InputError, Size
from perception_datasets.spec import RandomCamera

Range = tuple[float, float]
USUAL_HEIGHT = (1.1, 2.0)
USUAL_TILT = (-4.0, 4.0)
HORIZON = (0.15, 0.7)
"""Where the horizon may lie, as a share of the image's height from its top."""


def check_ranges(ranges: RandomCamera) -> RandomCamera:
    """A copy in plain floats, so that equal settings share a cached world."""
    limits = {"focal": (1, 100_000), "mount_height": (0.2, 10), "tilt": (-45, 45)}
    spans: list[Range] = []
    for name, (least, most) in limits.items():
        span = getattr(ranges, name)
        if len(span) != 2 or not least <= span[0] <= span[1] <= most:
            raise InputError(f"world.random_camera.{name} is {span}, but it is a rising pair from {least} to {most}.")
        spans.append((float(span[0]), float(span[1])))
    if not 0 <= ranges.off_centre <= 0.4:
        raise InputError(f"world.random_camera.off_centre is {ranges.off_centre}, but it lies between 0 and 0.4.")
    return RandomCamera(spans[0], spans[1], spans[2], float(ranges.off_centre))


def _within(span: Range, limits: Range) -> Range:
    """The part of `span` inside `limits`, or else the nearest limit."""
    low, high = np.clip(span, *limits).tolist()
    return low, high


def _mostly(rng: Generator, usual: Range, whole: Range) -> float:
    low, high = _within(usual, whole)
    return rng.uniform(low, high) if low < high and rng.random() < 0.65 else rng.uniform(*whole)


def draw_camera(rng: Generator, ranges: RandomCamera, size: Size) -> Camera:
    focal = math.exp(rng.uniform(*np.log(ranges.focal)))
    shift = ranges.off_centre * rng.uniform(-1, 1, 2) ** 3
    cx, cy = ((0.5 + shift) * size - 0.5).tolist()
    camera = Camera(focal, focal, cx, cy, *size)
    tilt = draw_tilt(rng, ranges.tilt, camera)
    return replace(camera, mount_height=_mostly(rng, USUAL_HEIGHT, ranges.mount_height), tilt=tilt)


def draw_tilt(rng: Generator, tilts: Range, camera: Camera) -> float:
    steepest, flattest = (math.degrees(math.atan((camera.cy - x * camera.height) / camera.fy)) for x in HORIZON)
    return _mostly(rng, USUAL_TILT, _within((flattest, steepest), tilts))


def mounted_at(camera: Camera, pose: NDArray[np.float64]) -> Camera:
    """With the height and the tilt that `pose` has over the level road beneath it."""
    return replace(camera, mount_height=float(pose[2, 3]), tilt=-math.degrees(math.asin(pose[2, 2])))
