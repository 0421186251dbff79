"""Weather, light and the camera's response. Colours are linear, and only their ratios matter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, map_coordinates

from perception_datasets.world.assets.canvas import noise

Range = tuple[float, float]


class Look(NamedTuple):
    share: float
    """How often it is drawn, relative to the others."""
    sun: Range
    """Its strength, where the light of the sky is 1."""
    elevation: Range
    """Of the sun, in degrees."""
    clouds: Range
    visibility: Range
    """Metres over which contrast falls by a factor e."""
    exposure: Range
    """Mean brightness that the camera aims for, from 0 to 1."""
    cast: tuple[float, float, float] = (1, 1, 1)
    """Colour of the sky's light."""
    sky: Range = (1.5, 4)
    lamps: float = 2
    night: bool = False
    wet: Range = (0, 0)
    snow: Range = (0, 0)
    grain: Range = (0.002, 0.011)


LOOKS = {
    "clear": Look(11, (2.5, 9), (22, 62), (-0.3, 0.55), (900, 4000), (0.22, 0.62), (0.84, 0.98, 1.22), (2.8, 7)),
    "overcast": Look(5, (0, 0.6), (25, 60), (0.8, 1.4), (400, 2500), (0.3, 0.56), (0.98, 1, 1.05), (1.5, 5)),
    "sunset": Look(2, (2, 5), (7, 20), (0, 0.6), (500, 2500), (0.24, 0.44), (0.95, 0.97, 1.1), (2, 5)),
    "dusk": Look(3, (0, 0.15), (5, 15), (0.4, 1.2), (500, 2500), (0.12, 0.3), (0.86, 1.02, 1.14), (2, 7), 9),
    "fog": Look(1, (0, 0.2), (25, 60), (1.5, 2), (45, 160), (0.38, 0.58), sky=(0.7, 1)),
    "night": Look(
        3, (0, 0), (25, 60), (0, 1.5), (300, 2000), (0.15, 0.36), (0.88, 0.98, 1.25), (0.1, 1.1), 90,
        night=True, wet=(-2, 0.8), grain=(0.006, 0.035),
    ),
    "rain": Look(2, (0, 0.1), (25, 60), (1.2, 2), (120, 700), (0.24, 0.46), (0.95, 1, 1.06), (1.3, 3), 4, wet=(0.5, 1)),
    "snow": Look(
        1.5, (-3, 3), (10, 35), (0.5, 1.8), (150, 1500), (0.36, 0.55), (0.94, 1, 1.1), (1, 2.2),
        wet=(0, 0.6), snow=(0.35, 1),
    ),
}  # fmt: skip
USUAL_LOOKS = ("clear", "overcast", "sunset", "dusk", "fog")
"""Those of a world that names none."""


@cache
def mottle() -> NDArray[np.float32]:
    """One tile of smooth noise, for clouds, stains and reflections."""
    return noise(np.random.default_rng(0), 1.6, 256)


def mottled(a: NDArray[np.float32], b: NDArray[np.float32]) -> NDArray[np.float32]:
    """That noise at coordinates in texels, which may be negative."""
    return mottle().take(((a + 4096).astype(np.int32) & 255) << 8 | (b + 4096).astype(np.int32) & 255)


@dataclass(frozen=True)
class Weather:
    """One draw from a look. Colours are (3, 1), to multiply (3, N) samples."""

    towards_sun: NDArray[np.float32]
    sun: NDArray[np.float32]
    ambient: NDArray[np.float32]
    zenith: NDArray[np.float32]
    horizon: NDArray[np.float32]
    haze: NDArray[np.float32]
    clouds: float
    cloud_contrast: float
    cloud_size: float
    drift: tuple[float, float]
    visibility: float
    lamps: float
    night: bool
    headlights: float
    """The strength of the camera's own at night."""
    street_light: NDArray[np.float32]
    wet: float
    snow: float
    exposure: float
    contrast: float
    """0 for none; at 1 shade is deep and highlights clip."""
    black: float
    """The darkest grey of the picture, which video lifts."""
    gamma: float
    saturation: float
    balance: NDArray[np.float32]
    blur: float
    grain: float

    @classmethod
    def draw(cls, rng: Generator, names: Sequence[str]) -> "Weather":
        shares = np.array([LOOKS[name].share for name in names])
        look = LOOKS[names[rng.choice(len(names), p=shares / shares.sum())]]
        up = math.radians(rng.uniform(*look.elevation))
        around = rng.uniform(0, math.tau)
        warmth = math.exp(-4 * up)
        sky = rng.uniform(*look.sky)
        visibility = rng.uniform(*look.visibility)
        sun = max(rng.uniform(*look.sun), 0)
        low_sky = np.multiply(look.cast, (0.95, 1, 1)) * np.power((1.3, 0.95, 0.65), warmth * rng.uniform(0, 2))
        contrast = max(rng.uniform(-0.5, 1), 0) * (0.3 if look.exposure[0] < 0.2 else 1)
        dull = contrast == 0 and rng.random() < 0.6

        def colour(values: Sequence[float] | NDArray, gain: float = 1) -> NDArray[np.float32]:
            return np.array(values, np.float32)[:, None] * gain

        direction = math.cos(up) * math.sin(around), math.cos(up) * math.cos(around), math.sin(up)
        return cls(
            towards_sun=np.array(direction, np.float32),
            sun=colour((1.05, 1 - 0.45 * warmth, 0.9 - 0.9 * warmth), sun),
            ambient=colour(look.cast),
            zenith=colour(np.power((0.25, 0.48, 1), rng.uniform(0.6, 1.5)) * rng.uniform(0.9, 1.1, 3), sky),
            horizon=colour(low_sky, sky),
            haze=colour(look.cast, sky if visibility < 200 else min(sky, 1.2)),
            clouds=rng.uniform(*look.clouds),
            cloud_contrast=rng.uniform(0.08, 0.4),
            cloud_size=rng.uniform(0.6, 2.2),
            drift=(rng.uniform(0, 256), rng.uniform(0, 256)),
            visibility=visibility,
            lamps=look.lamps,
            night=look.night,
            headlights=rng.uniform(8, 45),
            street_light=colour(np.power((1.25, 0.8, 0.3), rng.uniform(-0.1, 1.1)), rng.uniform(4, 18)),
            wet=max(rng.uniform(*look.wet), 0),
            snow=rng.uniform(*look.snow),
            exposure=rng.uniform(*look.exposure),
            contrast=contrast,
            black=rng.uniform(0.02, 0.12) * dull,
            gamma=rng.uniform(0.45, 0.68),
            saturation=rng.uniform(0.45, 0.85) if dull else rng.uniform(0.6, 1.15),
            balance=np.exp(rng.normal(0, 0.04, 3)).astype(np.float32),
            blur=rng.uniform(0, 0.45),
            grain=rng.uniform(*look.grain),
        )

    def sky(self, directions: NDArray[np.float32]) -> NDArray[np.float32]:
        """Radiance (3, N) along unit directions (3, N)."""
        up = np.abs(directions[2])
        clear = self.zenith + (self.horizon - self.zenith) * np.exp(-6 * up)
        where = directions[:2] * (28 / self.cloud_size / (up + 0.16)) + np.array(self.drift)[:, None]
        density = map_coordinates(mottle(), where, order=1, mode="grid-wrap")
        cover = (density * 0.9 + 4 * self.clouds - 1.6).clip(0, 1)
        sky = clear + (self.horizon * np.exp(-self.cloud_contrast * density) - clear) * cover
        sky += self.sun * 0.6 * np.exp(10 * (self.towards_sun @ directions - 1))
        return sky + (self.haze - sky) * math.exp(-((self.visibility / 300) ** 4))

    def meter(self, radiance: NDArray[np.float32]) -> float:
        """The gain that brings a picture (H, W, 3) to this weather's exposure, highlights clipped."""
        samples = radiance[len(radiance) // 5 :: 4, ::4]  # Road cameras meter the street more than the sky.
        gain = 1.0
        for _ in range(6):
            gain *= (self.exposure / float(np.mean((samples * gain).clip(1e-6, 1) ** self.gamma))) ** 1.5
        return gain

    def develop(self, radiance: NDArray[np.float32], gain: float, rng: Generator) -> NDArray[np.uint8]:
        # Blurring before the highlights are clipped lets a bright sky eat into what stands against it.
        light = gaussian_filter((radiance * (gain * self.balance)).clip(0, 3), (self.blur, self.blur, 0))
        knee = 0.3 + 0.7 * self.contrast  # A low one keeps detail in highlights.
        image = np.minimum(light, 0.6 + knee * (light - 0.6)).clip(1e-6, 1) ** self.gamma
        image += self.contrast * 1.1 * image * (1 - image) * (image - self.exposure + 0.05)
        image = self.black + (1 - self.black) * image
        luma = (image[..., :1] + image[..., 1:2] + image[..., 2:]) / 3
        image = luma + (image - luma) * self.saturation + self.grain * rng.standard_normal(image.shape, np.float32)
        return (image * 255 + 0.5).clip(0, 255).astype(np.uint8)
