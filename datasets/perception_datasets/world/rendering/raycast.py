"""Which face each ray meets first, solved a row of rays at a time.

The rays that meet a convex face are those inside the planes through the eye and its edges, so in each
row they form one run, along which inverse depth is linear. Nothing is clipped and nothing approximated.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perception_datasets.world.assets.mesh import KIND, LAYER, POSITION, SOLID, TEXTURE, UV, Mesh
from perception_datasets.world.assets.shapes import cross
from perception_datasets.world.assets.textures import atlas

BATCH = 240_000
"""Faces are drawn in batches whose bounding boxes hold about this many rays."""


class Rays(NamedTuple):
    projection: NDArray[np.float64]
    """(3, 4), from the world to (column * depth, row * depth, depth)."""
    rows: int
    columns: int
    stagger: float = 0
    """How far the even rows are shifted to the left."""

    def project(self, points: NDArray) -> NDArray[np.float64]:
        return points @ self.projection[:, :3].T.copy() + self.projection[:, 3]


def interpolants(corners: NDArray[np.float64], values: NDArray) -> NDArray[np.float64]:
    """(N, 3, K) such that (column, row, 1) @ it = value / depth, for (N, 4, K) values at the corners."""
    adjugate = cross(corners[:, [1, 2, 0]], corners[:, [2, 0, 1]])
    volume = np.einsum("ni,ni->n", adjugate[:, 0], corners[:, 0])
    return adjugate.transpose(0, 2, 1) @ values[:, :3] / volume[:, None, None]


def _counting(first: NDArray, counts: NDArray) -> NDArray:
    """The ranges first[i], ..., first[i] + counts[i] - 1, end to end."""
    return np.arange(counts.sum()) + np.repeat(first - (np.cumsum(counts) - counts), counts)


def _extents(corners: NDArray[np.float64], rays: Rays) -> tuple[NDArray, NDArray, NDArray]:
    """The first row, and the numbers of rows and columns, of the box around each face's rays."""
    x, y, z = np.ascontiguousarray(corners.T)
    ahead = z.min(0) > 1e-3
    safe = np.maximum(z, 1e-3)
    u, v = x / safe, y / safe
    top = np.where(ahead, np.ceil(v.min(0)), 0).clip(0, rays.rows)
    bottom = np.where(ahead, np.floor(v.max(0)) + 1, rays.rows).clip(0, rays.rows)
    width = np.where(ahead, u.max(0).clip(0, rays.columns) - u.min(0).clip(0, rays.columns), rays.columns / 4)
    outside = (z.max(0) <= 0) | ((x + z).max(0) < 0) | ((x - rays.columns * z).min(0) > 0)
    return top.astype(int), np.where(outside, 0, bottom - top).astype(int), width + 1


def cast(mesh: Mesh, rays: Rays) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """For each ray, (rows, columns): the index of its face, or -1, and its inverse depth, or 0."""
    corners = rays.project(mesh[..., POSITION])
    top, heights, widths = _extents(corners, rays)
    volume = np.einsum("ni,ni->n", cross(corners[:, 0], corners[:, 1]), corners[:, 2])
    hidden = (mesh[:, 0, KIND] == SOLID) & (volume > 0)
    faces = np.flatnonzero((heights > 0) & ~hidden & (np.abs(volume) > 1e-9))
    nearest = corners[faces, :, 2].min(1)
    faces, nearest = faces[np.argsort(nearest, kind="stable")], np.sort(nearest)
    corners, top, heights = corners[faces], top[faces], heights[faces]

    # An edge bounds the run on the left or on the right, at column = slope * row + offset.
    a, b, c = (cross(corners, corners[:, [1, 2, 3, 0]]) * np.sign(volume[faces])[:, None, None]).T
    c = np.where((a == 0) & (b == 0) & (c == 0), 1, c)
    a = np.where(a == 0, 1e-20, a)
    edges = np.array([-b / a, np.where(a > 0, -c / a, -np.inf), np.where(a < 0, -c / a, np.inf)])

    values = np.ones((len(faces), 4, 3))
    values[..., 1:] = mesh[faces, :, UV]
    values *= 1 + 1e-4 * mesh[faces, :1, LAYER, None]
    planes = np.ascontiguousarray(interpolants(corners, values).transpose(1, 2, 0))
    textures = mesh[faces, 0, TEXTURE].astype(np.int32)

    # Inverse depth in the high half and the face in the low half: one maximum keeps both.
    best = np.zeros(rays.rows * rays.columns, np.int64)
    halves = best.view(np.int32).reshape(-1, 2)
    closeness = halves[:, 1].view(np.float32)
    batches = np.cumsum(heights * widths[faces]) // BATCH
    for batch in np.split(np.arange(len(faces)), np.flatnonzero(np.diff(batches)) + 1):
        if not len(batch):
            continue
        face, row = np.repeat(batch, heights[batch]), _counting(top[batch], heights[batch])
        slope, left, right = edges.take(face, 2)
        shift = rays.stagger * (1 - row % 2)
        slope = slope * row + shift
        first = np.ceil((slope + left).max(0)).clip(0, rays.columns).astype(int)
        counts = (np.floor((slope + right).min(0)) + 1).clip(0, rays.columns).astype(int) - first
        start = row * rays.columns + first

        # Faces come nearest first, so most distant runs lie wholly behind what is already drawn.
        undecided = np.zeros(len(best) + 1, np.int32)
        undecided[1:] = closeness < 1.001 / max(nearest[batch[0]], 1e-3)
        np.cumsum(undecided, dtype=np.int32, out=undecided)
        live = np.flatnonzero(undecided[start + counts] > undecided[start])
        face, counts, start = face[live], counts[live], start[live]
        per_column, per_row, constant = planes.take(face, 2)
        origin = (per_column * (first - shift)[live] + per_row * row[live] + constant).astype(np.float32)
        per_column = per_column.astype(np.float32)

        run, ray = np.repeat(np.arange(len(face)), counts), _counting(start, counts)
        step = (ray - start[run]).astype(np.float32)
        inverse = origin[0][run] + per_column[0][run] * step
        front = np.flatnonzero(inverse > closeness[ray])
        run, ray, step, inverse = run[front], ray[front], step[front], inverse[front]
        if atlas().has_holes(textures[batch]):
            u, v = ((origin[i][run] + per_column[i][run] * step) / inverse for i in (1, 2))
            inverse *= atlas().opaque(textures[face][run], u, v)
        np.maximum.at(best, ray, inverse.view(np.int32).astype(np.int64) << 32 | faces[face][run])
    shape = rays.rows, rays.columns
    return np.where(closeness > 0, halves[:, 0], -1).reshape(shape), closeness.reshape(shape).copy()
