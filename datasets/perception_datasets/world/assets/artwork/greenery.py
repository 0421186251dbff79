"""Textures of grass, leaves and bark."""

import math

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.artwork.palette import (
    variants,
)
from perception_datasets.world.assets.canvas import HOLE, Canvas, Ink, paint


@variants(6)
def grass(c: Canvas, rng: Generator) -> None:
    for x, y in rng.random((rng.integers(900), 2)):
        c.ellipse(x, y, 0.012, 0.012, Ink((rng.uniform(0, 65), 22, 10), rng.uniform(0.5, 1)))
    c.weather(0.17, 0.4)
    c.weather(0.1, 1.2)


@variants(3)
def blades(c: Canvas, rng: Generator) -> None:
    c.fill(HOLE)
    for x, lean, height in rng.uniform((0.08, -0.06, 0.2), (0.92, 0.06, 1), (220, 3)):
        c.line([(x, 0), (x + lean, height * math.sin(math.pi * x) ** 0.5)], 2, paint(rng.uniform(0.6, 1.4)))


@variants(4)
def thicket(c: Canvas, rng: Generator) -> None:
    c.fill(paint(0.35))
    for x, y in rng.random((2200, 2)):
        c.ellipse(x, y, rng.uniform(0.005, 0.016), rng.uniform(0.005, 0.016), paint(rng.uniform(0.45, 1.45)))
    c.weather(0.2, 1.3)


@variants(4)
def twigs(c: Canvas, rng: Generator) -> None:
    def grow(x: float, y: float, angle: float, length: float, width: int) -> None:
        end = x + length * math.sin(angle), y + length * math.cos(angle)
        c.line([(x, y), end], max(width, 1), paint(rng.uniform(0.7, 1.4)))
        for _ in range(3 if width >= 0 else 0):
            grow(*end, angle + rng.normal(0, 0.55), length * rng.uniform(0.55, 0.85), width - 1)

    c.fill(HOLE)
    grow(0.5, 0.02, 0, 0.27, 4)


@variants(12)
def leaves(c: Canvas, rng: Generator) -> None:
    """A spray of foliage: clumps that are lit from above, dark between them and ragged at the rim."""
    c.fill(HOLE)
    c.ellipse(0.5, 0.5, 0.22, 0.22, paint(0.4))
    size = rng.uniform(0.007, 0.018)
    droop = rng.uniform(0.8, 1.4)
    for _ in range(44):
        angle = rng.uniform(0, math.tau)
        centre = 0.5 + 0.38 * rng.random() ** 0.5 * np.array([math.cos(angle), math.sin(angle)])
        light = rng.uniform(0.6, 1.3)
        c.line([(0.5, 0.4), tuple(centre)], 1, paint(0.4))
        offsets = rng.normal(0, (0.034, 0.03 * droop), (int(0.36 / size), 2))
        tints = light * rng.uniform(0.65, 1.35, len(offsets)) + 6 * offsets[:, 1]
        for (x, y), tint in zip((centre + offsets).tolist(), tints.tolist(), strict=True):
            c.ellipse(x, y, size / droop, size * droop * 0.8, paint(tint))
    c.weather(0.14, 0.2)


@variants(3)
def needles(c: Canvas, rng: Generator) -> None:
    """The drooping boughs of a conifer."""
    c.fill(HOLE)
    c.polygon([(0.25, 0.25), (0.75, 0.25), (0.5, 0.85)], paint(0.45))
    for top, reach, light in rng.uniform((0.35, -1, 0.55), (0.98, 1, 1.4), (70, 3)).tolist():
        for share in np.linspace(0.1, 1, 12).tolist():
            x = 0.5 + 0.6 * reach * share * (1.1 - top)
            y = top - 0.22 * share
            c.line([(x, y), (x + 0.02 * reach, y - 0.07 * rng.random())], 2, paint(light * (0.7 + 0.4 * share)))
    c.weather(0.18, 0.3)


@variants(2)
def frond(c: Canvas, rng: Generator) -> None:
    c.fill(HOLE)
    for y in np.arange(0.03, 0.9, 0.033):
        reach = 0.5 * math.sin(math.pi * (0.15 + 0.85 * y)) ** 0.6
        c.line([(0.5 - reach, y + 0.1), (0.5, y), (0.5 + reach, y + 0.1)], 4, paint(rng.uniform(0.7, 1.3)))
    c.line([(0.5, 0), (0.5, 1)], 4, paint(1.3))


@variants(3)
def bark(c: Canvas, rng: Generator) -> None:
    c.streak(0.22)
    c.weather(0.14, 0.9)
