"""Writing HDF5 to a disk that may fill."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
from numpy.typing import NDArray


class _Disk(io.FileIO):
    """Keeps a failure from HDF5, which would go on without the data, or crash as it closes the file."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = error
            return 0

    def check(self) -> None:
        if self.failure:
            raise self.failure


class Hdf5Writer:
    def __init__(self, file: h5py.File, disk: _Disk) -> None:
        self.file, self._disk = file, disk

    def append(self, rows: dict[str, NDArray], packed: bool = False) -> None:
        """Adds a row to each array of these names. Masks are compressed, and with `packed` all maps are."""
        for name, row in rows.items():
            if name not in self.file:
                layout: dict[str, Any] = {"maxshape": (None, *row.shape), "chunks": (1, *row.shape)}
                if row.ndim > 1 and (packed or row.dtype == bool):
                    layout |= {"compression": "gzip", "shuffle": True}
                self.file.create_dataset(name, (0, *row.shape), row.dtype, **layout)
            array = self.file[name]
            array.resize(len(array) + 1, axis=0)
            array[-1] = row
        self._disk.check()

    def sync(self) -> None:
        """All that was written is on the disk once this returns."""
        self.file.flush()
        self._disk.check()
        os.fsync(self._disk.fileno())


@contextmanager
def write_hdf5(path: Path, mode: str = "w") -> Iterator[Hdf5Writer]:
    """To a file that exists. The first failure of the disk is raised as an OSError."""
    with _Disk(path, "r+") as disk:
        try:
            with h5py.File(disk, mode, libver="earliest", rdcc_nbytes=0) as file:
                yield Hdf5Writer(file, disk)
        finally:
            disk.check()
