"""A road's own coordinates, and the scene that grows along it.

`s` is metres along the road and `t` metres to its right. The camera starts near s = t = 0.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from perception_datasets.world.assets.mesh import POSITION, Material, Mesh
from perception_datasets.world.assets.shapes import SQUARE, placed, quads

Maker = Callable[[Generator], Mesh]
START, END = -12.0, 150.0
KERB = 0.12
VARIANTS = 70
"""Of each kind of plant and pole; road users have twice as many."""


@cache
def model(maker: Maker, variant: int) -> tuple[Mesh, NDArray]:
    """Building a car costs far more than placing one, so variants are kept, each with its outline."""
    mesh = maker(np.random.default_rng([variant, *maker.__name__.encode()]))
    plan = mesh[..., POSITION].reshape(-1, 3)[:, :2]
    return mesh, plan.min(0) + SQUARE * np.ptp(plan, axis=0)


class Site:
    def __init__(self, rng: Generator, curvature: float, travel: float) -> None:
        self.rng, self.curvature, self.travel = rng, curvature, travel
        self.parts: list[Mesh] = []
        self.footprints: list[tuple[NDArray, float]] = []
        """Outlines (4, 2) of things that keep light from the ground beneath them, and how much."""
        self._taken: list[tuple[float, float, float, float]] = []
        self.claim(travel / 2, 0, travel + 9, 2.4)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def spaced(self, start: float, end: float, least: float, most: float) -> list[float]:
        """Positions at random intervals."""
        steps = self.rng.uniform(least, most, int(max(end - start, 0) / least) + 1)
        steps[0] *= self.rng.random()
        return [s for s in (start + np.cumsum(steps)).tolist() if s < end]

    def point(self, s: ArrayLike, t: ArrayLike, z: ArrayLike = 0) -> NDArray[np.float64]:
        """World coordinates (..., 3). The road is an arc, to the left if its curvature is positive."""
        angle, radius = np.multiply(s, self.curvature), np.add(t, 1 / self.curvature)
        points = np.empty((*np.broadcast(s, t, z).shape, 3))
        points[..., 0] = radius * np.cos(angle) - 1 / self.curvature
        points[..., 1], points[..., 2] = radius * np.sin(angle), z
        return points

    def claim(self, s: float, t: float, length: float, width: float) -> bool:
        """Reserve a patch of ground, unless something already stands on it."""
        if any(2 * abs(s - a) < length + c and 2 * abs(t - b) < width + d for a, b, c, d in self._taken):
            return False
        self._taken.append((s, t, length, width))
        return True

    def add(self, mesh: Mesh, s: float, t: float, turn: float = 0, z: float = 0, scale: float = 1) -> None:
        self.parts.append(placed(mesh, self.point(s, t, z), s * self.curvature + turn, scale))

    def put(
        self, maker: Maker, s: float, t: float, turn: float = 0, z: float = 0, scale: float = 1, variant: int = -1
    ) -> None:
        variant = int(self.rng.integers(VARIANTS)) if variant < 0 else variant
        self.add(model(maker, variant)[0], s, t, turn, z, scale)

    def stand(self, maker: Maker, s: float, t: float, turn: float = 0, z: float = 0, shade: float = 0.9) -> None:
        """Put a road user where there is room for it, with its contact shadow."""
        mesh, outline = model(maker, int(self.rng.integers(2 * VARIANTS)))
        (width, length), cos, sin = outline[2] - outline[0], abs(math.cos(turn)), abs(math.sin(turn))
        if self.claim(s, t, length * cos + width * sin, width * cos + length * sin):
            self.add(mesh, s, t, turn, z)
            cos, sin = math.cos(s * self.curvature + turn), math.sin(s * self.curvature + turn)
            self.footprints.append((outline @ np.array([[cos, sin], [-sin, cos]]) + self.point(s, t)[:2], shade))

    def strip(
        self,
        material: Material,
        s: tuple[float, float],
        t: tuple[float, float],
        z: tuple[float, float] = (0, 0),
        step: float = 4,
    ) -> None:
        """A band along the road from (t[0], z[0]) to (t[1], z[1]): level, sloping or upright."""
        # Joints fall on one grid, so that neighbouring bands meet exactly around a bend.
        joints = np.array([s[0], *np.arange(s[0] // step + 1, math.ceil(s[1] / step)) * step, s[1]])
        ends = np.stack([joints[:-1], joints[1:], joints[1:], joints[:-1]], 1)
        self.parts.append(quads(self.point(ends, np.repeat(t, 2), np.repeat(z, 2)), material))

    def patches(
        self, material: Material, s: ArrayLike, t: ArrayLike, length: float, width: float, skew: float = 0
    ) -> None:
        """Marks on the road, centred on each (s, t)."""
        x, y = (SQUARE - 0.5).T
        along, across = np.reshape(s, (-1, 1)) + y * length + x * skew, np.reshape(t, (-1, 1)) + x * width
        self.parts.append(quads(self.point(along, across), material))
