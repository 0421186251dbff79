"""What a real camera in a real vehicle adds to the picture. Each flaw is off at its default."""

import io
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageFilter
from scipy.ndimage import gaussian_filter, map_coordinates

from perception_datasets import Camera
from perception_datasets.world.assets.mesh import Label
from perception_datasets.world.rendering.looks import mottle
from perception_datasets.world.rendering.renderer import Rendering
from perception_datasets.world.rendering.shading import Floats

EGO_VEHICLE = 1
"""The Cityscapes id of the vehicle that carries the camera, which no class covers."""
VEHICLES = (Label.CAR, Label.TRUCK, Label.BUS)
PAINTS = [(0.02, 0.02, 0.025), (0.02, 0.02, 0.025), (0.2, 0.21, 0.23), (0.7, 0.7, 0.7), (0.3, 0.02, 0.02)]
PAINTS += [(0.02, 0.05, 0.2)]


@dataclass(frozen=True)
class Bonnet:
    """A bonnet or, without gloss, a dashboard. Lengths are shares of the image's height."""

    height: float
    arch: float
    slope: float
    paint: tuple[float, float, float]
    gloss: float

    @classmethod
    def draw(cls, rng: Generator) -> "Bonnet":
        height = 0.05 + 0.2 * rng.random() ** 1.6
        dashboard = rng.random() < 0.35
        paint = PAINTS[0 if dashboard else rng.integers(len(PAINTS))]
        gloss = 0 if dashboard else rng.uniform(0.1, 0.5)
        return cls(height, height * rng.uniform(0.1, 1.1), rng.normal(0, 0.012), paint, gloss)

    def cover(self, view: Rendering, gain: float) -> Rendering:
        rows, columns = view.labels.shape
        x = np.linspace(-1, 1, columns)
        edge = rows * (1 - self.height + self.arch * x**2 + self.slope * x)
        below = np.arange(rows)[:, None] - edge
        mirrored = (edge - 5 * np.abs(below) - 0.15 * rows).clip(0, rows - 1).astype(int)
        reflection = gaussian_filter(view.radiance[mirrored, np.arange(columns)], (1, 2, 0))
        creases = 1 + 0.25 * np.tanh(3 * np.cos(7 * x / (1 + 2 * np.abs(below) / rows)))
        body = np.multiply(self.paint, 0.5 / gain) + self.gloss * reflection.clip(0, 1.5 / gain)
        share = (below + 0.5).clip(0, 1)[..., None]
        radiance = view.radiance + (body * creases[..., None] - view.radiance) * share
        labels = np.where(below > 0, np.uint8(EGO_VEHICLE), view.labels)
        return Rendering(radiance.astype(np.float32), labels, np.where(below > 0, np.float32(0), view.depth))


@dataclass(frozen=True)
class Artefacts:
    camera: Camera
    bonnet: Bonnet | None = None
    travel: float = 0
    """Metres that the camera moves while its shutter is open."""
    veil: Floats | None = None
    """Light that the windscreen adds, (H, W, 3), where 1 is white."""
    vignette: float = 0
    cast: tuple[float, ...] = (1, 1, 1)
    mottling: Floats | None = None
    """The blotches of colour that a sensor at high gain leaves in the shade, (H, W, 3), where 1 is white."""
    resolution: float = 1
    """Of the sensor, as a share of the picture's."""
    sharpening: int = 0
    """In percent."""
    quality: int | None = None
    """Of JPEG compression."""

    @classmethod
    def draw(cls, rng: Generator, camera: Camera, exposure: float) -> "Artefacts":
        """Stray light grows with `exposure`, the picture's mean brightness, so that it never drowns a dark one."""

        def sometimes(probability: float, low: float, high: float, otherwise: float = 0) -> float:
            return rng.uniform(low, high) if rng.random() < probability else otherwise

        haze = sometimes(0.35, 0.03, 0.3) * exposure**2
        glare = sometimes(0.2, 0.5, 3) * exposure**2
        reflections = sometimes(0.25, 0.08, 0.4) * exposure**2
        return cls(
            camera,
            bonnet=Bonnet.draw(rng) if rng.random() < 0.45 else None,
            travel=sometimes(0.3, 0.04, 0.25),
            veil=_veil(rng, camera, haze, glare, reflections) if haze or glare or reflections else None,
            vignette=sometimes(0.45, 0.15, 0.65),
            cast=tuple(np.exp(rng.normal(0, sometimes(0.5, 0.03, 0.16), 3)).tolist()),
            mottling=_mottling(rng, camera) if rng.random() < (0.5 if exposure < 0.28 else 0.05) else None,
            resolution=sometimes(0.3, 0.45, 0.85, otherwise=1),
            sharpening=round(sometimes(0.35, 40, 160)),
            quality=round(sometimes(0.5, 25, 85)) or None,
        )

    def before_sensor(self, view: Rendering, gain: float) -> Rendering:
        """The light that reaches the sensor. `gain` is the exposure, which takes radiance to 1 for white."""
        if self.travel:
            view = view._replace(radiance=self._smeared(view))
        if self.bonnet:
            view = self.bonnet.cover(view, gain)
        radiance = view.radiance if self.veil is None else view.radiance + self.veil / gain
        if self.vignette:
            x, y = _grid(self.camera)
            radiance = radiance * (1 - self.vignette * (x**2 + y**2))[..., None]
        return view._replace(radiance=radiance * np.array(self.cast, np.float32))

    def after_sensor(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        if self.mottling is not None:
            shade = (1 - pixels.mean(-1, keepdims=True) / 255) ** 3
            pixels = (pixels + 255 * shade * self.mottling).clip(0, 255).astype(np.uint8)
        image = Image.fromarray(pixels)
        if self.resolution < 1:
            width, height = (max(round(side * self.resolution), 1) for side in image.size)
            image = image.resize((width, height), Image.Resampling.BOX).resize(image.size, Image.Resampling.BICUBIC)
        if self.sharpening:
            image = image.filter(ImageFilter.UnsharpMask(1.2, self.sharpening, 0))
        if self.quality:
            stream = io.BytesIO()
            image.save(stream, "JPEG", quality=self.quality)
            image = Image.open(stream)
        return np.array(image)

    def _smeared(self, view: Rendering) -> Floats:
        """Motion blur: things stream away from the middle, the nearer the faster. Vehicles keep pace."""
        rows, columns = view.depth.shape
        row, column = np.indices((rows, columns), np.float32)
        growth = np.where(np.isin(view.labels, VEHICLES), 0.3, 1) * self.travel / np.maximum(view.depth, 3)
        total = np.zeros_like(view.radiance)
        for moment in (-0.4, -0.13, 0.13, 0.4):
            v = (row + (row - self.camera.cy) * growth * moment + 0.5).clip(0, rows - 1).astype(int)
            u = (column + (column - self.camera.cx) * growth * moment + 0.5).clip(0, columns - 1).astype(int)
            total += view.radiance[v, u]
        return total / np.float32(4)


def _grid(camera: Camera) -> tuple[Floats, Floats]:
    """Across (1, W) and down (H, 1) from the image's middle, with the corners at a distance of 1."""
    reach = float(np.hypot(*camera.size)) / 2
    x, y = ((np.arange(side, dtype=np.float32) - side / 2) / reach for side in camera.size)
    return x[None], y[:, None]


def _mottling(rng: Generator, camera: Camera) -> Floats:
    grain = rng.uniform(0.4, 1.3)
    noise = gaussian_filter(rng.standard_normal((camera.height, camera.width, 3), np.float32), (grain, grain, 0))
    return noise / noise.std() * rng.uniform(0.01, 0.06) + rng.uniform(0, 0.06, 3).astype(np.float32)


def _veil(rng: Generator, camera: Camera, haze: float, glare: float, reflections: float) -> Floats:
    """A dirty windscreen's haze, the glare of a light ahead, and the dashboard mirrored in the glass."""
    x, y = _grid(camera)
    where = np.array(np.broadcast_arrays(30 * y + 8 * x**2 + rng.uniform(0, 256), 9 * x + rng.uniform(0, 256)))
    smears = map_coordinates(mottle(), where, order=1, mode="grid-wrap")
    distance = np.hypot(x - rng.uniform(-0.8, 0.8), y - rng.uniform(-0.6, -0.1))
    light = haze * (1 + 0.25 * smears) + glare * np.exp(-distance / rng.uniform(0.1, 0.35))
    light += reflections * (2 * smears - 0.5).clip(0, 1) * (1 + 4 * y).clip(0, 1.5)
    return (light[..., None].clip(0) * np.exp(rng.normal(0, 0.08, 3))).astype(np.float32)
