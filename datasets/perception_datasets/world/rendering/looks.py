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


LOOKS = {
    "clear": Look(11, (2.5, 9), (22, 62), (-0.3, 0.55), (900, 4000), (0.27, 0.47), (0.88, 0.98, 1.16), (2.8, 6)),
    "overcast": Look(5, (0, 0.6), (25, 60), (0.8, 1.4), (400, 2500), (0.28, 0.52), (0.98, 1, 1.05)),
    "sunset": Look(2, (2, 5), (7, 20), (0, 0.6), (500, 2500), (0.24, 0.44), (0.95, 0.97, 1.1), (2, 5)),
    "dusk": Look(3, (0, 0.15), (5, 15), (0.4, 1.2), (500, 2500), (0.1, 0.24), (0.86, 1.02, 1.14), (2, 7), 9),
    "fog": Look(1, (0, 0.2), (25, 60), (1.5, 2), (45, 160), (0.38, 0.58), sky=(0.7, 1)),
}


@cache
def mottle() -> NDArray[np.float32]:
    """One tile of smooth noise, for clouds, stains and reflections."""
    return noise(np.random.default_rng(0), 1.6, 256)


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
    drift: tuple[float, float]
    visibility: float
    lamps: float
    exposure: float
    gamma: float
    saturation: float
    balance: NDArray[np.float32]
    blur: float
    grain: float

    @classmethod
    def draw(cls, rng: Generator, names: Sequence[str]) -> "Weather":
        shares = np.array([LOOKS[name].share for name in names])
        look = LOOKS[names[rng.choice(len(names), p=shares / shares.sum())]]
        up, around = math.radians(rng.uniform(*look.elevation)), rng.uniform(0, math.tau)
        warmth, sky, visibility = math.exp(-4 * up), rng.uniform(*look.sky), rng.uniform(*look.visibility)

        def colour(values: Sequence[float] | NDArray, gain: float = 1) -> NDArray[np.float32]:
            return np.array(values, np.float32)[:, None] * gain

        direction = math.cos(up) * math.sin(around), math.cos(up) * math.cos(around), math.sin(up)
        return cls(
            towards_sun=np.array(direction, np.float32),
            sun=colour((1.05, 1 - 0.45 * warmth, 0.9 - 0.9 * warmth), rng.uniform(*look.sun)),
            ambient=colour(look.cast),
            zenith=colour((rng.uniform(0.15, 0.35), rng.uniform(0.4, 0.6), 1), sky),
            horizon=colour(np.multiply(look.cast, (0.95, 1, 1)), sky),
            haze=colour(look.cast, sky if visibility < 200 else min(sky, 1.2)),
            clouds=rng.uniform(*look.clouds),
            cloud_contrast=rng.uniform(0.08, 0.4),
            drift=(rng.uniform(0, 256), rng.uniform(0, 256)),
            visibility=visibility,
            lamps=look.lamps,
            exposure=rng.uniform(*look.exposure),
            gamma=rng.uniform(0.48, 0.72),
            saturation=rng.uniform(0.6, 1.05),
            balance=np.exp(rng.normal(0, 0.04, 3)).astype(np.float32),
            blur=rng.uniform(0, 0.45),
            grain=rng.uniform(0.002, 0.011),
        )

    def sky(self, directions: NDArray[np.float32]) -> NDArray[np.float32]:
        """Radiance (3, N) along unit directions (3, N)."""
        up = np.abs(directions[2])
        clear = self.zenith + (self.horizon - self.zenith) * np.exp(-6 * up)
        where = directions[:2] * (28 / (up + 0.16)) + np.array(self.drift)[:, None]
        density = map_coordinates(mottle(), where, order=1, mode="grid-wrap")
        cover = (density * 0.9 + 4 * self.clouds - 1.6).clip(0, 1)
        sky = clear + (self.horizon * np.exp(-self.cloud_contrast * density) - clear) * cover
        sky += self.sun * 0.6 * np.exp(10 * (self.towards_sun @ directions - 1))
        return sky + (self.haze - sky) * math.exp(-((self.visibility / 300) ** 4))

    def meter(self, radiance: NDArray[np.float32]) -> float:
        """The gain that brings a picture (H, W, 3) to this weather's exposure, highlights clipped."""
        samples, gain = radiance[::4, ::4], 1.0
        for _ in range(6):
            gain *= (self.exposure / float(np.mean((samples * gain).clip(1e-6, 1) ** self.gamma))) ** 1.5
        return gain

    def develop(self, radiance: NDArray[np.float32], gain: float, rng: Generator) -> NDArray[np.uint8]:
        # Blurring before the highlights are clipped lets a bright sky eat into what stands against it.
        light = gaussian_filter((radiance * (gain * self.balance)).clip(0, 3), (self.blur, self.blur, 0))
        light = np.minimum(light, 0.6 + 0.3 * (light - 0.6))  # The knee that keeps detail in highlights.
        image = light.clip(1e-6, 1) ** self.gamma
        luma = (image[..., :1] + image[..., 1:2] + image[..., 2:]) / 3
        image = luma + (image - luma) * self.saturation + self.grain * rng.standard_normal(image.shape, np.float32)
        return (image * 255 + 0.5).clip(0, 255).astype(np.uint8)
