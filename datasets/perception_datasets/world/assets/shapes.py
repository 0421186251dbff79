"""Building meshes from quads and solids, and placing them."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from perception_datasets.world.assets.mesh import COLOUR, NORMAL, POSITION, REPEAT, SHEET, SOLID, UV, Material, Mesh

SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)


def cross(a: NDArray, b: NDArray) -> NDArray:
    """`np.cross`, whose overhead would dominate on arrays this small."""
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


def unit(vectors: NDArray) -> NDArray:
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors) + 1e-20)[..., None]


def quads(corners: ArrayLike, material: Material, kind: int = SHEET, uv: ArrayLike = SQUARE) -> Mesh:
    """Faces from (..., 4, 3) corners. A triangle repeats its last corner."""
    points = np.reshape(corners, (-1, 4, 3))
    mesh = np.zeros((len(points), 4, 16), np.float32)
    mesh[..., POSITION], mesh[..., UV] = points, uv
    mesh[..., COLOUR.start :] = (*material.colour, *material[1:], kind)
    return mesh


def panel(x: float, y: float, z: float, width: float, height: float, material: Material) -> Mesh:
    """An upright rectangle that faces -y, standing on its lower edge's middle."""
    left, right, top = x - width / 2, x + width / 2, z + height
    return quads([(left, y, z), (right, y, z), (right, y, top), (left, y, top)], material)


_BOX = np.array(
    [
        [(-1, -1, 0), (1, -1, 0), (1, -1, 1), (-1, -1, 1)],
        [(1, -1, 0), (1, 1, 0), (1, 1, 1), (1, -1, 1)],
        [(1, 1, 0), (-1, 1, 0), (-1, 1, 1), (1, 1, 1)],
        [(-1, 1, 0), (-1, -1, 0), (-1, -1, 1), (-1, 1, 1)],
        [(-1, -1, 1), (1, -1, 1), (1, 1, 1), (-1, 1, 1)],
        [(-1, 1, 0), (1, 1, 0), (1, -1, 0), (-1, -1, 0)],
    ]
) * (0.5, 0.5, 1)


def box(base: ArrayLike, size: ArrayLike, material: Material) -> Mesh:
    """A box standing on `base`. Its faces look to -y, +x, +y, -x, up and down, in that order."""
    return quads(_BOX * np.asarray(size) + np.asarray(base), material, SOLID)


def _skin(rings: NDArray, material: Material) -> Mesh:
    """A smoothly shaded surface through anticlockwise rings (rings, points, 3)."""
    following = (np.arange(rings.shape[1]) + 1) % rings.shape[1]
    edges = unit(rings[:, following] - rings)
    steps = unit(np.diff(rings, axis=0))
    upward = np.concatenate([steps[:1], steps[:-1] + steps[1:], steps[-1:]])
    grid = np.concatenate([rings, unit(cross(edges + edges[:, following - 2], upward))], -1)
    faces = np.stack([grid[:-1], grid[:-1, following], grid[1:, following], grid[1:]], 2).reshape(-1, 4, 6)
    mesh = quads(faces[..., :3], material, SOLID)
    mesh[..., NORMAL] = faces[..., 3:]
    return mesh


def loft(sections: Sequence[tuple[float, float, float, float, float]], material: Material) -> Mesh:
    """A capped body through rising sections (z, half width, back y, front y, corner cut).

    Each is a rectangle with its corners cut at 45 degrees. Edges stay parallel, so faces stay flat.
    Every band has eight faces: back, corner, right, corner, front, corner, left, corner.
    """
    z, w, back, front, cut = np.array(sections).T
    x = [cut - w, w - cut, w, w, w - cut, cut - w, -w, -w]
    y = [back, back, back + cut, front - cut, front, front, front - cut, back + cut]
    rings = np.array([x, y, [z] * 8]).T
    cap = rings[-1, [[0, 1, 2, 7], [7, 2, 3, 6], [6, 3, 4, 5]]]
    return np.concatenate([_skin(rings, material), quads(cap, material, SOLID)])


def tube(start: ArrayLike, end: ArrayLike, radii: tuple[float, float], material: Material, sides: int = 5) -> Mesh:
    ends = np.array([start, end], float)
    axis = unit(ends[1] - ends[0])
    across = unit(cross(axis, np.array([0.31, 0.83, 0.47])))  # Any direction that no tube follows.
    angles = np.arange(sides)[:, None] * math.tau / sides
    circle = np.cos(angles) * across + np.sin(angles) * cross(axis, across)
    return _skin(ends[:, None] + np.array(radii)[:, None, None] * circle, material)


def placed(mesh: Mesh, position: ArrayLike = (0, 0, 0), heading: float = 0, scale: float = 1) -> Mesh:
    """A copy, scaled, turned to the left by `heading` radians, then moved."""
    cos, sin = math.cos(heading), math.sin(heading)
    turn = np.eye(16, dtype=np.float32)
    turn[NORMAL, NORMAL] = (cos, sin, 0), (-sin, cos, 0), (0, 0, 1)
    turn[POSITION, POSITION] = turn[NORMAL, NORMAL] * scale
    moved = (mesh.reshape(-1, 16) @ turn).reshape(-1, 4, 16)
    moved[..., POSITION] += np.asarray(position, np.float32)
    return moved


def assemble(parts: Sequence[Mesh]) -> Mesh:
    """Join a scene, give flat faces their normals, and anchor repeating textures in the world."""
    mesh = np.concatenate(parts)
    normal = unit(cross(mesh[:, 1, POSITION] - mesh[:, 0, POSITION], mesh[:, 2, POSITION] - mesh[:, 0, POSITION]))
    flat = ~mesh[:, 0, NORMAL].any(1)
    mesh[flat, :, NORMAL] = normal[flat, None]
    tiled = np.flatnonzero(mesh[:, 0, REPEAT])
    normal = normal[tiled]
    level = np.abs(normal[:, 2:]) > 0.999
    along = np.where(level, (1, 0, 0), unit(cross(np.array([0, 0, 1]), normal)))
    axes = np.stack([along, cross(normal, along)], -1)
    mesh[tiled, :, UV] = mesh[tiled, :, POSITION] @ axes / mesh[tiled, :, REPEAT, None]
    return mesh
