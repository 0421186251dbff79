"""Frames of one size in an HDF5 file. The virtual world, decoded footage and packs are all stored this way.

Each field of a `Sample` is an array with a row for each frame:

    image (N, H, W, 3); labels, depth and visible (N, H, W)
    camera (N, 4): fx, fy, cx, cy;  mount (N, 2): height and tilt, NaN where unknown
"""

import math
import os
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from perception_datasets import Camera, Field, InputError, Reader, Sample, Size
from perception_datasets.io.atomic import atomic_path
from perception_datasets.io.hdf5 import Hdf5Writer, write_hdf5

OPEN_FILES = 512
"""How many stores a process keeps open."""


def sample_rows(sample: Sample) -> dict[str, NDArray]:
    """What is stored of a sample, by array."""
    rows = {"image": sample.image, "labels": sample.labels, "depth": sample.depth, "visible": sample.visible}
    if camera := sample.camera:
        rows["camera"] = np.array([camera.fx, camera.fy, camera.cx, camera.cy], float)
        rows["mount"] = camera.mount(float)
    return {name: row for name, row in rows.items() if row is not None}


@contextmanager
def create_store(path: Path) -> Iterator[Hdf5Writer]:
    """A new store, which appears at `path` only once it is whole."""
    with atomic_path(path) as partial, write_hdf5(partial) as store:
        yield store


class FrameStore:
    """Reads a store. It can be pickled and forked. `remedy` tells the user what to do if the file is damaged."""

    def __init__(self, path: Path, remedy: str) -> None:
        self.path, self.remedy = path, remedy
        with self._reading(), self._open() as file:
            self.attributes: dict[str, Any] = dict(file.attrs)
            self.names = set(file)

    def read(self, name: str, row: int) -> NDArray:
        with self._reading():
            return _open_arrays(self, os.getpid())[name][row]

    def read_all(self, name: str) -> Any:
        """A whole array as Python lists. It leaves no file open."""
        with self._reading(), self._open() as file:
            array = file[name]
            return (array.asstr() if array.dtype == object else array)[()].tolist()

    def _open(self) -> h5py.File:
        return h5py.File(self.path, "r", locking=False, rdcc_nbytes=0)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, KeyError) as error:
            raise InputError(f"Cannot read {self.path}: {error}. {self.remedy}") from None


@lru_cache(OPEN_FILES)
def _open_arrays(store: FrameStore, _process: int) -> dict[str, h5py.Dataset]:
    """Once for each process, since a forked worker must not share its parent's HDF5 state."""
    file = store._open()
    if dict(file.attrs) != store.attributes:
        raise InputError(f"Cannot read {store.path}: it was replaced while in use.")
    return dict(file)


class StoredFrame(NamedTuple):
    store: FrameStore
    row: int

    def read(self, name: str) -> NDArray:
        return self.store.read(name, self.row)


class StoreReader(Reader):
    """A reader whose frames lie in frame stores. A subclass says where."""

    size: Size

    @abstractmethod
    def frame(self, index: int) -> StoredFrame: ...

    @abstractmethod
    def neighbour_frames(self, index: int) -> Sequence[StoredFrame]: ...

    def files(self, index: int, fields: Collection[Field] = ()) -> list[Path]:
        return [self.frame(index).store.path]

    def image(self, index: int) -> NDArray[np.uint8]:
        return self.frame(index).read("image")

    def labels(self, index: int) -> NDArray[np.uint8]:
        return self.frame(index).read("labels")

    def depth(self, index: int) -> NDArray[np.float32]:
        return self.frame(index).read("depth")

    def visible(self, index: int) -> NDArray[np.bool_]:
        return self.frame(index).read("visible")

    def neighbours(self, index: int) -> tuple[NDArray[np.uint8], ...]:
        return tuple(frame.read("image") for frame in self.neighbour_frames(index))

    def camera(self, index: int) -> Camera:
        frame = self.frame(index)
        fx, fy, cx, cy = frame.read("camera").tolist()
        mount = frame.read("mount").tolist() if "mount" in frame.store.names else (math.nan, math.nan)
        mount_height, tilt = (None if math.isnan(value) else value for value in mount)
        return Camera(fx, fy, cx, cy, *self.size, mount_height=mount_height, tilt=tilt)
