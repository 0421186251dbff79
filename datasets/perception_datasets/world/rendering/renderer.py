"""From a street, a weather and a camera to light, labels and depth."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perception_datasets import Camera
from perception_datasets.world.assets.mesh import COLOUR, KIND, LABEL, NORMAL, POSITION, SHEET, TEXTURE, UV, Label
from perception_datasets.world.assets.textures import atlas
from perception_datasets.world.rendering.looks import Weather, mottle
from perception_datasets.world.rendering.raycast import Rays, cast, interpolants
from perception_datasets.world.rendering.shadows import ContactShadows, SunShadows
from perception_datasets.world.scene.street import Street

Floats = NDArray[np.float32]
CHUNK = 8192
"""Rays shaded at once: few enough to stay in the processor's cache."""


class Rendering(NamedTuple):
    radiance: Floats
    """Linear RGB, (H, W, 3)."""
    labels: NDArray[np.uint8]
    """Cityscapes ids, (H, W)."""
    depth: Floats
    """Metres along the optical axis, (H, W); infinite in the sky."""


def _normalised(vectors: Floats) -> Floats:
    return vectors / np.sqrt(np.einsum("in,in->n", vectors, vectors) + 1e-12)


def _mottled(a: Floats, b: Floats) -> Floats:
    return mottle().take((a.astype(np.int32) & 255) << 8 | b.astype(np.int32) & 255)


class Renderer:
    def __init__(self, street: Street, weather: Weather) -> None:
        self.mesh, self.weather = street.mesh, weather
        self.contact = ContactShadows(street.footprints)
        self.shadows = SunShadows(street.mesh, weather.towards_sun) if weather.sun.max() > 0.7 else None

    def view(self, camera: Camera, pose: NDArray[np.float64]) -> Rendering:
        """What `camera` sees from `pose`, which maps its frame to the world.

        Odd rows of rays pass through the pixels' centres and give labels and depth. Even rows pass through
        their corners, and smooth the edges in the picture.
        """
        lens = np.array([[camera.fx, 0, camera.cx], [0, 2 * camera.fy, 2 * camera.cy + 1], [0, 0, 1]])
        rays = Rays(lens @ np.linalg.inv(pose)[:3], 2 * camera.height + 1, camera.width + 1, 0.5)
        faces = cast(self.mesh, rays)[0].ravel()
        row, column = np.indices((rays.rows, rays.columns), np.float32)
        column[::2] -= rays.stagger
        pixels = np.array([column.ravel(), row.ravel(), np.ones_like(row).ravel()])
        # Not a matrix product, for which BLAS would start threads in every worker.
        directions = np.einsum("ij,jn->in", (pose[:3, :3] @ np.linalg.inv(lens)).astype(np.float32), pixels)

        seen = np.bincount(faces + 1, minlength=len(self.mesh) + 1)[1:] > 0
        mesh, rank = self.mesh[seen], np.cumsum(seen) - 1
        values = np.concatenate([np.ones((len(mesh), 4, 1)), mesh[..., UV], mesh[..., NORMAL]], -1)
        planes = interpolants(rays.project(mesh[..., POSITION]), values).reshape(-1, 18)
        table = np.column_stack([planes, (mesh[:, 0, COLOUR] / 255), mesh[:, 0, [TEXTURE, KIND]]]).astype(np.float32)

        radiance, depth = np.empty_like(pixels), np.full(len(faces), np.inf, np.float32)
        sky, eye = np.flatnonzero(faces < 0), pose[:3, 3:].astype(np.float32)
        radiance[:, sky] = self.weather.sky(_normalised(directions.take(sky, 1)))
        hits, table = np.flatnonzero(faces >= 0), np.ascontiguousarray(table.T)
        for start in range(0, len(hits), CHUNK):
            chunk = hits[start : start + CHUNK]
            surfaces = table.take(rank[faces[chunk]], 1)
            radiance[:, chunk], depth[chunk] = self._shade(
                surfaces, pixels.take(chunk, 1), directions.take(chunk, 1), eye
            )

        labels = np.append(self.mesh[:, 0, LABEL], Label.SKY).astype(np.uint8)[faces]
        grid, centres = radiance.reshape(3, *row.shape), np.s_[..., 1::2, :-1]
        corners = grid[:, ::2, :-1] + grid[:, ::2, 1:]
        picture = 0.5 * grid[centres] + 0.125 * (corners[:, :-1] + corners[:, 1:])
        return Rendering(
            picture.transpose(1, 2, 0), labels.reshape(row.shape)[centres], depth.reshape(row.shape)[centres]
        )

    def _shade(self, surfaces: Floats, pixels: Floats, directions: Floats, eye: Floats) -> tuple[Floats, Floats]:
        """Radiance (3, N) and depth (N,) where rays meet their faces, given as columns of `view`'s table."""
        weather = self.weather
        per_column, per_row, constant = surfaces[:18].reshape(3, 6, -1)
        values = per_column * pixels[0] + per_row * pixels[1] + constant
        depth = 1 / np.maximum(values[0], 1e-4)
        uv, normal = values[1:3] * depth, _normalised(values[3:])
        points, view = eye + directions * depth, _normalised(directions)
        facing = np.einsum("in,in->n", normal, view)
        normal *= 1 - np.float32(2) * ((facing > 0) & (surfaces[22] == SHEET))

        # How much of its texture a ray covers. Favouring the short side keeps the road ahead sharp.
        across, down = (np.abs(step[1:3] - uv * step[0]).max(0) * depth for step in (per_column, per_row))
        footprint = np.maximum(np.minimum(across, down), 0.45 * np.maximum(across, down))
        texel = atlas().sample(surfaces[21].astype(np.int32), uv[0], uv[1], footprint)
        x, y, z = points
        stain = 1 + 0.1 * _mottled(9 * x + 5 * z + 4096, 4 * y + 3 * z + 4096)
        albedo = (texel[:3] + 2 * texel[3] * surfaces[18:21]) ** 2

        sun = (weather.towards_sun @ normal).clip(0, None)
        if self.shadows:
            sun *= self.shadows.lit(points + 0.15 * normal)
        open_sky = (0.66 + 0.34 * normal[2]) * (0.8 + 0.03 * z.clip(0, 8))
        contact = self.contact.lit(points)
        light = (weather.ambient * open_sky + weather.sun * sun) * (contact * stain) + weather.lamps * texel[5]

        # Gloss mirrors the sky above a ragged skyline, and a dim street below it.
        mirrored = view + 2 * np.abs(facing) * normal
        skyline = 0.22 + 0.13 * _mottled(60 * mirrored[0] + 5 * x + 4096, 60 * mirrored[1] + 5 * y + 4096)
        surroundings = 0.1 + 0.9 * ((mirrored[2] - skyline) * 20).clip(0, 1)
        grazing = (1 - np.abs(facing)) ** 2
        shine = texel[4] * (0.06 + 0.45 * grazing * grazing) * surroundings * contact
        glint = texel[4] * sun * np.exp(np.maximum(25 * (weather.towards_sun @ mirrored - 1), -20))
        radiance = albedo * light + (0.6 * weather.horizon + 0.4 * weather.zenith) * shine + weather.sun * glint
        return radiance + (weather.haze - radiance) * (1 - np.exp(depth / -weather.visibility)), depth
