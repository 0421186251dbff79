"""Textures of buildings, each one bay of one storey."""

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.artwork.palette import BLACK, RED, WHITE, YELLOW, any_colour, variants
from perception_datasets.world.assets.artwork.surfaces import bricks
from perception_datasets.world.assets.canvas import Canvas, Ink, grey, paint
from perception_datasets.world.assets.mesh import pick


def _wall(c: Canvas, rng: Generator) -> None:
    kind = rng.random()
    if kind < 0.4:
        bricks(c, rng, *pick(rng, [(10, 26), (10, 26), (4, 10), (2, 4)]), rng.uniform(0.72, 1.1), 0.08)
    elif kind < 0.52:
        for y in np.arange(0, 1, 1 / 16):
            c.line([(0, y), (1, y)], 1, paint(0.72))
    c.weather(rng.uniform(0.02, 0.07), 1.1)
    c.streak(rng.uniform(0.01, 0.04))


def _pane(c: Canvas, rng: Generator, left: float, low: float, right: float, high: float) -> None:
    """Glass in the shadow of its reveal, with a blind or curtains."""
    c.rectangle(left, low, right, high, grey(rng.uniform(14, 70), 0.8))
    drape = grey(rng.uniform(90, 190), 0.4)
    if rng.random() < 0.35:
        c.rectangle(left, rng.uniform((low + high) / 2, high), right, high, drape)
    elif rng.random() < 0.5:
        for x in np.arange(0, 0.25 * (right - left), 0.03):
            c.rectangle(left + x, low, left + x + 0.015, high, drape)
            c.rectangle(right - x - 0.015, low, right - x, high, drape)
    c.line([(left + 0.01, low), (left + 0.01, high - 0.01), (right, high - 0.01)], 3, grey(18))


@variants(44)
def facade(c: Canvas, rng: Generator) -> None:
    _wall(c, rng)
    x = pick(rng, [0.05, 0.15, 0.25, 0.3, 0.33, 0.36])
    low = rng.uniform(0.15, 0.36)
    high = rng.uniform(0.72, 0.84)
    trim = pick(rng, [WHITE, WHITE, paint(0.65), paint(1.25), grey(70)])
    if rng.random() < 0.5:
        c.rectangle(0, 0.94, 1, 1, paint(1.15))
        c.rectangle(0, 0.91, 1, 0.94, paint(0.6))
    if rng.random() < 0.2:
        c.pair(x - 0.17, low, x, high, any_colour(rng, 30, 130))
        for y in np.arange(low, high, 0.04):
            c.pair(x - 0.15, y, x - 0.05, y, grey(35))
    if rng.random() < 0.2:
        c.ellipse(0.5, high, 0.53 - x, 0.1, trim)
        c.ellipse(0.5, high, 0.5 - x, 0.07, grey(30, 0.6))
    elif rng.random() < 0.3:
        c.rectangle(x - 0.06, high + 0.04, 1.06 - x, high + 0.06, paint(0.55))
        c.polygon([(x - 0.07, high + 0.06), (1.07 - x, high + 0.06), (0.5, high + 0.14)], paint(1.2))
    c.rectangle(x - 0.03, low - 0.03, 1.03 - x, high + 0.03, trim)
    _pane(c, rng, x, low, 1 - x, high)
    for bar in np.linspace(x, 1 - x, rng.integers(2, 5))[1:-1]:
        c.line([(bar, low), (bar, high)], 2, trim)
    for bar in np.linspace(low, high, rng.integers(2, 5))[1:-1]:
        c.line([(x, bar), (1 - x, bar)], 2, trim)
    c.rectangle(x - 0.04, low - 0.06, 1.04 - x, low - 0.04, paint(0.5))
    if rng.random() < 0.15:
        c.rectangle(0.55, 0.02, 0.8, 0.16, grey(195))
        c.ellipse(0.64, 0.09, 0.055, 0.055, grey(70))


@variants(10)
def curtain_wall(c: Canvas, rng: Generator) -> None:
    hue = np.array(pick(rng, [(0.7, 0.95, 1.15), (0.75, 1, 1), (1, 1, 1.05)])) * rng.uniform(35, 110)
    panes = int(rng.integers(2, 5))
    mullion = grey(pick(rng, [30, 90, 190]))
    for i in range(panes):
        c.rectangle(i / panes, 0, (i + 1) / panes, 1, Ink(tuple(hue * rng.uniform(0.8, 1.2)), gloss=1))
    spandrel = rng.uniform(0.12, 0.42)
    c.rectangle(0, 0, 1, spandrel, pick(rng, [paint(), Ink(tuple(hue * 0.7), gloss=0.8)]))
    c.line([(0, spandrel), (1, spandrel)], 2, mullion)
    for x in np.linspace(0, 1, panes + 1):
        c.line([(x, 0), (x, 1)], 2, mullion)
    c.reflect(rng.uniform(8, 35))


@variants(5)
def cladding(c: Canvas, rng: Generator) -> None:
    for x in np.arange(0, 1, 1 / pick(rng, [3, 12, 16])):
        c.line([(x, 0), (x, 1)], 2, paint(0.75))
    c.line([(0, 0), (1, 0)], 2, paint(0.7))
    if rng.random() < 0.3:
        c.rectangle(0.04, 0.62, 0.96, 0.82, grey(45, 0.7))
    c.streak(0.05)


@variants(6)
def garage(c: Canvas, rng: Generator) -> None:
    _wall(c, rng)
    c.rectangle(0.14, 0, 0.86, 0.78, grey(30))
    colour = np.array(pick(rng, [grey(200), grey(130), any_colour(rng, 40, 150)]).colour)
    for y in np.arange(pick(rng, [0, 0, 0, 0.5]), 0.72, 0.05):
        c.rectangle(0.16, y, 0.84, y + 0.05, Ink(tuple(colour)))
        c.line([(0.16, y), (0.84, y)], 1, Ink(tuple(0.65 * colour)))
    c.shade((0, 0.2), (0.75, 1))


@variants(24)
def shop(c: Canvas, rng: Generator) -> None:
    _wall(c, rng)
    frame = Ink(tuple(pick(rng, [10, 25, 60, 170]) + rng.uniform(0, 55, 3)))
    door = rng.uniform(0.1, 0.7)
    c.rectangle(0.05, 0, 0.95, 0.92, frame)
    c.rectangle(0.08, 0.12, 0.92, 0.7, grey(rng.uniform(14, 55), 0.8)._replace(glow=0.1))
    for x, y, w, h in rng.uniform((0.1, 0.14, 0.01, 0.02), (0.82, 0.52, 0.08, 0.16), (rng.integers(36), 4)):
        c.rectangle(x, y, x + w, y + h, any_colour(rng, 20, 180, 0.12))
    for x in np.linspace(0.08, 0.92, rng.integers(2, 6)):
        c.line([(x, 0.1), (x, 0.7)], 2, frame)
    c.rectangle(door, 0, door + 0.22, 0.7, frame)
    c.rectangle(door + 0.02, 0.03, door + 0.2, 0.62, grey(20, 0.5))
    c.rectangle(0.05, 0.69, 0.95, 0.72, grey(18))
    c.text(0.5, 0.82, 0.15, int(rng.integers(4, 9)), pick(rng, [WHITE, YELLOW, WHITE, RED])._replace(glow=0.2))
    c.shade((0, 0.15), (0.75, 1))
    c.reflect(30)


@variants(8)
def poster(c: Canvas, rng: Generator) -> None:
    c.fill(grey(60))
    c.rectangle(0.02, 0.03, 0.98, 0.97, any_colour(rng, 40, 255, 0.08))
    for x, y, rx, ry in rng.uniform((0.25, 0.25, 0.04, 0.05), (0.75, 0.6, 0.22, 0.22), (7, 4)):
        c.ellipse(x, y, rx, ry, any_colour(rng, glow=0.08))
    c.text(0.5, 0.8, 0.19, 7, pick(rng, [WHITE, BLACK, RED, YELLOW]))
    c.text(0.5, 0.14, 0.09, 14, pick(rng, [WHITE, BLACK]))
    c.weather(0.1, 1.6)
