"""Textures of road signs and traffic lights."""

import math

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.artwork.palette import (
    BLACK,
    BLUE,
    GREEN,
    ORANGE,
    RED,
    WHITE,
    YELLOW,
    variants,
)
from perception_datasets.world.assets.canvas import HOLE, Canvas, Ink, grey, paint
from perception_datasets.world.assets.mesh import pick

LAMPS = [(40, 255, 170), (255, 170, 20), (255, 40, 25)]


def _regular(c: Canvas, corners: int, radius: float, turn: float, ink: Ink, y: float = 0.5) -> None:
    """A regular polygon with a corner `turn` radians from the top."""
    angles = turn + np.arange(corners) * math.tau / corners
    c.polygon([(0.5 + radius * math.sin(a), y + radius * math.cos(a)) for a in angles], ink)


def _arrow(c: Canvas, x: float, y: float, size: float, angle: float, ink: Ink) -> None:
    outline = np.array([(-0.2, -1), (0.2, -1), (0.2, 0.2), (0.65, 0.2), (0, 1), (-0.65, 0.2), (-0.2, 0.2)])
    turn = np.array([(math.cos(angle), math.sin(angle)), (-math.sin(angle), math.cos(angle))])
    c.polygon((outline @ turn * size + (x, y)).tolist(), ink)


def _walker(c: Canvas, y: float, size: float, ink: Ink) -> None:
    c.ellipse(0.5, y + 0.8 * size, 0.2 * size, 0.2 * size, ink)
    for stroke in ([(0, 0.6), (0, -0.1), (0.45, -1)], [(0, -0.1), (-0.45, -1)], [(-0.45, 0), (0, 0.5), (0.45, 0.1)]):
        c.line([(0.5 + dx * size, y + dy * size) for dx, dy in stroke], int(36 * size), ink)


def _symbol(c: Canvas, rng: Generator, y: float, size: float, ink: Ink) -> None:
    kind = rng.integers(4)
    if kind == 0:
        _walker(c, y, size, ink)
    elif kind == 1:
        c.write(0.5, y, 1.7 * size, str(10 * rng.integers(2, 9)), ink)
    else:
        _arrow(c, 0.5, y, size, pick(rng, [0, 0, 1.57, -1.57, 2.36]), ink)


@variants(40)
def sign(c: Canvas, rng: Generator) -> None:
    c.fill(HOLE)
    kind = c.in_turn(["limit", "limit", "order", "ban", "warning", "warning", "diamond", "diamond", "stop", "square"])
    if kind == "limit":
        _regular(c, 24, 0.49, 0, RED)
        _regular(c, 24, 0.37, 0, WHITE)
        _symbol(c, rng, 0.5, 0.26, BLACK)
    elif kind == "order":
        _regular(c, 24, 0.49, 0, WHITE)
        _regular(c, 24, 0.46, 0, BLUE)
        _symbol(c, rng, 0.5, 0.32, WHITE)
    elif kind == "ban":
        _regular(c, 24, 0.49, 0, RED)
        if rng.random() < 0.4:
            c.rectangle(0.14, 0.42, 0.86, 0.58, WHITE)
        else:
            _regular(c, 24, 0.37, 0, BLUE)
            c.line([(0.22, 0.78), (0.78, 0.22)], 12, RED)
    elif kind == "warning":
        turn, y = pick(rng, [(0, 0.35), (0, 0.35), (math.pi, 0.65)])
        _regular(c, 3, 0.58, turn, RED, y)
        _regular(c, 3, 0.38, turn, pick(rng, [WHITE, WHITE, YELLOW]), y)
        if not turn:
            _symbol(c, rng, 0.37, 0.15, BLACK)
    elif kind == "diamond" and rng.random() < 0.25:
        _regular(c, 4, 0.5, 0, WHITE)
        _regular(c, 4, 0.32, 0, YELLOW)
    elif kind == "diamond":
        field = pick(rng, [YELLOW, YELLOW, ORANGE, Ink((200, 225, 50))])
        for radius, ink in ((0.5, field), (0.47, BLACK), (0.445, field)):
            _regular(c, 4, radius, 0, ink)
        _symbol(c, rng, 0.5, 0.23, BLACK)
    elif kind == "stop":
        _regular(c, 8, 0.52, math.pi / 8, WHITE)
        _regular(c, 8, 0.48, math.pi / 8, RED)
        c.write(0.5, 0.5, 0.3, "STOP", WHITE)
    else:
        c.rounded(0.03, 0.03, 0.97, 0.97, 0.06, WHITE)
        c.rounded(0.06, 0.06, 0.94, 0.94, 0.05, BLUE)
        if rng.random() < 0.5:
            c.write(0.5, 0.5, 0.8, "P", WHITE)
        else:
            _regular(c, 3, 0.46, 0, WHITE, 0.4)
            _walker(c, 0.42, 0.2, BLACK)
    c.weather(0.05, 1.4)


@variants(16)
def board(c: Canvas, rng: Generator) -> None:
    field = c.in_turn([WHITE, BLUE, YELLOW, WHITE, GREEN, GREEN, BLUE, Ink((110, 65, 40))])
    ink = BLACK if field in (WHITE, YELLOW) else WHITE
    lines = int(rng.integers(2, 5))
    c.fill(field)
    c.rounded(0.015, 0.015, 0.98, 0.98, 0.05, ink)
    c.rounded(0.035, 0.035, 0.96, 0.96, 0.04, field)
    for y in 0.08 + 0.84 * (np.arange(lines) + 0.5) / lines:
        c.text(0.58, y, 0.48 / lines, 2 * lines + 1, ink)
        _arrow(c, 0.15, y, 0.08, pick(rng, [0, 1.57, -1.57]), ink)
    c.weather(0.04, 1.4)


@variants(6)
def notice(c: Canvas, rng: Generator) -> None:
    """The upright white rectangle of American speed limits and parking rules."""
    ink = pick(rng, [BLACK, BLACK, RED, GREEN])
    c.fill(WHITE)
    c.rounded(0.03, 0.03, 0.96, 0.96, 0.06, ink)
    c.rounded(0.055, 0.05, 0.935, 0.94, 0.05, WHITE)
    for y in (0.82, 0.64):
        c.text(0.5, y, 0.2, 5, ink)
    _symbol(c, rng, 0.3, 0.22, ink)


@variants(4)
def chevrons(c: Canvas, rng: Generator) -> None:
    field, ink = c.in_turn([(WHITE, RED), (YELLOW, BLACK), (BLACK, WHITE), (BLUE, WHITE)])
    c.fill(field)
    c.polygon([(0.15, 0), (0.5, 0), (0.9, 0.5), (0.5, 1), (0.15, 1), (0.55, 0.5)], ink)


@variants(4)
def street_name(c: Canvas, rng: Generator) -> None:
    field, ink = c.in_turn([(WHITE, BLACK), (GREEN, WHITE), (BLUE, WHITE)])
    c.fill(ink)
    c.rectangle(0.015, 0.07, 0.98, 0.93, field)
    for x in np.arange(0.08, 0.88, 0.075):
        c.line([(x + rng.uniform(0, 0.05), y) for y in (0.27, 0.45, rng.uniform(0.55, 0.78))], 3, ink)


@variants(6)
def sign_back(c: Canvas, rng: Generator) -> None:
    c.fill(HOLE)
    corners, radius = c.in_turn([(24, 0.49), (24, 0.49), (3, 0.5), (4, 0.5)])
    _regular(c, corners, radius, 0, paint(rng.uniform(0.6, 1.1)))
    for y in (0.38, 0.6):
        c.rectangle(0.3, y, 0.7, y + 0.03, paint(0.5))
    c.weather(0.06, 1.4)


@variants(5)
def signal(c: Canvas, rng: Generator) -> None:
    """Three lamps, one of them lit, in a housing of the face's colour."""
    lit = c.in_turn([0, 2, 0, 2, 1])
    for i, colour in enumerate(LAMPS):
        y = (i + 0.5) / 3
        c.line([(0, i / 3), (1, i / 3)], 1, paint(0.5))
        c.ellipse(0.5, y + 0.01, 0.42, 0.15, grey(12))
        c.ellipse(0.5, y, 0.33, 0.115, Ink(colour, glow=1) if i == lit else Ink(tuple(22 + 0.12 * np.array(colour))))


@variants(2)
def crossing_signal(c: Canvas, rng: Generator) -> None:
    lit = c.in_turn([0, 1])
    for i, colour in enumerate(LAMPS[::2]):
        c.ellipse(0.5, 0.25 + 0.5 * i, 0.42, 0.22, grey(14))
        _walker(c, 0.25 + 0.5 * i, 0.19, Ink(colour, glow=1) if i == lit else grey(45))


@variants(4)
def backplate(c: Canvas, rng: Generator) -> None:
    c.fill(HOLE)
    c.rounded(0, 0, 1, 1, 0.08, pick(rng, [WHITE, WHITE, YELLOW, BLACK]))
    c.rounded(0.09, 0.045, 0.9, 0.95, 0.06, BLACK)


@variants(1)
def lantern(c: Canvas, rng: Generator) -> None:
    c.fill(Ink((225, 215, 190), gloss=0.5, glow=0.5))
