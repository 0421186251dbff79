"""Where the sun and the sky do not reach. The maps are fixed to the street, for a whole drive."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

from perception_datasets.world.assets.mesh import LABEL, Mesh
from perception_datasets.world.assets.shapes import cross, unit
from perception_datasets.world.rendering.raycast import Rays, cast
from perception_datasets.world.scene.relief import GROUND
from perception_datasets.world.scene.site import Footprint

SIDE = 288
DISTANCE = 2000.0
"""Metres to the eye that stands in for the sun: far enough for parallel rays."""
REGION = np.array([(x, y, z) for x in (-22, 22) for y in (2, 75) for z in (0, 7)], float)


class SunShadows:
    """What the sun sees of the region ahead of the camera."""

    def __init__(self, mesh: Mesh, towards_sun: NDArray[np.float32]) -> None:
        forward = -towards_sun.astype(float)
        right = unit(cross(forward, np.array([0, 1, 0.01])))
        axes = np.array([right, cross(forward, right), forward])
        eye = REGION.mean(0) - DISTANCE * forward
        fx, fy = SIDE * DISTANCE / np.ptp(REGION @ axes[:2].T, axis=0)
        matrix = np.array([[fx, 0, SIDE / 2], [0, fy, SIDE / 2], [0, 0, 1]]) @ axes
        self.projection = np.column_stack([matrix, -matrix @ eye])
        casters = mesh[~np.isin(mesh[:, 0, LABEL], GROUND)]
        _, inverse = cast(casters, Rays(self.projection, SIDE, SIDE))
        inverse[[0, -1]] = inverse[:, [0, -1]] = 0  # Beyond the map the sun shines.
        self.depth = 1 / np.maximum(inverse, 1e-6)

    def lit(self, points: NDArray[np.float32]) -> NDArray[np.float32]:
        """The share of sunlight, from 0 to 1, at points (3, N)."""
        projection = self.projection.astype(np.float32)
        x, y, z = projection[:, :3] @ points + projection[:, 3:]
        x = (x / z).clip(0, SIDE - 1.001)
        y = (y / z).clip(0, SIDE - 1.001)
        z = z - 0.25
        return _bilinear(lambda step, index: self.depth.ravel()[step:].take(index) > z, x, y, SIDE)


class GroundShade:
    """How much light the things with these footprints leave on the ground, as a plan of 60 by 80 m."""

    def __init__(self, footprints: list[Footprint], per_metre: int) -> None:
        self.per_metre = per_metre
        plan = Image.new("L", (60 * per_metre, 80 * per_metre))
        draw = ImageDraw.Draw(plan)
        for outline, shade in footprints:
            draw.polygon(((outline + np.array([30, 5])) * per_metre).ravel().tolist(), round(255 * shade))
        self.plan = np.array(plan.filter(ImageFilter.BoxBlur(1)))
        self.plan[[0, -1]] = 0
        self.plan[:, [0, -1]] = 0

    def shade(self, x: NDArray[np.float32], y: NDArray[np.float32]) -> NDArray[np.float32]:
        """From 0 in the open to 1."""
        rows, columns = self.plan.shape
        x = ((x + 30) * self.per_metre - 0.5).clip(0, columns - 1.001)
        y = ((y + 5) * self.per_metre - 0.5).clip(0, rows - 1.001)
        return _bilinear(lambda step, index: self.plan.ravel()[step:].take(index), x, y, columns) / np.float32(255)


def _bilinear(
    read: Callable[[int, NDArray], NDArray], x: NDArray[np.float32], y: NDArray[np.float32], columns: int
) -> NDArray[np.float32]:
    """Blend what `read(step, index)` finds at `index + step` of a flat map, around each (x, y)."""
    column = np.floor(x)
    row = np.floor(y)
    index = (row * columns + column).astype(np.intp)
    x = x - column
    y = y - row
    a, b, c, d = (read(step, index) for step in (0, 1, columns, columns + 1))
    return (a * (1 - x) + b * x) * (1 - y) + (c * (1 - x) + d * x) * y
