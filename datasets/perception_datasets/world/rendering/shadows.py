"""Where the sun and the sky do not reach. Both maps are fixed to the street, for a whole drive."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

from perception_datasets.world.assets.mesh import LABEL, Label, Mesh
from perception_datasets.world.assets.shapes import cross, unit
from perception_datasets.world.rendering.raycast import Rays, cast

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
        casters = mesh[~np.isin(mesh[:, 0, LABEL], (Label.ROAD, Label.SIDEWALK, Label.TERRAIN))]
        _, inverse = cast(casters, Rays(self.projection, SIDE, SIDE))
        inverse[[0, -1]] = inverse[:, [0, -1]] = 0  # Beyond the map the sun shines.
        self.depth = 1 / np.maximum(inverse, 1e-6)

    def lit(self, points: NDArray[np.float32]) -> NDArray[np.float32]:
        """The share of sunlight, from 0 to 1, at points (3, N)."""
        projection = self.projection.astype(np.float32)
        x, y, z = projection[:, :3] @ points + projection[:, 3:]
        x, y = (x / z).clip(0, SIDE - 1.001), (y / z).clip(0, SIDE - 1.001)
        column, row = np.floor(x), np.floor(y)
        index = (row * SIDE + column).astype(np.intp)
        x, y, z = x - column, y - row, z - 0.25
        a, b, c, d = (self.depth.ravel()[step:].take(index) > z for step in (0, 1, SIDE, SIDE + 1))
        return (a * (1 - x) + b * x) * (1 - y) + (c * (1 - x) + d * x) * y


class ContactShadows:
    """The dark ground beneath vehicles and people, as a plan of 60 by 80 m."""

    PER_METRE = 6

    def __init__(self, footprints: list[tuple[NDArray, float]]) -> None:
        plan = Image.new("L", (60 * self.PER_METRE, 80 * self.PER_METRE))
        draw = ImageDraw.Draw(plan)
        for outline, shade in footprints:
            draw.polygon(((outline + np.array([30, 5])) * self.PER_METRE).ravel().tolist(), round(255 * shade))
        self.plan = np.asarray(plan.filter(ImageFilter.BoxBlur(1)), np.float32) / 255
        self.plan[[0, -1]] = self.plan[:, [0, -1]] = 0

    def lit(self, points: NDArray[np.float32]) -> NDArray[np.float32]:
        rows, columns = self.plan.shape
        column = ((points[0] + 30) * self.PER_METRE).clip(0, columns - 1).astype(np.intp)
        row = ((points[1] + 5) * self.PER_METRE).clip(0, rows - 1).astype(np.intp)
        return 1 - self.plan.take(row * columns + column) * (1 - points[2] * 1.8).clip(0, 1)
