"""A road's own coordinates, and the scene that grows along it.

`s` is metres along the road and `t` metres to its right. The camera starts near s = t = 0.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from perception_datasets.world.assets import furniture
from perception_datasets.world.assets.mesh import POSITION, Material, Mesh
from perception_datasets.world.assets.shapes import SQUARE, placed, quads

Maker = Callable[[Generator], Mesh]
Span = tuple[float, float]
START = -12.0
END = 150.0
SHADED = 75.0
"""Metres along the road beyond which nothing darkens the ground."""
CLEARANCE = 2.4
"""Metres kept free ahead of the camera."""
KERB = 0.12
VARIANTS = 70
"""Of each kind of plant and pole; road users have twice as many."""
FEW_VARIANTS = 8
"""Of things too far away to tell apart, which saves building most of the others in a small world."""


class Model(NamedTuple):
    mesh: Mesh
    outline: NDArray
    """The rectangle of ground that it covers, (4, 2)."""
    width: float
    length: float


class Footprint(NamedTuple):
    outline: NDArray
    """(4, 2), in the world."""
    shade: float
    """The share of light that it keeps from the ground."""


class Lamp(NamedTuple):
    position: NDArray
    kind: Literal["street", "head", "tail"]


@cache
def model(maker: Maker, variant: int) -> Model:
    """Building a car costs far more than placing one, so variants are kept."""
    mesh = maker(np.random.default_rng([variant, *maker.__name__.encode()]))
    plan = mesh[..., POSITION].reshape(-1, 3)[:, :2]
    width, length = np.ptp(plan, axis=0).tolist()
    return Model(mesh, plan.min(0) + SQUARE * (width, length), width, length)


class Site:
    def __init__(self, rng: Generator, curvature: float, travel: float) -> None:
        self.rng = rng
        self.curvature = curvature
        self.travel = travel
        self.level = 0.0
        """The height of the ground that is being built on."""
        self.parts: list[Mesh] = []
        self.footprints: list[Footprint] = []
        """Of road users, which are dark beneath."""
        self.canopies: list[Footprint] = []
        """Of trees and buildings, which hide part of the sky from what is near them."""
        self.lamps: list[Lamp] = []
        self._taken: list[tuple[float, float, float, float]] = []
        self.claim(travel / 2, 0, travel + 2 * CLEARANCE, 2.4)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def spaced(self, start: float, end: float, least: float, most: float) -> list[float]:
        """Positions at random intervals."""
        steps = self.rng.uniform(least, most, int(max(end - start, 0) / least) + 1)
        steps[0] *= self.rng.random()
        return [s for s in (start + np.cumsum(steps)).tolist() if s < end]

    def point(self, s: ArrayLike, t: ArrayLike, z: ArrayLike = 0) -> NDArray[np.float64]:
        """World coordinates (..., 3). The road is an arc, to the left if its curvature is positive."""
        angle = np.multiply(s, self.curvature)
        radius = np.add(t, 1 / self.curvature)
        points = np.empty((*np.broadcast(s, t, z).shape, 3))
        points[..., 0] = radius * np.cos(angle) - 1 / self.curvature
        points[..., 1] = radius * np.sin(angle)
        points[..., 2] = np.add(z, self.level)
        return points

    def claim(self, s: float, t: float, length: float, width: float) -> bool:
        """Reserve a patch of ground, unless something already stands on it."""
        if any(2 * abs(s - a) < length + c and 2 * abs(t - b) < width + d for a, b, c, d in self._taken):
            return False
        self._taken.append((s, t, length, width))
        return True

    def add(self, mesh: Mesh, s: float, t: float, turn: float = 0, z: float = 0, scale: float = 1) -> None:
        self.parts.append(placed(mesh, self.point(s, t, z), s * self.curvature + turn, scale))

    def located(self, points: ArrayLike, s: float, t: float, turn: float = 0) -> NDArray[np.float64]:
        """Where points (..., 3) of a thing lie in the world, once it is added at (s, t)."""
        cos = math.cos(s * self.curvature + turn)
        sin = math.sin(s * self.curvature + turn)
        return np.asarray(points) @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]]) + self.point(s, t)

    def footprint(self, outline: NDArray, s: float, t: float, turn: float, shade: float) -> Footprint:
        return Footprint(self.located(outline @ np.eye(2, 3), s, t, turn)[:, :2], shade)

    def _variant(self, count: int, s: float, t: float) -> int:
        in_plain_view = 0 < s < self.travel + 32 and abs(t) < 4 + s
        return int(self.rng.integers(count if in_plain_view else FEW_VARIANTS))

    def put(
        self, maker: Maker, s: float, t: float, turn: float = 0, z: float = 0, scale: float = 1, variant: int = -1
    ) -> Model:
        thing = model(maker, self._variant(VARIANTS, s, t) if variant < 0 else variant)
        self.add(thing.mesh, s, t, turn, z, scale)
        return thing

    def street_lamp(self, s: float, t: float, turn: float, variant: int) -> None:
        points = self.put(furniture.street_lamp, s, t, turn, variant=variant).mesh[..., POSITION].reshape(-1, 3)
        head = points[np.argmax(points[:, 2] - points[:, 0])] + (0.2, 0, -0.25)
        self.lamps.append(Lamp(self.located(head, s, t, turn), "street"))

    def variant_at(self, maker: Maker, s: float, t: float) -> Model:
        """A road user or a loose thing, to be measured before it is stood near (s, t)."""
        return model(maker, self._variant(2 * VARIANTS, s, t))

    def stand(self, user: Maker | Model, s: float, t: float, turn: float = 0, z: float = 0) -> bool:
        """Put a road user, with its contact shadow, if there is room for it."""
        user = user if isinstance(user, Model) else self.variant_at(user, s, t)
        cos = abs(math.cos(turn))
        sin = abs(math.sin(turn))
        if not self.claim(s, t, user.length * cos + user.width * sin, user.width * cos + user.length * sin):
            return False
        self.add(user.mesh, s, t, turn, z)
        if s < SHADED:
            closed = min(user.width, user.length / 2) > 1.4
            self.footprints.append(self.footprint(user.outline * (0.9, 0.97), s, t, turn, 0.97 if closed else 0.4))
        return True

    def drive(self, user: Maker | Model, s: float, t: float, turn: float = 0) -> None:
        """The same for a vehicle whose lamps are on after dark."""
        user = user if isinstance(user, Model) else self.variant_at(user, s, t)
        if self.stand(user, s, t, turn):
            x = max(user.width / 2 - 0.42, 0)
            y = user.length / 2
            lamps = self.located([(-x, y, 0.68), (x, y, 0.68), (-x, -y, 0.88), (x, -y, 0.88)], s, t, turn)
            self.lamps += [Lamp(position, "head" if i < 2 else "tail") for i, position in enumerate(lamps)]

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
        along = np.reshape(s, (-1, 1)) + y * length + x * skew
        across = np.reshape(t, (-1, 1)) + x * width
        self.parts.append(quads(self.point(along, across), material))
