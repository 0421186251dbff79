"""From a street, a weather and a camera to light, labels and depth."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perception_datasets import Camera
from perception_datasets.world.assets.mesh import LABEL, Label
from perception_datasets.world.rendering.looks import Weather
from perception_datasets.world.rendering.night import bloom, lamp_glows
from perception_datasets.world.rendering.raycast import Rays, cast
from perception_datasets.world.rendering.shading import Floats, Shader, face_table, normalised
from perception_datasets.world.rendering.wet import reflections
from perception_datasets.world.scene.street import Street

CHUNK = 8192
"""Rays shaded at once: few enough to stay in the processor's cache."""


class Rendering(NamedTuple):
    radiance: Floats
    """Linear RGB, (H, W, 3)."""
    labels: NDArray[np.uint8]
    """Cityscapes ids, (H, W)."""
    depth: Floats
    """Metres along the optical axis, (H, W); infinite in the sky."""


class Renderer:
    def __init__(self, street: Street, weather: Weather) -> None:
        self.street = street
        self.weather = weather
        self.shader = Shader(street, weather)

    def view(self, camera: Camera, pose: NDArray[np.float64]) -> Rendering:
        """What `camera` sees from `pose`, which maps its frame to the world."""
        picture, labels, depth = self._surfaces(camera, pose)
        if self.weather.night:
            picture = picture + lamp_glows(self.street, self.weather, camera, pose, depth)
        if self.weather.wet:
            picture = picture + reflections(picture, labels, depth, camera, pose, self.weather.wet)
        if self.weather.night:
            picture = picture + bloom(picture)
        return Rendering(picture, labels, depth)

    def _surfaces(self, camera: Camera, pose: NDArray[np.float64]) -> Rendering:
        """Odd rows of rays pass through the pixels' centres and give labels and depth.

        Even rows pass through their corners, and smooth the edges in the picture.
        """
        mesh = self.street.mesh
        lens = np.array([[camera.fx, 0, camera.cx], [0, 2 * camera.fy, 2 * camera.cy + 1], [0, 0, 1]])
        rays = Rays(lens @ np.linalg.inv(pose)[:3], 2 * camera.height + 1, camera.width + 1, 0.5)
        faces = cast(mesh, rays)[0].ravel()
        row, column = np.indices((rays.rows, rays.columns), np.float32)
        column[::2] -= rays.stagger
        pixels = np.array([column.ravel(), row.ravel(), np.ones_like(row).ravel()])
        # Not a matrix product, for which BLAS would start threads in every worker.
        directions = np.einsum("ij,jn->in", (pose[:3, :3] @ np.linalg.inv(lens)).astype(np.float32), pixels)

        seen = np.bincount(faces + 1, minlength=len(mesh) + 1)[1:] > 0
        rank = np.cumsum(seen) - 1
        table = face_table(mesh[seen], rays)

        radiance = np.empty_like(pixels)
        depth = np.full(len(faces), np.inf, np.float32)
        sky = np.flatnonzero(faces < 0)
        radiance[:, sky] = self.weather.sky(normalised(directions.take(sky, 1)))
        hits = np.flatnonzero(faces >= 0)
        for start in range(0, len(hits), CHUNK):
            chunk = hits[start : start + CHUNK]
            surfaces = table.take(rank[faces[chunk]], 1)
            radiance[:, chunk], depth[chunk] = self.shader.shade(
                surfaces, pixels.take(chunk, 1), directions.take(chunk, 1), pose
            )

        labels = np.append(mesh[:, 0, LABEL], Label.SKY).astype(np.uint8)[faces]
        grid = radiance.reshape(3, *row.shape)
        centres = np.s_[..., 1::2, :-1]
        corners = grid[:, ::2, :-1] + grid[:, ::2, 1:]
        picture = 0.5 * grid[centres] + 0.125 * (corners[:, :-1] + corners[:, 1:])
        return Rendering(
            picture.transpose(1, 2, 0), labels.reshape(row.shape)[centres], depth.reshape(row.shape)[centres]
        )
