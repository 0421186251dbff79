"""Hills, dips and crests: the ground's height as a chain of gentle slopes, met one after another along y.

Faces are cut where the slope changes, so that they stay flat and paint stays exactly in the road's plane.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from perception_datasets.world.assets.mesh import LABEL, Label, Mesh

GROUND = (Label.ROAD, Label.SIDEWALK, Label.TERRAIN)
BENDS = np.array([0, 6, 13, 22, 33, 47, 65, 90, 130, 200])
"""Metres beyond the level ground at which the slope changes."""


class Relief(NamedTuple):
    y: NDArray[np.float64]
    z: NDArray[np.float64]

    @classmethod
    def draw(cls, rng: Generator, level_until: float) -> "Relief":
        middles = (BENDS[1:] + BENDS[:-1]) / 2
        steepest = rng.uniform(0.015, 0.1) * rng.choice([-0.7, 1])
        slopes = steepest * np.sin(np.minimum(middles / rng.uniform(18, 70), 4))
        return cls(level_until + BENDS, np.cumsum([0, *(slopes * np.diff(BENDS))]))

    def height(self, y: NDArray) -> NDArray[np.float32]:
        return np.interp(y, self.y, self.z).astype(np.float32)

    def bend(self, mesh: Mesh) -> Mesh:
        """A level scene, laid over this ground."""
        y = np.ascontiguousarray(mesh[..., 1].T)
        crossing = np.searchsorted(self.y, y.min(0)) != np.searchsorted(self.y, y.max(0))
        # On a small face that is not ground, the bend is too slight to see.
        crossing &= np.isin(mesh[:, 0, LABEL], GROUND) | (np.ptp(y, axis=0) > 4)
        pieces = mesh[crossing]
        for bend in self.y.tolist():
            pieces = _cut(pieces, bend)
        bent = np.concatenate([mesh[~crossing], pieces])
        bent[..., 2] += self.height(bent[..., 1])
        return bent


def _cut(mesh: Mesh, y: float) -> Mesh:
    """The same surface, in faces that each lie on one side of `y`."""
    beyond = mesh[..., 1] > y
    crossing = beyond.any(1) & ~beyond.all(1)
    triangles = mesh[crossing][:, [[0, 1, 2], [0, 2, 3]]].reshape(-1, 3, mesh.shape[2])
    triangles = triangles[(triangles[:, 1, :3] != triangles[:, 2, :3]).any(1)]
    beyond = triangles[..., 1] > y
    whole = beyond.all(1) | ~beyond.any(1)
    lone = np.argmax(beyond != (beyond.sum(1, keepdims=True) == 2), 1)[~whole]
    tip, left, right = (triangles[~whole][np.arange(len(lone)), (lone + step) % 3] for step in range(3))
    first, second = (tip + (end - tip) * ((y - tip[:, 1:2]) / (end - tip)[:, 1:2]) for end in (left, right))
    tips = np.stack([tip, first, second, second], 1)
    bases = np.stack([left, right, second, first], 1)
    return np.concatenate([mesh[~crossing], triangles[whole][:, [0, 1, 2, 2]], tips, bases])
