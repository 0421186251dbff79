"""Everything in the world is made of flat convex quads. Metres; x right, y forward, z up."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

T = TypeVar("T")
Colour = tuple[float, ...]
"""Red, green and blue as displayed, 0 to 255."""

Mesh = NDArray[np.float32]
"""(faces, 4 corners, 16 attributes). One plain array, so that joining and moving thousands is cheap."""
POSITION, NORMAL, UV, COLOUR = slice(0, 3), slice(3, 6), slice(6, 8), slice(8, 11)
TEXTURE, LABEL, REPEAT, LAYER, KIND = range(11, 16)

SHEET, SOLID, FOLIAGE = range(3)
"""Kinds of face: two-sided; seen only from where it winds anticlockwise; two-sided with one normal."""


class Label(IntEnum):
    """Cityscapes label ids."""

    ROAD = 7
    SIDEWALK = 8
    BUILDING = 11
    WALL = 12
    FENCE = 13
    POLE = 17
    LIGHT = 19
    SIGN = 20
    VEGETATION = 21
    TERRAIN = 22
    SKY = 23
    PERSON = 24
    RIDER = 25
    CAR = 26
    TRUCK = 27
    BUS = 28
    TRAIN = 31
    MOTORCYCLE = 32
    BICYCLE = 33


class Material(NamedTuple):
    colour: Colour
    texture: int
    label: Label
    repeat: float = 0
    """Metres between repeats of the texture; 0 to stretch it over each face."""
    layer: int = 0
    """Of faces in one plane, the highest layer shows."""


def pick(rng: Generator, options: Sequence[T]) -> T:
    return options[int(rng.random() * len(options))]


def vary(rng: Generator, colours: Sequence[Colour], spread: float = 0.15) -> Colour:
    """One of `colours`, a little brighter or darker and a little off its hue."""
    gain = 1 + rng.uniform(-spread, spread)
    return tuple(min(255, c * (gain + spread * 0.4 * (rng.random() - 0.5))) for c in pick(rng, colours))
