"""What each texture looks like. Every painter draws a different variant each time it is called."""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.canvas import HOLE, Canvas, Ink, grey, paint

Painter = Callable[[Canvas, Generator], None]
PAINTERS: dict[str, tuple[Painter, int]] = {}
RED, BLUE, YELLOW = Ink((205, 30, 30)), Ink((25, 75, 190)), Ink((240, 195, 30))
WHITE, BLACK = grey(240), grey(22)
TRIANGLE = (-0.5, -0.29), (0.5, -0.29), (0, 0.58)


def variants(count: int) -> Callable[[Painter], Painter]:
    def register(painter: Painter) -> Painter:
        PAINTERS[painter.__name__] = painter, count
        return painter

    return register


def _bricks(c: Canvas, rng: Generator, across: int, up: int, joint: float, spread: float = 0.1) -> None:
    c.fill(paint(joint))
    for row in range(up):
        tints = rng.normal(1, spread, across)
        for i in range(-1, across):
            x, y = (i + row % 2 / 2) / across, row / up
            c.rectangle(x + 0.016, y + 0.016, x + 1 / across, y + 1 / up, paint(tints[i]))


@variants(3)
def plain(c: Canvas, rng: Generator) -> None:
    c.weather(0.05, 1.3)


@variants(1)
def glossy(c: Canvas, rng: Generator) -> None:
    c.fill(paint(1, 0.6))


@variants(8)
def asphalt(c: Canvas, rng: Generator) -> None:
    c.fill(paint(1, 0.06))
    for _ in range(rng.integers(3)):
        crack = rng.uniform(0.2, 0.8, 2) + np.cumsum(rng.normal(0, 0.03, (14, 2)), 0)
        c.line(crack.tolist(), 1, paint(0.78))
    c.weather(rng.uniform(0.02, 0.07), 0.3)
    c.weather(0.02, 1.3)


@variants(6)
def paving(c: Canvas, rng: Generator) -> None:
    _bricks(c, rng, int(rng.choice([4, 6, 10])), int(rng.choice([4, 8, 16])), rng.uniform(0.7, 0.9), 0.05)
    c.weather(0.05, 0.8)


@variants(6)
def masonry(c: Canvas, rng: Generator) -> None:
    _bricks(c, rng, int(rng.choice([4, 8])), int(rng.choice([8, 16, 24])), rng.uniform(0.6, 1.2))
    c.weather(0.09)


@variants(6)
def grass(c: Canvas, rng: Generator) -> None:
    for x, y in rng.random((rng.integers(900), 2)):
        c.ellipse(x, y, 0.012, 0.012, Ink((rng.uniform(0, 65), 22, 10), rng.uniform(0.5, 1)))
    c.weather(0.17, 0.4)
    c.weather(0.1, 1.2)


@variants(8)
def leaves(c: Canvas, rng: Generator) -> None:
    """A spray of foliage: closed in the middle, ragged at the rim, lit from above."""
    c.fill(HOLE)
    c.ellipse(0.5, 0.5, 0.27, 0.27, paint(0.45))
    size = rng.uniform(0.01, 0.022)
    for _ in range(46):
        angle, reach, light = rng.uniform(0, math.tau), 0.39 * rng.random() ** 0.5, rng.uniform(0.6, 1.3)
        for dx, dy in rng.normal(0, 0.034, (int(0.4 / size), 2)):
            x, y = 0.5 + reach * math.cos(angle) + dx, 0.5 + reach * math.sin(angle) + dy
            tint = light * rng.uniform(0.65, 1.35) + 4 * dy
            c.ellipse(x, y, size * rng.uniform(0.5, 1.2), size * rng.uniform(0.5, 1.2), paint(tint))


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


@variants(8)
def fence(c: Canvas, rng: Generator) -> None:
    c.fill(HOLE)
    bars, cover = rng.choice([8, 12, 16]), rng.choice([0.2, 0.35, 0.6, 0.85])
    for i in range(bars):
        c.rectangle(i / bars, 0, (i + cover) / bars - 0.008, 0.98, paint(rng.uniform(0.8, 1.15)))
    for y in (0.12, rng.uniform(0.75, 0.93)):
        c.rectangle(0, y, 1, y + 0.05, paint(0.85))
    c.rectangle(0, 0, 0.04, 1, paint(0.9))


def _wall(c: Canvas, rng: Generator) -> None:
    if rng.random() < 0.45:
        _bricks(c, rng, int(rng.choice([4, 10])), int(rng.choice([10, 26])), rng.uniform(0.75, 1.1), 0.08)
    c.weather(rng.uniform(0.02, 0.08), 1.2)


@variants(40)
def facade(c: Canvas, rng: Generator) -> None:
    """One window's worth of one storey."""
    _wall(c, rng)
    x = rng.choice([0.03, 0.15, 0.25, 0.3, 0.33, 0.36])
    low, high = rng.uniform(0.15, 0.36), rng.uniform(0.72, 0.86)
    trim = (WHITE, WHITE, paint(0.65), paint(1.25), grey(70))[rng.integers(5)]
    if rng.random() < 0.5:
        c.rectangle(0, 0.94, 1, 1, paint(1.15))
        c.rectangle(0, 0.91, 1, 0.94, paint(0.6))
    if rng.random() < 0.2:
        c.pair(x - 0.15, low, x, high, Ink(tuple(rng.uniform(30, 120, 3))))
    c.rectangle(x - 0.03, low - 0.03, 1.03 - x, high + 0.03, trim)
    glass = grey(rng.uniform(12, 60), 0.6)
    c.rectangle(x, low, 1 - x, high, glass)
    if rng.random() < 0.25:
        c.ellipse(0.5, high, 0.5 - x, 0.08, glass)
    if rng.random() < 0.4:
        c.rectangle(x, rng.uniform(0.5, high), 1 - x, high, grey(rng.uniform(90, 190)))
    for bar in np.linspace(x, 1 - x, rng.integers(2, 5))[1:-1]:
        c.line([(bar, low), (bar, high)], 2, trim)
    for bar in np.linspace(low, high, rng.integers(2, 5))[1:-1]:
        c.line([(x, bar), (1 - x, bar)], 2, trim)
    c.rectangle(x - 0.04, low - 0.06, 1.04 - x, low - 0.04, paint(0.5))


@variants(24)
def shop(c: Canvas, rng: Generator) -> None:
    _wall(c, rng)
    frame, door = Ink(tuple(rng.choice([10, 25, 60, 170]) + rng.uniform(0, 55, 3))), rng.uniform(0.1, 0.7)
    c.rectangle(0.05, 0, 0.95, 0.92, frame)
    c.rectangle(0.08, 0.12, 0.92, 0.7, grey(rng.uniform(12, 45), 0.6))
    for x, y, w, h in rng.uniform((0.1, 0.14, 0.02, 0.03), (0.8, 0.5, 0.1, 0.18), (rng.integers(14), 4)):
        c.rectangle(x, y, x + w, y + h, Ink(tuple(rng.uniform(20, 130) + rng.uniform(0, 70, 3)), glow=0.06))
    c.rectangle(door, 0, door + 0.22, 0.7, frame)
    c.rectangle(door + 0.02, 0.03, door + 0.2, 0.62, grey(20, 0.5))
    c.text(0.5, 0.82, 0.15, int(rng.integers(4, 9)), (WHITE, YELLOW, WHITE, RED)[rng.integers(4)])


@variants(28)
def sign(c: Canvas, rng: Generator) -> None:
    c.fill(HOLE)
    shape, field = rng.integers(6), (WHITE, BLUE, YELLOW, WHITE, BLUE)[rng.integers(5)]
    if shape < 2:
        c.ellipse(0.5, 0.5, 0.49, 0.49, RED if shape else BLUE)
        c.ellipse(0.5, 0.5, 0.36, 0.36, field if shape else BLUE)
        c.text(0.5, 0.5, 0.45, 2, BLACK if shape else WHITE)
    elif shape == 2:
        flip = rng.choice([-1, 1])
        for size, ink in ((1, RED), (0.62, WHITE)):
            c.polygon([(0.5 + x * size, 0.5 + flip * (y * size - 0.15)) for x, y in TRIANGLE], ink)
        c.text(0.5, 0.5 - 0.12 * flip, 0.25, 1, BLACK)
    elif shape == 3 and rng.random() < 0.5:
        for r, ink in ((0.5, WHITE), (0.33, YELLOW)):
            c.polygon([(0.5 - r, 0.5), (0.5, 0.5 - r), (0.5 + r, 0.5), (0.5, 0.5 + r)], ink)
    else:
        board(c, rng)


@variants(12)
def board(c: Canvas, rng: Generator) -> None:
    field = (WHITE, BLUE, YELLOW, WHITE, Ink((20, 110, 70)))[rng.integers(5)]
    ink, lines = BLACK if field in (WHITE, YELLOW) else WHITE, rng.integers(1, 5)
    c.fill(ink)
    c.rectangle(0.03, 0.03, 0.96, 0.96, field)
    for i in range(lines):
        c.text(0.5, (i + 0.5) / lines, 0.65 / lines, int(2 * lines - 1), ink)


@variants(3)
def sign_back(c: Canvas, rng: Generator) -> None:
    c.fill(HOLE)
    c.ellipse(0.5, 0.5, 0.49, 0.49, paint(rng.uniform(0.6, 1.1)))


@variants(6)
def signal(c: Canvas, rng: Generator) -> None:
    c.fill(WHITE if rng.random() < 0.4 else BLACK)
    c.rectangle(0.1, 0.04, 0.9, 0.96, BLACK)
    lit = rng.integers(3)
    for i, colour in enumerate([(40, 255, 170), (255, 170, 20), (255, 40, 25)]):
        c.ellipse(0.5, 0.2 + 0.3 * i, 0.28, 0.11, Ink(colour, glow=1) if i == lit else grey(42))


@variants(4)
def arrow(c: Canvas, rng: Generator) -> None:
    c.fill(HOLE)
    c.rectangle(0.4, 0, 0.6, 0.65, paint())
    head = [(0.1, 0.62), (0.9, 0.62), (0.5, 1)] if rng.random() < 0.6 else [(0, 0.7), (0.6, 0.45), (0.5, 0.95)]
    c.polygon(head, paint())


def _car_end(c: Canvas, rng: Generator, lamp: Ink, grille: bool) -> None:
    """From the sill up to the windows."""
    c.fill(paint(1, 0.6))
    c.rectangle(0, 0, 1, rng.uniform(0.08, 0.3), grey(28))
    c.rectangle(0, 0.42, 1, 0.44, paint(0.45))
    low, width = rng.uniform(0.5, 0.6), rng.uniform(0.14, 0.27)
    c.pair(0.02, low, width, low + rng.uniform(0.14, 0.24), lamp)
    c.pair(0.02, low, 0.07, low + 0.07, Ink((220, 150, 70)))
    if grille:
        c.rectangle(0.3, low - 0.03, 0.7, low + 0.15, BLACK)
        c.rectangle(0.2, 0.12, 0.8, 0.3, BLACK)
    c.ellipse(0.5, low + 0.13, 0.025, 0.04, grey(190))
    y = 0.26 if grille else rng.choice([0.24, 0.5])
    c.rectangle(0.36, y, 0.64, y + 0.14, YELLOW if not grille and rng.random() < 0.3 else WHITE)
    c.text(0.5, y + 0.07, 0.07, 5, grey(70))


@variants(8)
def car_front(c: Canvas, rng: Generator) -> None:
    _car_end(c, rng, Ink((215, 220, 225), gloss=0.8, glow=rng.choice([0, 0, 0.7])), grille=True)


@variants(8)
def car_back(c: Canvas, rng: Generator) -> None:
    _car_end(c, rng, Ink((170, 18, 18), gloss=0.4, glow=rng.choice([0, 0.1, 0.8])), grille=False)


@variants(5)
def car_side(c: Canvas, rng: Generator) -> None:
    c.fill(paint(1, 0.6))
    c.rectangle(0, 0, 1, 0.08, grey(30))
    c.rectangle(0.25, 0.38, 0.75, 0.43, paint(rng.uniform(0.2, 0.9), 0.4))
    for x in (0.28, 0.47, 0.71):
        c.line([(x, 0.1), (x, 1)], 1, paint(0.5))
    for x in (0.3, 0.49):
        c.rectangle(x, 0.76, x + 0.04, 0.8, paint(0.4))
    c.rectangle(0, 0.58, 0.07, 0.76, Ink((170, 18, 18)))
    c.rectangle(0.93, 0.55, 1, 0.7, grey(210))


@variants(4)
def windscreen(c: Canvas, rng: Generator) -> None:
    c.fill(paint(1, 0.6))
    c.rectangle(0.02, 0.06, 0.97, 0.94, grey(rng.uniform(22, 55), 1))
    c.pair(0.2, 0.06, 0.36, 0.5, grey(14, 0.9))


@variants(4)
def side_windows(c: Canvas, rng: Generator) -> None:
    c.fill(paint(1, 0.6))
    c.rectangle(rng.uniform(0, 0.12), 0.06, 0.98, 0.9, grey(rng.uniform(18, 45), 1))
    for x in (0.24, 0.53):
        c.rectangle(x, 0, x + 0.03, 1, paint(rng.choice([0.15, 1]), 0.5))


@variants(6)
def livery(c: Canvas, rng: Generator) -> None:
    c.fill(paint(1, 0.3))
    ink = (RED, BLUE, BLACK, YELLOW)[rng.integers(4)]
    c.text(0.5, 0.58, 0.22, 6, ink)
    c.rectangle(0, 0.15, 1, rng.uniform(0.15, 0.3), ink)
    c.pair(0, 0, 0.015, 1, grey(110))


@variants(5)
def wheel(c: Canvas, rng: Generator) -> None:
    c.fill(BLACK._replace(opaque=False))
    c.ellipse(0.5, 0.5, 0.5, 0.5, grey(10))
    c.ellipse(0.5, 0.5, 0.43, 0.43, grey(32))
    c.ellipse(0.5, 0.5, 0.29, 0.29, grey(rng.uniform(110, 200), 0.3))
    for angle in np.linspace(0, math.tau, rng.integers(6, 9))[1:]:
        c.ellipse(0.5 + 0.18 * math.cos(angle), 0.5 + 0.18 * math.sin(angle), 0.055, 0.055, BLACK)


@variants(1)
def spoked(c: Canvas, rng: Generator) -> None:
    c.fill(BLACK._replace(opaque=False))
    c.ellipse(0.5, 0.5, 0.5, 0.5, grey(30))
    c.ellipse(0.5, 0.5, 0.43, 0.43, grey(140))
    c.ellipse(0.5, 0.5, 0.4, 0.4, grey(60)._replace(opaque=False))
    for dx, dy in ((0.4, 0), (0.2, 0.35), (-0.2, 0.35)):
        c.line([(0.5 - dx, 0.5 - dy), (0.5 + dx, 0.5 + dy)], 2, grey(110))


@variants(6)
def cloth(c: Canvas, rng: Generator) -> None:
    if rng.random() < 0.1:
        for y in np.arange(0, 1, 0.2):
            c.rectangle(0, y, 1, y + 0.08, paint(0.6))
    c.weather(0.16, 1.7)
