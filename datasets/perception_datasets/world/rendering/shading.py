"""The light that leaves a surface. Vectors and colours are (3, N), for N rays."""

import numpy as np
from numpy.typing import NDArray

from perception_datasets.world.assets.canvas import SIDE
from perception_datasets.world.assets.mesh import COLOUR, KIND, LABEL, NORMAL, POSITION, SHEET, TEXTURE, UV, Label, Mesh
from perception_datasets.world.assets.textures import atlas
from perception_datasets.world.rendering.looks import Weather, mottled
from perception_datasets.world.rendering.night import LampPools, headlights, lit_windows
from perception_datasets.world.rendering.raycast import Rays, interpolants
from perception_datasets.world.rendering.shadows import GroundShade, SunShadows
from perception_datasets.world.scene.street import Street

Floats = NDArray[np.float32]
GRIT = np.random.default_rng(0).uniform(-1, 1, (2, 1 << 16)).astype(np.float32)
SNOW_HELD = np.zeros(256, np.float32)
SNOW_HELD[[Label.TERRAIN, Label.BUILDING, Label.WALL]] = 1.3
SNOW_HELD[[Label.SIDEWALK, Label.VEGETATION, Label.ROAD]] = (0.65, 0.5, 0.27)


def normalised(vectors: Floats) -> Floats:
    return vectors / np.sqrt(np.einsum("in,in->n", vectors, vectors) + 1e-12)


def face_table(mesh: Mesh, rays: Rays) -> Floats:
    """A column for each face: 18 interpolants of depth, uv and normal; its colour, texture, kind and label."""
    values = np.concatenate([np.ones((len(mesh), 4, 1)), mesh[..., UV], mesh[..., NORMAL]], -1)
    planes = interpolants(rays.project(mesh[..., POSITION]), values).reshape(-1, 18)
    table = np.column_stack([planes, mesh[:, 0, COLOUR] / 255, mesh[:, 0, [TEXTURE, KIND, LABEL]]])
    return np.ascontiguousarray(table.T, np.float32)


def _texels(textures: Floats, uv: Floats, steps: Floats, depth: Floats, paved: NDArray[np.bool_]) -> Floats:
    # How much of its texture a ray covers. Favouring the short side keeps the road ahead sharp.
    across, down = (np.abs(step[1:3] - uv * step[0]).max(0) * depth for step in steps)
    footprint = np.maximum(np.minimum(across, down), 0.45 * np.maximum(across, down))
    # Close to the camera the ground's texels would show as tiles, so they are scattered into grit.
    near = paved & (footprint < 1 / SIDE)
    if near.any():
        u, v = (uv * (4 * SIDE)).astype(np.int32) & 255
        uv = uv + GRIT.take(u << 8 | v, 1) * (near * np.float32(0.8 / SIDE))
    return atlas().sample(textures.astype(np.int32), uv[0], uv[1], footprint)


class Shader:
    def __init__(self, street: Street, weather: Weather) -> None:
        self.weather = weather
        self.relief = street.relief
        self.contact = GroundShade(street.footprints, per_metre=6)
        self.canopy = GroundShade(street.canopies, per_metre=1)
        self.shadows = SunShadows(street.mesh, weather.towards_sun) if weather.sun.max() > 0.7 else None
        self.pools = LampPools(street.lamps, weather.street_light) if weather.night else None

    def shade(
        self, surfaces: Floats, pixels: Floats, directions: Floats, pose: NDArray[np.float64]
    ) -> tuple[Floats, Floats]:
        """Radiance and depth where rays meet their faces, given as columns of `face_table`."""
        weather = self.weather
        planes = surfaces[:18].reshape(3, 6, -1)
        colour = surfaces[18:21]
        texture, kind, label = surfaces[21:]
        values = planes[0] * pixels[0] + planes[1] * pixels[1] + planes[2]
        depth = 1 / np.maximum(values[0], 1e-4)
        uv = values[1:3] * depth
        normal = normalised(values[3:])
        points = pose[:3, 3:].astype(np.float32) + directions * depth
        view = normalised(directions)
        facing = np.einsum("in,in->n", normal, view)
        normal *= 1 - np.float32(2) * ((facing > 0) & (kind == SHEET))
        x, y, z = points
        height = z - self.relief.height(y) if self.relief else z

        paved = (label == Label.ROAD) | (label == Label.SIDEWALK)
        texel = _texels(texture, uv, planes[:2], depth, paved)
        stain = mottled(9 * x + 5 * height, 4 * y + 3 * height)
        albedo = (texel[:3] + 2 * texel[3] * colour) ** 2 * (1 + 0.1 * stain)
        if weather.wet:
            albedo *= 1 - np.float32(0.5 * weather.wet) * paved
        if weather.snow:
            albedo += (0.75 + 0.04 * stain - albedo) * self._snow(label, normal, points, stain)

        sun = (weather.towards_sun @ normal).clip(0, None)
        if self.shadows:
            sun *= self.shadows.lit(points + 0.15 * normal)
        contact = 1 - self.contact.shade(x, y) * (1 - height * 1.8).clip(0, 1)
        canopy = 1 - self.canopy.shade(x, y) * (1 - height * 0.25).clip(0, 1)
        open_sky = (0.7 + 0.34 * normal[2]) * (0.85 + 0.03 * height.clip(0, 8)) * canopy
        light = (weather.ambient * open_sky + weather.sun * sun) * contact + weather.lamps * texel[5]
        radiance = albedo * light
        if self.pools:
            lamps = self.pools.light(x, y, height, normal) * contact
            radiance += albedo * (lamps + weather.headlights * headlights(points, normal, label, pose) * contact)
            radiance += lit_windows(uv, colour, texel[4] * (label == Label.BUILDING), height)
        radiance += self._gloss(texel[4] * contact, view + 2 * np.abs(facing) * normal, facing, points, sun)
        return radiance + (weather.haze - radiance) * (1 - np.exp(depth / -weather.visibility)), depth

    def _gloss(self, gloss: Floats, mirrored: Floats, facing: Floats, points: Floats, sun: Floats) -> Floats:
        """Gloss mirrors the sun, the sky above a ragged skyline, and a dim street below it."""
        weather = self.weather
        ragged = mottled(60 * mirrored[0] + 5 * points[0], 60 * mirrored[1] + 5 * points[1])
        surroundings = 0.12 + 0.04 * ragged + 0.9 * ((mirrored[2] - 0.22 - 0.13 * ragged) * 20).clip(0, 1)
        grazing = (1 - np.abs(facing)) ** 2
        shine = gloss * (0.06 + 0.45 * grazing * grazing) * surroundings
        glint = gloss * sun * np.exp(np.maximum(25 * (weather.towards_sun @ mirrored - 1), -20))
        return (0.6 * weather.horizon + 0.4 * weather.zenith) * shine + weather.sun * glint

    def _snow(self, label: Floats, normal: Floats, points: Floats, stain: Floats) -> Floats:
        """The share of a surface under snow. On the road, wheels have drawn it out into streaks of slush."""
        road = label == Label.ROAD
        patches = np.where(road, mottled(45 * points[0], 1.2 * points[1]) + 0.4 * stain, stain)
        held = SNOW_HELD.take(label.astype(np.intp)) * (2 * normal[2] - 0.6).clip(0, 1)
        cover = (4 * held * (self.weather.snow * (1 + 0.4 * patches) + 0.1) - 1).clip(0, 1)
        return cover * (1 - np.float32(0.65) * road)
