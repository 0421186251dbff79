"""Drawing a texture. Coordinates run from 0 to 1, rightwards and upwards."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from perception_datasets.world.assets.mesh import T

SIDE = 128


class Ink(NamedTuple):
    """A texel shows `colour` plus `tint` times its face's colour, so one texture serves every paint."""

    colour: tuple[float, ...] = (0, 0, 0)
    tint: float = 0
    """0 to 2."""
    gloss: float = 0
    glow: float = 0
    opaque: bool = True


def paint(tint: float = 1, gloss: float = 0) -> Ink:
    return Ink(tint=tint, gloss=gloss)


def grey(level: float, gloss: float = 0) -> Ink:
    return Ink((level, level, level), gloss=gloss)


HOLE = Ink(tint=0.8, opaque=False)


@cache
def _font(pixels: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(pixels)


def noise(rng: Generator, slope: float, side: int = SIDE) -> NDArray[np.float32]:
    """Tileable noise of unit variance whose amplitude falls as frequency ** -slope."""
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    frequency[0, 0] = 1
    values = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((side, side))) / frequency**slope)
    return ((values - values.mean()) / values.std()).astype(np.float32)


class Canvas:
    def __init__(self, rng: Generator, variant: int = 0) -> None:
        self.rng = rng
        self.variant = variant
        self.reflection = np.zeros((SIDE, SIDE), np.float32)
        self.gain = np.ones((SIDE, SIDE), np.float32)
        self.inks = [paint()]
        self.image = Image.new("I", (SIDE, SIDE))
        self.draw = ImageDraw.Draw(self.image)
        self.draw.fontmode = "1"

    def in_turn(self, options: Sequence[T]) -> T:
        """Successive variants take successive options, so that none is left out by chance."""
        return options[self.variant % len(options)]

    def _index(self, ink: Ink) -> int:
        self.inks.append(ink)
        return len(self.inks) - 1

    @staticmethod
    def _pixels(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
        return [(x * SIDE, (1 - y) * SIDE) for x, y in points]

    def fill(self, ink: Ink) -> None:
        self.rectangle(0, 0, 1, 1, ink)

    def rectangle(self, left: float, bottom: float, right: float, top: float, ink: Ink) -> None:
        self.polygon([(left, bottom), (right, bottom), (right, top), (left, top)], ink)

    def pair(self, left: float, bottom: float, right: float, top: float, ink: Ink) -> None:
        """A rectangle and its mirror image."""
        self.rectangle(left, bottom, right, top, ink)
        self.rectangle(1 - right, bottom, 1 - left, top, ink)

    def polygon(self, points: Sequence[tuple[float, float]], ink: Ink) -> None:
        self.draw.polygon(self._pixels(points), self._index(ink))

    def ellipse(self, x: float, y: float, rx: float, ry: float, ink: Ink) -> None:
        self.draw.ellipse(self._pixels([(x - rx, y + ry), (x + rx, y - ry)]), self._index(ink))

    def line(self, points: Sequence[tuple[float, float]], width: int, ink: Ink) -> None:
        self.draw.line(self._pixels(points), self._index(ink), width)

    def rounded(self, left: float, bottom: float, right: float, top: float, radius: float, ink: Ink) -> None:
        self.draw.rounded_rectangle(self._pixels([(left, top), (right, bottom)]), int(radius * SIDE), self._index(ink))

    def write(self, x: float, y: float, height: float, word: str, ink: Ink) -> None:
        font = _font(max(int(height * SIDE), 4))
        self.draw.text((x * SIDE, (1 - y) * SIDE), word, self._index(ink), font, "mm", stroke_width=int(height > 0.14))

    def text(self, x: float, y: float, height: float, letters: int, ink: Ink) -> None:
        self.write(x, y, height, "".join(self.rng.choice(list("ABCDEGHKLMNORSTUaeinorstu2350"), letters)), ink)

    def weather(self, amount: float, slope: float = 1) -> None:
        self.gain *= np.exp(amount * noise(self.rng, slope))

    def shade(self, heights: Sequence[float], gains: Sequence[float]) -> None:
        """Brighten or darken by height, smoothly between the given ones."""
        self.gain *= np.interp(np.linspace(0, 1, SIDE), heights, gains)[:, None]

    def streak(self, amount: float) -> None:
        """The upright stains that rain leaves."""
        self.gain *= np.exp(amount * noise(self.rng, 0.9)[np.arange(SIDE) // 16])

    def reflect(self, level: float) -> None:
        """Ragged patches of light on whatever is glossy, like the trees and houses that paint and glass mirror."""
        self.reflection += level * (0.4 + 1.5 * noise(self.rng, 1.6)).clip(0, 1)

    def texels(self) -> NDArray[np.float32]:
        """(7, SIDE, SIDE) from 0 to 255, bottom row first: colour, then the other fields of `Ink`."""
        inks = np.array([(*ink.colour, *ink[1:]) for ink in self.inks]) * (1, 1, 1, 127.5, 255, 255, 255)
        texels = inks.T.astype(np.float32).take(np.asarray(self.image)[::-1], 1)
        texels[:3] += self.reflection * texels[4] / 255
        texels[:4] *= self.gain
        return texels.clip(0, 255)
