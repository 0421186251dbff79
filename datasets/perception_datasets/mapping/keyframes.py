"""Cutting a reader's video into stretches, and choosing the frames of each that are worth mapping."""

import math
import re
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from perception_datasets import Camera, Reader, Size, evenly_spaced, resize_map
from perception_datasets.custom.motion import STEP, Odometer

LONGEST = 80
"""Frames of a stretch. Over more, the scale drifts and bundle adjustment slows."""
AREA = 250_000
"""Pixels at which frames are mapped, at most."""


class Keyframes(NamedTuple):
    indices: list[int]
    """In the reader."""
    greys: list[NDArray[np.uint8]]
    camera: Camera
    """Of `greys`, whose pixels are square."""
    visible: NDArray[np.bool_] | None
    turn: float
    """Roughly how far the view swings sideways, in radians."""


def video_stretches(reader: Reader, budget: float = math.inf) -> list[list[int]]:
    """Indices of consecutive frames, in order. Beyond `budget` frames in all, evenly spread stretches are taken."""
    order = sorted(range(len(reader)), key=lambda index: _place(reader.keys[index]))
    stretches: list[list[int]] = []
    for _, group in groupby(order, lambda index: _place(reader.keys[index])[0]):
        sequence = list(group)
        stretches += [part.tolist() for part in np.array_split(sequence, math.ceil(len(sequence) / LONGEST))]
    count = math.ceil(len(stretches) * min(budget / len(reader), 1))
    return [stretches[number] for number in evenly_spaced(len(stretches), count)]


def _place(key: str) -> tuple[str, list[int]]:
    """A frame's sequence, and the numbers that give its place there. Keys end in `/name` or `+number`."""
    name = re.split("[/+]", key)[-1]
    sequence = key.removesuffix(name) + re.sub(r"\d", "", Path(name).stem)
    return sequence, [int(number) for number in re.findall(r"\d+", name)]


def choose_keyframes(reader: Reader, stretch: list[int], size: Size) -> Keyframes:
    """Frames between which the camera has travelled about half a metre. They are read at `size`."""
    odometer, indices, greys, swing = Odometer(least=STEP / 2), [], [], [0.0]
    for index in stretch:
        sample = reader.sample(index, reader.offers & {"camera", "visible"}, size)
        assert sample.camera is not None
        camera = at_area(sample.camera, AREA)
        if odometer.keeps(sample, time=0):
            indices.append(index)
            greys.append(shrunk(cv2.cvtColor(sample.image, cv2.COLOR_RGB2GRAY), camera.size))
            if odometer.rays is not None:
                before, after = np.arctan(odometer.rays[..., 0])
                swing.append(swing[-1] + float(np.median(after - before)))
    visible = None if sample.visible is None else resize_map(sample.visible, camera.size)
    return Keyframes(indices, greys, camera, visible, max(swing) - min(swing))


def at_area(camera: Camera, area: int) -> Camera:
    """For its image with square pixels, and no more of them than `area`."""
    width, height = camera.width, camera.height * camera.fx / camera.fy
    zoom = min(math.sqrt(area / (width * height)), 1)
    return camera.resized((round(width * zoom), round(height * zoom)))


def shrunk(grey: NDArray, size: Size) -> NDArray[np.uint8]:
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA).astype(np.uint8, copy=False)
