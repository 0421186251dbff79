"""Building meshes from quads and solids, and placing them."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from perception_datasets.world.assets.mesh import COLOUR, NORMAL, POSITION, REPEAT, SHEET, SOLID, UV, Material, Mesh

SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
TWIST = 0.004
"""Metres by which a face's fourth corner may leave the plane of the other three."""


def cross(a: NDArray, b: NDArray) -> NDArray:
    """`np.cross`, whose overhead would dominate on arrays this small."""
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


def unit(vectors: NDArray) -> NDArray:
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors) + 1e-20)[..., None]


def quads(corners: ArrayLike, material: Material, kind: int = SHEET, uv: ArrayLike = SQUARE) -> Mesh:
    """Faces from (..., 4, 3) corners. A triangle repeats its last corner."""
    points = np.reshape(corners, (-1, 4, 3))
    mesh = np.zeros((len(points), 4, 16), np.float32)
    mesh[..., POSITION] = points
    mesh[..., UV] = uv
    mesh[..., COLOUR.start :] = (*material.colour, *material[1:], kind)
    return mesh


def panel(x: float, y: float, z: float, width: float, height: float, material: Material) -> Mesh:
    """An upright rectangle that faces -y, standing on its lower edge's middle."""
    left = x - width / 2
    right = x + width / 2
    top = z + height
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


def _tangents(grid: NDArray) -> NDArray:
    """The direction of the first axis at each point."""
    steps = unit(grid[1:] - grid[:-1])
    return np.concatenate([steps[:1], steps[:-1] + steps[1:], steps[-1:]])


def corners_of(grid: NDArray) -> NDArray:
    """From values at the points of a grid (rows, columns, K) to values at the corners of its cells."""
    return np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], 2)


def surface(grid: NDArray, material: Material, closed: bool = False) -> Mesh:
    """Smoothly shaded faces (rows - 1, columns - 1, 4, 16) through rising rows that run anticlockwise.

    One texture covers them all. A `closed` row ends on the point where it starts.
    """
    rows, columns, _ = grid.shape
    along = _tangents(grid.swapaxes(0, 1)).swapaxes(0, 1)
    if closed:
        along[:, 0] = along[:, -1] = along[:, 0] + along[:, -1]
    points = np.empty((rows, columns, 16), np.float32)
    points[..., POSITION] = grid
    points[..., NORMAL] = unit(cross(along, _tangents(grid)))
    points[..., UV.start] = np.arange(columns) / (columns - 1)
    points[..., UV.start + 1] = np.arange(rows)[:, None] / (rows - 1)
    points[..., COLOUR.start :] = (*material.colour, *material[1:], SOLID)
    return corners_of(points)


def flattened(faces: Mesh) -> Mesh:
    """A mesh of these faces, with each twisted one cut into two triangles."""
    mesh = faces.reshape(-1, 4, 16)
    edges = mesh[:, 1:, POSITION] - mesh[:, :1, POSITION]
    twist = np.einsum("ni,ni->n", unit(cross(edges[:, 0], edges[:, 1])), edges[:, 2])
    twisted = np.abs(twist) > TWIST
    return np.concatenate([mesh[~twisted], mesh[twisted][:, [0, 1, 2, 2]], mesh[twisted][:, [0, 2, 3, 3]]])


def paired(mesh: Mesh) -> Mesh:
    """A mesh and its mirror image across x = 0."""
    image = mesh[:, [1, 0, 3, 2]]
    image[..., [POSITION.start, NORMAL.start]] *= -1
    return np.concatenate([mesh, image])


def _circle(sides: int) -> NDArray:
    angles = np.arange(sides + 1) * math.tau / sides
    return np.stack([np.sin(angles), -np.cos(angles)], 1)


def column(sections: ArrayLike, material: Material, sides: int = 8, x: float = 0) -> Mesh:
    """A body through rising ellipses (z, middle y, half width, half depth). Its texture's middle faces +y."""
    z, y, half_width, half_depth = np.array(sections, float).T[..., None]
    across, along = _circle(sides).T
    grid = np.stack(np.broadcast_arrays(x + half_width * across, y + half_depth * along, z), -1)
    return flattened(surface(grid, material, closed=True))


def lathe(profile: ArrayLike, material: Material, sides: int = 8) -> Mesh:
    """A round body through rising circles (z, radius)."""
    return column(np.array(profile)[:, [0, 0, 1, 1]] * (1, 0, 1, 1), material, sides)


def pipe(points: ArrayLike, radii: ArrayLike, material: Material, sides: int = 5) -> Mesh:
    """A round tube through `points`, open at both ends."""
    path = np.array(points, float)
    axes = unit(_tangents(path))
    bend = cross(axes[0], axes[-1])
    # Rings that share the normal of the bend do not twist. A straight tube takes a direction that none follows.
    reference = bend if bend @ bend > 1e-4 else np.array([0.31, 0.83, 0.47])
    across = unit(cross(axes, reference))
    rings = _circle(sides) @ np.stack([across, cross(axes, across)], 1)
    return flattened(surface(path[:, None] + np.reshape(radii, (-1, 1, 1)) * rings, material, closed=True))


def tube(start: ArrayLike, end: ArrayLike, radii: tuple[float, float], material: Material, sides: int = 5) -> Mesh:
    return pipe(np.array([start, end]), radii, material, sides)


def side_panel(x: float, y: float, z: float, length: float, height: float, material: Material) -> Mesh:
    """An upright rectangle that faces +x, standing on its lower edge's middle."""
    return quads([(x, y + (u - 0.5) * length, z + v * height) for u, v in SQUARE], material)


def placed(mesh: Mesh, position: ArrayLike = (0, 0, 0), heading: float = 0, scale: float = 1) -> Mesh:
    """A copy, scaled, turned to the left by `heading` radians, then moved."""
    cos = math.cos(heading)
    sin = math.sin(heading)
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
