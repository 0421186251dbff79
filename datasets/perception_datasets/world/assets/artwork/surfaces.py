"""Textures of the ground, of walls and of fences."""

import itertools
import math

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.artwork.palette import (
    any_colour,
    variants,
)
from perception_datasets.world.assets.canvas import HOLE, Canvas, Ink, paint
from perception_datasets.world.assets.mesh import pick


def bricks(c: Canvas, rng: Generator, across: int, up: int, joint: float, spread: float = 0.1) -> None:
    c.fill(paint(joint))
    for row in range(up):
        tints = rng.normal(1, spread, across)
        for i in range(-1, across):
            x = (i + row % 2 / 2) / across
            c.rectangle(x + 0.016, row / up + 0.016, x + 1 / across, (row + 1) / up, paint(tints[i]))


def _crack(c: Canvas, rng: Generator, width: int, ink: Ink) -> None:
    steps = rng.normal(rng.normal(0, 0.012, 2), 0.014, (24, 2))
    c.line((rng.uniform(0.25, 0.75, 2) + np.cumsum(steps, 0)).tolist(), width, ink)


@variants(3)
def plain(c: Canvas, rng: Generator) -> None:
    c.weather(0.05, 1.3)


@variants(1)
def glossy(c: Canvas, rng: Generator) -> None:
    c.fill(paint(1, 0.6))


@variants(3)
def lacquer(c: Canvas, rng: Generator) -> None:
    c.fill(paint(1, 0.8))
    c.weather(0.02, 1.8)
    c.reflect(8)


@variants(14)
def asphalt(c: Canvas, rng: Generator) -> None:
    """New or worn: cracks, tar seams, patches and drips of oil."""
    c.fill(paint(1, 0.06))
    wear = rng.random()
    if wear > 0.6:
        x, y, width, length = rng.uniform((0, 0, 0.1, 0.2), (0.6, 0.4, 0.4, 0.6))
        c.rectangle(x, y, x + width, y + length, paint(rng.uniform(0.9, 1.08), 0.06))
    for x, y, size in rng.uniform((0, 0, 0.004), (1, 1, 0.018), (int(18 * wear), 3)):
        c.ellipse(x, y, size, 1.6 * size, paint(rng.uniform(0.82, 1.1), 0.1))
    for _ in range(int(5 * wear**2)):
        _crack(c, rng, 1, paint(rng.uniform(0.62, 0.85)))
    c.weather(rng.uniform(0.03, 0.07), 0.15)
    c.weather(0.015 + 0.025 * wear, 1.2)
    c.gain *= np.exp(0.02 * wear * np.convolve(rng.normal(size=len(c.gain)), np.ones(5) / 2, "same"))


@variants(10)
def paving(c: Canvas, rng: Generator) -> None:
    across, up = c.in_turn([(2, 2), (4, 4), (6, 6), (4, 8), (10, 16), (12, 20), (16, 16)])
    bricks(c, rng, across, up, rng.uniform(0.68, 0.9), rng.uniform(0.03, 0.08))
    _crack(c, rng, 1, paint(0.8))
    c.weather(0.05, 0.4)
    c.weather(0.04, 1.4)


def _rubble(c: Canvas, rng: Generator) -> None:
    c.fill(paint(rng.uniform(0.5, 0.8)))
    for y in np.arange(0, 1, 0.1):
        joints = np.cumsum(rng.uniform(0.6, 1.6, 7))
        joints = np.append(0, joints / joints[-1])
        for left, right in itertools.pairwise(joints):
            low = y + rng.uniform(0, 0.02)
            c.rounded(left + 0.01, low, right - 0.005, low + 0.08, 0.025, paint(rng.uniform(0.75, 1.25)))


def _concrete(c: Canvas, rng: Generator) -> None:
    c.line([(0, 0), (0, 1)], 3, paint(0.6))
    for y in np.linspace(0, 1, rng.integers(1, 6)):
        c.line([(0, y), (1, y)], 1, paint(0.75))
    _crack(c, rng, 1, paint(0.7))


@variants(18)
def masonry(c: Canvas, rng: Generator) -> None:
    """Brick, blocks, rubble, concrete or render, now and then with graffiti."""
    kind = rng.random()
    if kind < 0.45:
        bricks(c, rng, *pick(rng, [(8, 24), (8, 24), (4, 8), (4, 10), (3, 5)]), rng.uniform(0.6, 1.25))
    elif kind < 0.65:
        _rubble(c, rng)
    elif kind < 0.85:
        _concrete(c, rng)
    if kind > 0.75 and rng.random() < 0.5:
        for _ in range(3):
            scrawl = np.linspace((0.15, 0.5), (0.85, 0.5), 14) + rng.normal(0, (0.05, 0.11), (14, 2))
            c.line(scrawl.tolist(), int(rng.integers(2, 6)), any_colour(rng))
    c.weather(0.08, 0.8)
    c.streak(rng.uniform(0.02, 0.09))


@variants(4)
def tiles(c: Canvas, rng: Generator) -> None:
    bricks(c, rng, pick(rng, [8, 12]), pick(rng, [8, 12]), 0.6, 0.08)
    c.weather(0.1, 1.1)


@variants(20)
def fence(c: Canvas, rng: Generator) -> None:
    """Two metres of chain-link, welded mesh, railings, pickets, boards or rails."""
    c.fill(HOLE)
    kind = c.in_turn(["chain", "mesh", "railings", "railings", "pickets", "boards", "slats", "rails"])
    if kind == "chain":
        for x in np.arange(-1, 1, 1 / 16):
            c.line([(x, 0), (x + 1, 1)], 1, paint(1.1))
            c.line([(x + 1, 0), (x, 1)], 1, paint(0.9))
    elif kind == "mesh":
        for x in np.arange(0, 1, 1 / 24):
            c.line([(x, 0), (x, 1)], 1, paint())
        for y in np.arange(0, 1, 0.11):
            c.line([(0, y), (1, y)], 1, paint(0.9))
    elif kind in ("slats", "rails"):
        count, cover = (9, 0.8) if kind == "slats" else (3, 0.3)
        for i in range(count):
            c.rectangle(0, (i + 1 - cover) / count, 1, (i + 1) / count - 0.008, paint(rng.uniform(0.8, 1.15)))
    else:
        count = pick(rng, [12, 16])
        cover = {"railings": 0.25, "pickets": 0.6, "boards": 0.88}[kind]
        bow = pick(rng, [0, 0, 0.1])
        for y in (0.12, rng.uniform(0.7, 0.85)):
            c.rectangle(0, y, 1, y + 0.04, paint(0.75))
        for x in np.arange(count) / count:
            top = 0.98 - bow * math.sin(math.pi * x)
            c.rectangle(x, 0, x + cover / count - 0.008, top, paint(rng.uniform(0.8, 1.15)))
    if kind in ("chain", "mesh", "railings"):
        c.rectangle(0, 0.975, 1, 1, paint(0.9))
    c.rectangle(0, 0, 0.035, 1, paint(0.85))
    c.streak(0.08)
    c.shade((0, 0.3), (0.8, 1))


@variants(4)
def arrow(c: Canvas, rng: Generator) -> None:
    c.fill(HOLE)
    c.rectangle(0.4, 0, 0.6, 0.65, paint())
    head = [(0.1, 0.62), (0.9, 0.62), (0.5, 1)] if rng.random() < 0.6 else [(0, 0.7), (0.6, 0.45), (0.5, 0.95)]
    c.polygon(head, paint())
    c.weather(0.08, 0.6)
