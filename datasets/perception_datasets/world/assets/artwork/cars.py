"""Textures of cars. Those of an end show its right half only, from the middle outwards."""

import math

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.artwork.palette import (
    BLACK,
    BLUE,
    CHROME,
    WHITE,
    YELLOW,
    any_colour,
    variants,
)
from perception_datasets.world.assets.canvas import Canvas, Ink, grey, paint
from perception_datasets.world.assets.mesh import pick

PAINT = paint(1, 0.8)
SEAM = paint(0.62, 0.5)
AMBER = Ink((215, 135, 45), gloss=0.5)


def head_lamp(rng: Generator) -> Ink:
    return Ink((215, 218, 220), gloss=0.9, glow=pick(rng, [0.05, 0.15, 0.8]))


def tail_lamp(rng: Generator) -> Ink:
    glow = pick(rng, [0.06, 0.15, 0.8])
    return Ink((rng.uniform(115, 160) + 80 * glow, 20, 22), gloss=0.6, glow=glow)


def soil(c: Canvas, rng: Generator) -> None:
    """Road dirt low down, and the uneven reflections of the street above it."""
    c.shade((0, 0.3, 0.7, 1), (rng.uniform(0.6, 0.85), 0.92, 1, 1.03))
    c.weather(rng.uniform(0.02, 0.05), 1.7)
    c.reflect(rng.uniform(4, 24))


def grille(c: Canvas, rng: Generator, width: float, low: float, high: float) -> None:
    slant = rng.uniform(-0.05, 0.1)
    outline = [(0, low), (width - slant, low), (width, high), (0, high)]
    c.polygon(outline, grey(14))
    bar = pick(rng, [CHROME, grey(48), grey(60)])
    if rng.random() < 0.75:
        for y in np.arange(low + 0.03, high, rng.uniform(0.045, 0.08)):
            c.line([(0, y), (width - 0.05, y)], 1, bar)
    else:
        for x in np.arange(0.03, width - 0.04, 0.05):
            c.line([(x, low), (x, high)], 2, bar)
    c.line(outline, 2, bar)


@variants(18)
def car_front(c: Canvas, rng: Generator) -> None:
    c.fill(PAINT)
    if rng.random() < 0.2:
        c.rectangle(0, 0, 1, 0.5, grey(rng.uniform(35, 60), 0.1))
    c.rectangle(0, 0, 1, rng.uniform(0.04, 0.12), BLACK)
    c.line([(0, 0.53), (1, 0.55)], 1, SEAM)
    inner = rng.uniform(0.36, 0.52)
    low = rng.uniform(0.6, 0.74)
    grille(c, rng, rng.uniform(0.35, 0.55), 0.12, rng.uniform(0.26, 0.4))
    grille(c, rng, inner - 0.03, pick(rng, [0.2, low - 0.08, low, low]), 0.88)
    c.ellipse(0, 0.77, 0.05, 0.08, CHROME)
    c.rounded(0.6, 0.16, 0.82, rng.uniform(0.28, 0.4), 0.04, BLACK)
    c.ellipse(0.7, 0.24, 0.035, 0.05, CHROME)
    sweep = rng.uniform(0, 0.14)
    housing = [(inner + 0.04, low), (0.82, low), (0.98, low + sweep + 0.05), (0.98, 0.94), (inner, 0.92 - sweep)]
    c.polygon(housing, grey(rng.uniform(50, 160), 1))
    c.line([*housing, housing[0]], 2, BLACK)
    lamp = head_lamp(rng)
    for x in (inner + 0.13, 0.75):
        c.ellipse(x, low / 2 + 0.45, 0.06, 0.4 * (0.92 - low), lamp)
    c.rectangle(0.87, low + 0.1, 0.94, 0.87, pick(rng, [AMBER, CHROME]))
    soil(c, rng)


@variants(22)
def car_back(c: Canvas, rng: Generator) -> None:
    c.fill(PAINT)
    bumper = rng.uniform(0.36, 0.46)
    if rng.random() < 0.3:
        c.rectangle(0, 0, 1, bumper, grey(rng.uniform(30, 58), 0.1))
    c.rounded(-0.2, -0.1, rng.uniform(0.7, 1.2), rng.uniform(0.1, 0.24), 0.06, grey(25))
    c.ellipse(0.5, 0.06, 0.04, 0.04, pick(rng, [CHROME, BLACK]))
    c.rectangle(0, bumper - 0.03, 1, bumper, paint(1.18, 0.8))
    c.line([(0, bumper), (1, bumper + 0.02)], 2, SEAM)
    c.line([(0.55, bumper), (0.62, 0.6), (0.64, 1)], 1, SEAM)
    c.rectangle(0.58, 0.24, 0.75, 0.27, Ink((130, 20, 20)))
    c.polygon([(0, 0.5), (0.3, 0.5), (0.36, 0.73), (0, 0.73)], paint(0.75, 0.5))
    c.rectangle(0, 0.72, 0.36, 0.75, pick(rng, [CHROME, SEAM, BLACK]))
    c.ellipse(0, 0.84, 0.045, 0.05, CHROME)
    c.text(0.3, 0.83, 0.06, 4, CHROME)
    lamp = tail_lamp(rng)
    inner, low, high = pick(rng, [(0.42, 0.7, 0.89), (0.52, 0.66, 0.88), (0.62, 0.62, 0.92), (0.67, 0.52, 0.99)])
    outer = rng.uniform(0.88, 1)
    if rng.random() < 0.5:
        c.rounded(inner - 0.015, low - 0.015, outer + 0.015, high + 0.015, 0.06, BLACK)
        c.rounded(inner, low, outer, high, 0.06, lamp)
    else:
        outline = [(inner, high - 0.04), (inner + 0.07, low + 0.03), (0.82, low), (1, high - 0.08), (1, high + 0.02)]
        c.polygon(outline, lamp)
        c.line([*outline, outline[0]], 1, BLACK)
    if rng.random() < 0.15:
        c.rectangle(0, high - 0.08, inner + 0.05, high - 0.03, lamp)
    middle = (low + high) / 2
    c.ellipse(0.77, middle + 0.03, 0.05, 0.05, lamp._replace(colour=(225, 45, 35)))
    c.rectangle(inner + 0.07, middle - 0.06, 0.85, middle - 0.02, pick(rng, [AMBER, CHROME, CHROME]))
    soil(c, rng)


@variants(8)
def car_side(c: Canvas, rng: Generator) -> None:
    """Below the windows, with the wheel arches cut out at 0.07 to 0.29 and 0.71 to 0.93."""
    c.fill(PAINT)
    crease = rng.uniform(0.72, 0.84)
    c.line([(0, crease + 0.03), (1, crease)], 3, paint(1.2, 1))
    c.line([(0, crease), (1, crease - 0.03)], 2, paint(0.78, 0.8))
    c.rectangle(0.3, 0.3, 0.7, 0.36, pick(rng, [BLACK, paint(0.7, 0.8), paint(0.85, 0.8)]))
    trim = pick(rng, [grey(34), paint(0.75, 0.5), paint(1.1, 0.8)])
    c.rectangle(0, 0, 1, 0.1, trim)
    c.line([(0.24, 1), (0.25, 0.72), (0.33, 0.12), (0.68, 0.12), (0.69, 0.7), (0.68, 1)], 1, SEAM)
    c.line([(0.45, 1), (0.46, 0.12)], 1, SEAM)
    for x in (0.27, 0.475):
        c.rounded(x, 0.74, x + 0.04, 0.8, 0.01, paint(0.4))
    for x in (0.18, 0.82):
        c.ellipse(x, 0.16, 0.122, 0.58, trim)
        c.ellipse(x, 0.16, 0.104, 0.5, grey(10)._replace(opaque=False))
    soil(c, rng)


def glass(c: Canvas, rng: Generator, left: float, bottom: float, right: float, top: float) -> None:
    """A pane in its black seal, with the far windows and the seats dimly behind it."""
    level = rng.uniform(16, 50)
    width = right - left
    height = top - bottom
    c.rounded(left, bottom, right, top, 0.04, grey(14, 0.5))
    c.rounded(left + 0.02, bottom + 0.04 * height, right - 0.02, top - 0.04 * height, 0.04, grey(level, 1))
    beyond = Ink(tuple(level * rng.uniform(1.2, 2.3) * np.array([0.9, 1, 1.03])), gloss=1)
    c.rounded(left + 0.12 * width, bottom + 0.3 * height, right - 0.12 * width, top - 0.2 * height, 0.05, beyond)
    for share in (0.3, 0.7):
        x = left + share * width
        c.ellipse(x, bottom + 0.45 * height, 0.07 * width, 0.17 * height, grey(0.6 * level, 1))
        c.ellipse(x, bottom + 0.2 * height, 0.14 * width, 0.15 * height, grey(0.6 * level, 1))


@variants(6)
def windscreen(c: Canvas, rng: Generator) -> None:
    c.fill(PAINT)
    glass(c, rng, 0, rng.uniform(0.02, 0.14), 1, 0.97)
    c.line([(0.5, 0.14), (0.78, 0.2)], 2, grey(10))
    c.reflect(c.in_turn([10, 30, 65]))


@variants(8)
def rear_window(c: Canvas, rng: Generator) -> None:
    c.fill(PAINT)
    low = rng.uniform(0.08, 0.24)
    glass(c, rng, 0.02, low, 0.98, 0.92)
    c.line([(0.5, low + 0.04), (0.72, low + 0.08)], 2, grey(10))
    c.rectangle(0.4, 0.92, 0.6, 0.96, tail_lamp(rng))
    c.reflect(c.in_turn([8, 20, 45]))


@variants(8)
def side_windows(c: Canvas, rng: Generator) -> None:
    c.fill(PAINT)
    back = rng.uniform(0, 0.14)
    c.rectangle(back, 0.06, 1, 0.96, pick(rng, [BLACK, BLACK, CHROME, PAINT]))
    for left, right in ((back, 0.24), (0.25, 0.54), (0.56, 1)):
        glass(c, rng, left, 0.1, right, 0.93)
    c.reflect(c.in_turn([8, 20, 45]))


@variants(6)
def van_side(c: Canvas, rng: Generator) -> None:
    c.fill(paint(1, 0.5))
    for left, right in ((0.03, 0.33), (0.37, 0.66)):
        c.rounded(left, 0.1, right, 0.72, 0.03, paint(0.85, 0.5))
        c.rounded(left + 0.008, 0.1, right - 0.008, 0.7, 0.03, paint(0.98, 0.5))
    for x in (0.35, 0.68):
        c.line([(x, 0), (x, 0.9)], 1, SEAM)
    glass(c, rng, 0.7, 0.02, 1, 0.75)
    if rng.random() < 0.6:
        c.text(0.35, 0.5, 0.16, 6, any_colour(rng, 0, 170))
        c.text(0.35, 0.28, 0.08, 12, BLACK)
    c.weather(0.03, 1.6)
    c.reflect(12)


@variants(6)
def van_doors(c: Canvas, rng: Generator) -> None:
    c.fill(paint(1, 0.5))
    glazed = rng.random() < 0.5
    for left in (0.07, 0.53):
        c.rounded(left, 0.12, left + 0.4, 0.72, 0.04, grey(28, 1) if glazed else paint(0.88, 0.5))
    if not glazed:
        c.text(0.5, 0.5, 0.17, 7, any_colour(rng, 0, 170))
    c.line([(0.5, 0), (0.5, 0.95)], 1, SEAM)
    c.pair(0, 0.76, 0.04, 0.84, BLACK)
    c.rectangle(0.42, 0.95, 0.58, 0.99, Ink((150, 20, 20), glow=0.1))
    c.weather(0.05, 1.6)


@variants(6)
def plate(c: Canvas, rng: Generator) -> None:
    c.fill(BLACK)
    c.rectangle(0.015, 0.08, 0.985, 0.92, pick(rng, [WHITE, WHITE, WHITE, YELLOW])._replace(glow=0.04))
    c.rectangle(0.015, 0.08, 0.08, 0.92, pick(rng, [BLUE, WHITE]))
    for x in np.delete(np.linspace(0.12, 0.86, 8), rng.integers(1, 5)):
        c.rectangle(x, 0.24, x + 0.07, 0.76, grey(35))
        nick = x + rng.uniform(0, 0.04)
        c.rectangle(nick, rng.uniform(0.24, 0.45), nick + 0.035, rng.uniform(0.55, 0.76), grey(220))


@variants(10)
def wheel(c: Canvas, rng: Generator) -> None:
    c.fill(BLACK._replace(opaque=False))
    rim = rng.uniform(0.29, 0.37)
    metal = grey(pick(rng, [55, 110, 140, 165]), 0.4)
    for radius, ink in ((0.5, grey(24)), (0.45, grey(36)), (rim + 0.03, grey(22)), (rim, metal)):
        c.ellipse(0.5, 0.5, radius, radius, ink)
    alloy = rng.random() < 0.7
    spokes = pick(rng, [5, 5, 6, 7, 10])
    if alloy:
        c.ellipse(0.5, 0.5, rim - 0.03, rim - 0.03, grey(16))
    for angle in np.arange(spokes) * math.tau / spokes:
        x, y = rim * np.array([math.cos(angle), math.sin(angle)])
        if alloy:
            c.line([(0.5, 0.5), (0.5 + x, 0.5 + y)], 50 // spokes, metal)
        else:
            c.ellipse(0.5 + 0.7 * x, 0.5 + 0.7 * y, 0.035, 0.035, BLACK)
    c.ellipse(0.5, 0.5, 0.08, 0.08, metal)
    c.ellipse(0.5, 0.5, 0.035, 0.035, grey(50))
    c.shade((0, 0.6, 1), (1, 1, 0.6))
