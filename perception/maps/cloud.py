"""One point cloud from those of many keyframes, through a voxel grid.

Only the voxels around the camera are in memory. Those that it has left behind wait in a file.
"""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from perception.inference.formats import LABELLED_POINT, cloud_header

REACH = 30.0
"""Metres from a keyframe within which its points are fused. Triangulation's error grows with the square."""
FEWEST_VIEWS = 2
"""Keyframes that must put a point into a voxel. A wrong match, or something that moves, falls elsewhere each time."""
CHUNK = 1 << 18
_BITS = 21
"""Of each coordinate in a voxel's key. They wrap around, but over far more than the voxels in memory span."""


class VoxelCloud:
    """A voxel's point has the mean place and colour of its views, and the label that most of them give."""

    def __init__(self, voxel: float, spool: BinaryIO) -> None:
        self.voxel, self._spool = voxel, spool
        self.count = 0
        """Of the points that are finished."""
        self._keys, self._labels = np.empty(0, np.int64), np.empty(0, np.uint8)
        self._sums = np.empty((0, 7))
        """For each pair of a voxel and a label: x, y, z, red, green, blue and 1, summed over its views."""

    def add(self, points: NDArray, colours: NDArray[np.uint8], labels: NDArray[np.uint8], pose: NDArray) -> None:
        """A keyframe's `points` (N, 3), whose camera `pose` takes to the map."""
        is_near = np.linalg.norm(points, axis=1) < REACH
        places, labels = points[is_near] @ pose[:3, :3].T + pose[:3, 3], labels[is_near]
        cells = np.floor(places / self.voxel).astype(np.int64) % (1 << _BITS)
        keys = cells @ (1 << _BITS * np.arange(3))
        rows = np.column_stack([places, colours[is_near], np.ones(len(places))])
        # A keyframe is one view, however many of its pixels fall into the voxel.
        keys, labels, sums = _pooled(keys, labels, rows)
        _, voxels = np.unique(keys, return_inverse=True)
        sums /= np.bincount(voxels, sums[:, 6])[voxels, None]
        held = (self._keys, keys), (self._labels, labels), (self._sums, sums)
        self._keys, self._labels, self._sums = _pooled(*(np.concatenate(pair) for pair in held))
        distances = np.linalg.norm(self._sums[:, :3] / self._sums[:, 6:] - pose[:3, 3], axis=1)
        self._finish(np.isin(self._keys, self._keys[distances > 1.2 * REACH]))

    def flush(self) -> None:
        """Finishes every voxel, so that no later view is fused with them."""
        self._finish(np.ones(len(self._keys), bool))

    def chunks(self) -> Iterator[NDArray]:
        """The finished points, as records of `LABELLED_POINT`."""
        self._spool.seek(0)
        while content := self._spool.read(CHUNK * LABELLED_POINT.itemsize):
            yield np.frombuffer(content, LABELLED_POINT)

    def write_ply(self, file: BinaryIO) -> None:
        file.write(cloud_header(self.count, LABELLED_POINT))
        for chunk in self.chunks():
            file.write(chunk.tobytes())

    def _finish(self, is_done: NDArray[np.bool_]) -> None:
        keys, labels, sums = self._keys[is_done], self._labels[is_done], self._sums[is_done]
        self._keys, self._labels, self._sums = self._keys[~is_done], self._labels[~is_done], self._sums[~is_done]
        order = np.lexsort([-sums[:, 6], keys])
        _, starts = np.unique(keys[order], return_index=True)
        totals, labels = np.add.reduceat(sums[order], starts), labels[order][starts]
        is_kept = totals[:, 6].round() >= FEWEST_VIEWS
        means = totals[is_kept, :6] / totals[is_kept, 6:]
        columns = [*means[:, :3].T, *means[:, 3:].round().T, labels[is_kept]]
        self._spool.write(np.rec.fromarrays(columns, dtype=LABELLED_POINT).tobytes())
        self.count += len(means)


def _pooled(keys: NDArray, labels: NDArray, rows: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Each pair of a key and a label once, with the sum of its rows."""
    order = np.lexsort([labels, keys])
    keys, labels = keys[order], labels[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1) | np.diff(labels, prepend=0))
    return keys[starts], labels[starts], np.add.reduceat(rows[order], starts)
