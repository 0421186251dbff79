"""Textures of lorries, buses and trams. Those of a cab or a body's end show its right half only."""

import math

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.artwork.cars import AMBER, PAINT, SEAM, glass, grille, head_lamp, soil, tail_lamp
from perception_datasets.world.assets.artwork.palette import (
    BLACK,
    BLUE,
    CHROME,
    RED,
    WHITE,
    YELLOW,
    any_colour,
    variants,
)
from perception_datasets.world.assets.canvas import HOLE, Canvas, Ink, grey, paint
from perception_datasets.world.assets.mesh import pick

ARCH = grey(10)._replace(opaque=False)


@variants(8)
def cab_front(c: Canvas, rng: Generator) -> None:
    c.fill(PAINT)
    c.rectangle(0, 0, 1, 0.17, pick(rng, [grey(40), grey(70), PAINT]))
    grille(c, rng, rng.uniform(0.45, 0.62), rng.uniform(0.08, 0.22), rng.uniform(0.32, 0.46))
    c.ellipse(0, 0.38, 0.08, 0.035, CHROME)
    c.rounded(0.58, 0.09, 0.9, 0.19, 0.02, BLACK)
    c.rounded(0.6, 0.105, 0.8, 0.175, 0.02, head_lamp(rng))
    c.rectangle(0.81, 0.11, 0.88, 0.17, AMBER)
    glass(c, rng, -0.3, 0.52, 0.88, 0.87)
    c.line([(0.1, 0.52), (0.6, 0.56)], 2, BLACK)
    c.rectangle(0, 0.85, 0.88, 0.89, pick(rng, [BLACK, SEAM, PAINT]))
    soil(c, rng)


@variants(4)
def cab_side(c: Canvas, rng: Generator) -> None:
    c.fill(PAINT)
    glass(c, rng, 0.3, 0.53, 0.99, 0.84)
    c.line([(0.24, 0.3), (0.24, 0.88), (1, 0.88)], 1, SEAM)
    c.rectangle(0.28, 0.43, 0.4, 0.455, BLACK)
    c.text(0.62, 0.42, 0.08, 7, any_colour(rng, 0, 140))
    c.ellipse(0.45, 0.02, 0.47, 0.3, grey(36))
    c.ellipse(0.45, 0.02, 0.41, 0.25, ARCH)
    soil(c, rng)


@variants(10)
def livery(c: Canvas, rng: Generator) -> None:
    """The side of a lorry's load: ribbed, curtained or smooth, often lettered."""
    c.fill(paint(1, 0.25))
    for x in np.linspace(0, 1, pick(rng, [2, 6, 14, 30])):
        c.line([(x, 0), (x, 1)], 1, paint(0.78))
    ink = any_colour(rng, 0, 190)
    if rng.random() < 0.4:
        c.polygon([(0, 0.1), (1, 0.1), (1, rng.uniform(0.15, 0.7)), (0.5, 0.25), (0, 0.2)], any_colour(rng))
    if rng.random() < 0.75:
        c.text(0.5, 0.62, 0.2, 7, ink)
        c.text(0.5, 0.4, 0.08, 16, ink)
    c.rectangle(0, 0, 1, 0.04, grey(110))
    c.rectangle(0, 0.97, 1, 1, grey(150))
    c.streak(0.04)
    soil(c, rng)


@variants(10)
def cargo_doors(c: Canvas, rng: Generator) -> None:
    c.fill(grey(rng.uniform(70, 170), 0.3))
    c.rectangle(0.04, 0.05, 0.96, 0.95, paint(1, 0.2))
    if rng.random() < 0.6:
        c.text(0.5, 0.72, 0.16, 6, any_colour(rng, 0, 170))
        c.text(0.5, 0.56, 0.07, 14, BLACK)
    if rng.random() < 0.6:
        c.line([(0.5, 0.05), (0.5, 0.95)], 2, BLACK)
        for x in (0.2, 0.41):
            c.pair(x, 0.03, x + 0.01, 0.97, grey(125, 0.5))
            c.pair(x, 0.16, x + 0.07, 0.175, grey(60))
        for y in (0.12, 0.38, 0.64, 0.88):
            c.pair(0.02, y, 0.11, y + 0.02, grey(80))
    else:
        for y in np.arange(0.05, 0.95, rng.uniform(0.05, 0.14)):
            c.line([(0.04, y), (0.96, y)], 1, paint(0.65))
    c.pair(0.05, 0.06, 0.2, 0.1, pick(rng, [RED, YELLOW, paint()]))
    c.streak(0.05)
    soil(c, rng)


@variants(4)
def tail_bar(c: Canvas, rng: Generator) -> None:
    """The lamps and the under-run bar below a lorry's load."""
    c.fill(ARCH)
    c.pair(0.25, 0, 0.3, 1, grey(30))
    c.rectangle(0, 0.5, 1, 1, grey(32))
    c.pair(0.02, 0.58, 0.15, 0.82, tail_lamp(rng))
    c.pair(0.15, 0.58, 0.2, 0.82, AMBER)
    c.rectangle(0.39, 0.58, 0.61, 0.8, pick(rng, [WHITE, YELLOW]))
    c.rectangle(0, 0, 1, 0.2, grey(rng.uniform(40, 210)))
    for x in np.arange(0, pick(rng, [0, 1]), 0.14):
        c.rectangle(x, 0, x + 0.07, 0.2, RED)
    soil(c, rng)


@variants(3)
def ribbed(c: Canvas, rng: Generator) -> None:
    for x in np.linspace(0, 1, rng.integers(5, 10)):
        c.rectangle(x - 0.015, 0, x + 0.015, 1, paint(1.15))
        c.rectangle(x + 0.015, 0, x + 0.03, 1, paint(0.55))
    c.rectangle(0, 0.9, 1, 1, paint(1.1))
    c.streak(0.1)
    soil(c, rng)


@variants(8)
def bus_front(c: Canvas, rng: Generator) -> None:
    c.fill(PAINT)
    low = rng.uniform(0.25, 0.36)
    c.rounded(-0.3, low - 0.03, 0.93, 0.96, 0.07, grey(16, 0.8))
    glass(c, rng, -0.4, low, 0.9, 0.81)
    c.line([(0.5, low), (0.15, low + 0.2)], 1, grey(8))
    c.rectangle(0, 0, 1, rng.uniform(0.03, 0.09), grey(35))
    c.rounded(0.5, 0.1, 0.9, 0.18, 0.03, grey(45, 0.8))
    lamp = head_lamp(rng)
    for x in (0.6, 0.74):
        c.ellipse(x, 0.14, 0.06, 0.028, lamp)
    c.rectangle(0.82, 0.12, 0.88, 0.16, AMBER)
    c.rectangle(0, 0.17, 0.35, 0.19, pick(rng, [CHROME, BLACK]))
    soil(c, rng)


@variants(8)
def bus_back(c: Canvas, rng: Generator) -> None:
    c.fill(PAINT)
    glass(c, rng, -0.4, rng.uniform(0.52, 0.66), 0.8, 0.92)
    c.line([(0, 0.11), (0.66, 0.11), (0.66, 0.47), (0, 0.47)], 1, SEAM)
    if rng.random() < 0.5:
        grille(c, rng, 0.55, 0.3, 0.44)
    else:
        c.rectangle(0, 0.2, 0.6, 0.44, any_colour(rng))
        c.text(0.3, 0.33, 0.1, 6, WHITE)
    c.rectangle(0, 0, 1, 0.08, grey(35))
    lamp = tail_lamp(rng)
    for y, ink in ((0.19, lamp), (0.25, lamp), (0.31, AMBER), (0.94, lamp)):
        c.ellipse(0.79, y, 0.06, 0.028, ink)
    soil(c, rng)


def _window_bay(c: Canvas, rng: Generator) -> None:
    c.fill(PAINT)
    c.rectangle(0, 0.38, 1, 0.84, grey(16, 0.7))
    glass(c, rng, 0.03, 0.39, 0.97, 0.83)
    c.line([(0.05, 0.73), (0.95, 0.73)], pick(rng, [1, 2]), grey(12))
    c.line([(0, 0), (0, 0.38)], 1, SEAM)
    c.line([(0, 0.2), (1, 0.2)], 1, paint(0.7))
    c.rectangle(0, 0, 1, 0.025, grey(35))
    c.shade((0, 0.25, 1), (0.75, 1, 1))
    c.reflect(rng.uniform(8, 35))


@variants(6)
def bus_bay(c: Canvas, rng: Generator) -> None:
    _window_bay(c, rng)
    if rng.random() < 0.4:
        c.text(0.5, 0.29, 0.13, 8, pick(rng, [WHITE, BLACK, BLUE]))


@variants(2)
def bus_arch(c: Canvas, rng: Generator) -> None:
    _window_bay(c, rng)
    c.ellipse(0.5, 0.06, 0.43, 0.23, grey(30))
    c.ellipse(0.5, 0.06, 0.39, 0.21, ARCH)


@variants(3)
def bus_door(c: Canvas, rng: Generator) -> None:
    c.fill(PAINT)
    c.rectangle(0.04, 0.01, 0.96, 0.84, grey(14))
    for left in (0.08, 0.52):
        glass(c, rng, left, 0.06, left + 0.4, 0.8)
    c.pair(0.38, 0.25, 0.395, 0.6, pick(rng, [YELLOW, CHROME]))


@variants(4)
def destination(c: Canvas, rng: Generator) -> None:
    c.fill(grey(14, 0.6))
    ink = Ink(pick(rng, [(255, 170, 40), (255, 170, 40), (230, 235, 220)]), glow=0.5)
    for x in (0.04, 0.11, *np.arange(0.28, rng.uniform(0.7, 0.95), 0.06)):
        c.line([(x + rng.uniform(0, 0.04), y) for y in (0.2, 0.5, 0.8)], 3, ink)


@variants(3)
def steel_wheel(c: Canvas, rng: Generator) -> None:
    c.fill(ARCH)
    steel = rng.uniform(70, 170)
    for radius, level in ((0.5, 24), (0.44, 36), (0.3, steel), (0.265, 0.6 * steel), (0.22, steel), (0.1, 45)):
        c.ellipse(0.5, 0.5, radius, radius, grey(level))
    for angle in np.arange(10) * math.tau / 10:
        c.ellipse(0.5 + 0.16 * math.cos(angle), 0.5 + 0.16 * math.sin(angle), 0.016, 0.016, BLACK)
    c.shade((0, 0.6, 1), (1, 1, 0.6))


@variants(1)
def ladder(c: Canvas, rng: Generator) -> None:
    c.fill(HOLE)
    c.pair(0, 0, 0.08, 1, paint())
    for y in np.arange(0.1, 1, 0.14):
        c.line([(0, y), (1, y)], 2, paint())
