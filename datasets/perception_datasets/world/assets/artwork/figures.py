"""Textures of people and their bicycles. Those of a head or a garment wrap round it, front in the middle."""

import math

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.artwork.palette import (
    BLACK,
    any_colour,
    variants,
)
from perception_datasets.world.assets.canvas import Canvas, Ink, grey, paint
from perception_datasets.world.assets.mesh import pick

HAIR = [(25, 20, 18), (25, 20, 18), (55, 40, 28), (90, 62, 40), (165, 135, 90), (155, 155, 155)]


def _creases(c: Canvas, rng: Generator, count: int) -> None:
    for x, y, dx, dy in rng.uniform((0, 0, 0.06, -0.12), (1, 1, 0.22, 0.12), (count, 4)):
        c.line([(x, y), (x + dx, y + dy)], 3, paint(rng.uniform(0.68, 0.9)))
        c.line([(x, y + 0.025), (x + dx, y + dy + 0.025)], 2, paint(1.12))
    c.weather(0.14, 1.6)


@variants(6)
def cloth(c: Canvas, rng: Generator) -> None:
    _creases(c, rng, 22)


@variants(18)
def garment(c: Canvas, rng: Generator) -> None:
    """Plain, striped, checked, quilted or printed; some hang open over a shirt, or bear a strap."""
    kind = c.in_turn(["plain"] * 4 + ["striped", "checked", "quilted", "printed"])
    if kind in ("striped", "checked", "quilted"):
        ink = paint(0.55) if kind != "striped" else grey(pick(rng, [30, 210]))
        for at in np.arange(0, 1, 0.1):
            c.line([(0, at), (1, at)], 2 if kind == "quilted" else 5, ink)
            if kind == "checked":
                c.line([(at, 0), (at, 1)], 4, ink)
    _creases(c, rng, 16)
    if kind == "printed":
        c.ellipse(0.5, 0.52, 0.08, 0.1, any_colour(rng))
    elif rng.random() < 0.5:
        c.polygon([(0.47, rng.uniform(0, 0.5)), (0.53, 0.1), (0.57, 1), (0.43, 1)], any_colour(rng, 40, 255))
    else:
        c.line([(0.5, 0), (0.5, 1)], 1, paint(0.45))
    c.pair(0.33, 0.2, 0.42, 0.22, paint(0.5))
    if rng.random() < 0.25:
        c.line([(0, 0.55), (0.25, 0.2), (0.7, 0.85), (1, 0.55)], 4, BLACK)
    c.shade((0, 0.08, 0.8), (0.7, 0.92, 1.08))


@variants(14)
def head(c: Canvas, rng: Generator) -> None:
    hair = Ink(pick(rng, HAIR), gloss=0.1)
    c.rectangle(0, rng.uniform(0.64, 0.72), 1, 1, hair)
    c.pair(0, pick(rng, [0, 0.28, 0.3]), 0.24, 1, hair)
    c.pair(0, 0.5, 0.32, 1, hair)
    if rng.random() < 0.15:
        c.rectangle(0.34, 0.12, 0.66, 0.33, hair)
    c.pair(0.39, 0.46, 0.47, 0.54, paint(0.72))
    c.pair(0.41, 0.48, 0.45, 0.51, grey(35))
    c.pair(0.39, 0.55, 0.47, 0.565, hair)
    if rng.random() < 0.2:
        c.pair(0.37, 0.46, 0.49, 0.54, BLACK)
    c.rectangle(0.48, 0.36, 0.52, 0.38, paint(0.65))
    c.rectangle(0.455, 0.28, 0.545, 0.3, Ink((40, 0, 0), 0.55))
    c.shade((0, 0.25), (0.65, 1))
    c.streak(0.08)


@variants(1)
def spoked(c: Canvas, rng: Generator) -> None:
    c.fill(BLACK._replace(opaque=False))
    c.ellipse(0.5, 0.5, 0.5, 0.5, grey(28))
    c.ellipse(0.5, 0.5, 0.44, 0.44, grey(140))
    c.ellipse(0.5, 0.5, 0.415, 0.415, grey(60)._replace(opaque=False))
    for angle in np.arange(9) * math.pi / 9:
        dx, dy = 0.42 * np.array([math.cos(angle), math.sin(angle)])
        c.line([(0.5 - dx, 0.5 - dy), (0.5 + dx, 0.5 + dy)], 1, grey(130))
    c.ellipse(0.5, 0.5, 0.06, 0.06, grey(90))


@variants(3)
def engine(c: Canvas, rng: Generator) -> None:
    c.fill(grey(20))
    for x, y, width, height in rng.uniform((0, 0, 0.05, 0.03), (0.9, 0.9, 0.35, 0.25), (26, 4)):
        c.rounded(x, y, x + width, y + height, 0.04, grey(pick(rng, [15, 35, 60, 130]), 0.5))


@variants(1)
def red_lamp(c: Canvas, rng: Generator) -> None:
    c.fill(Ink((190, 22, 22), gloss=0.5, glow=0.4))
