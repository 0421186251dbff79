"""A reader's samples at one size, decoded into a single HDF5 file, for clusters that punish small files.

    image    (M, H, W, 3)  the N frames, then the video neighbours that are not among them
    keys, camera (N, 4), labels (N, H, W), depth and visible (N, H, W), neighbours (N, 2): rows of `image`
    files, stamps (F, 2)   the source files, with their sizes and modification times
    done                   how many frames are safely on disk

The arrays are contiguous and allocated up front. Filling them never touches HDF5's own bookkeeping,
so a killed process cannot corrupt the file.
"""

import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from perception_datasets.camera import Camera, Size
from perception_datasets.errors import InputError
from perception_datasets.io.files import reading
from perception_datasets.reader import Reader
from perception_datasets.sample import Field, Sample

FORMAT = 1
"""Raise this when the layout changes, or when a reader starts to decode a file differently."""
BLOCK = 64
"""Frames between two points from which packing can resume."""


@dataclass(frozen=True)
class Recipe:
    """Everything but the source files that decides what a pack holds."""

    size: Size
    fields: frozenset[Field]
    settings: Mapping[str, Any]
    """Whatever else chose the frames or gives them meaning, such as the split and the class set. JSON."""

    def plain(self) -> dict[str, Any]:
        entries = {"format": FORMAT, "size": self.size, "fields": sorted(self.fields), **self.settings}
        return json.loads(json.dumps(entries))


def _stamps(files: Iterable[str], root: Path) -> dict[str, tuple[int, int]]:
    """Size and modification time of those `files` that exist."""
    stamps = {}
    for name in files:
        try:
            status = (root / name).stat()
        except (FileNotFoundError, NotADirectoryError):
            continue
        stamps[name] = status.st_size, status.st_mtime_ns
    return stamps


def _has_images(open_source: Callable[[], Reader]) -> bool:
    try:
        return open_source().files(0)[0].exists()
    except InputError:
        return False


class PackReader(Reader):
    """Gives bit for bit the samples of the reader that was packed, at the packed size."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._handle: tuple[int, dict[str, h5py.Dataset]] | None = None
        with reading(path), h5py.File(path) as file:
            self.recipe: dict[str, Any] = json.loads(file.attrs["recipe"])
            self.keys = file["keys"].asstr()[:].tolist()
            self.done = int(file["done"][()])
        self.offers = frozenset(self.recipe["fields"])
        self.size: Size = tuple(self.recipe["size"])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_handle": None}

    def _read(self, name: str, row: int) -> NDArray:
        with reading(self.path):
            # A forked worker must not share its parent's HDF5 state.
            if self._handle is None or self._handle[0] != os.getpid():
                file = h5py.File(self.path)
                if json.loads(file.attrs["recipe"]) != self.recipe:
                    raise ValueError("it was replaced while in use.")
                self._handle = os.getpid(), dict(file)
            return self._handle[1][name][row]

    def files(self, index: int, fields: Collection[Field] = ()) -> list[Path]:
        return [self.path]

    def image(self, index: int) -> NDArray[np.uint8]:
        return self._read("image", range(len(self))[index])

    def camera(self, index: int) -> Camera:
        fx, fy, cx, cy = self._read("camera", index).tolist()
        return Camera(fx, fy, cx, cy, *self.size)

    def labels(self, index: int) -> NDArray[np.uint8]:
        return self._read("labels", index)

    def depth(self, index: int) -> NDArray[np.float32]:
        return self._read("depth", index)

    def visible(self, index: int) -> NDArray[np.bool_]:
        return self._read("visible", index)

    def neighbours(self, index: int) -> tuple[NDArray[np.uint8], ...]:
        return tuple(self._read("image", row) for row in self._read("neighbours", index))

    def sample(self, index: int, fields: Collection[Field], size: Size) -> Sample:
        if tuple(size) != self.size:
            raise InputError(f"{self.path} was packed at {self.size}, so it cannot give the size {size}.")
        return self.original(index, fields)

    def staleness(self, recipe: Recipe, root: Path, open_source: Callable[[], Reader]) -> str | None:
        """Why packing again would give another file, if it would.

        The files below `root` count only if the source has some image left: a pack may travel alone.
        """
        for name, wanted in recipe.plain().items():
            if self.recipe.get(name) != wanted:
                return f"it was packed with {name} {self.recipe.get(name)}, not {wanted}"
        with reading(self.path), h5py.File(self.path) as file:
            names = file["files"].asstr()[:].tolist()
            offered = json.loads(file.attrs["offered"])
            packed = dict(zip(names, map(tuple, file["stamps"][:].tolist()), strict=True))
        found = _stamps(names, root) if root.exists() else {}
        if found.keys().isdisjoint(names[: len(self)]) and not _has_images(open_source):
            return None
        for name, stamp in packed.items():
            if found.get(name) != stamp:
                return f"{root / name} has {'changed' if name in found else 'been removed'}"
        source = open_source()
        if sorted(source.offers) != offered:
            return f"its source offered {offered}, and now offers {sorted(source.offers)}"
        keys = list(source.keys)
        if changed := set(keys) ^ set(self.keys):
            return f"the frame {min(changed)} has been {'added' if min(changed) in keys else 'removed'}"
        return "the frames are listed in another order" if keys != self.keys else None


def _allocate(path: Path, reader: Reader, recipe: Recipe, root: Path) -> None:
    count, (width, height) = len(reader), recipe.size
    images = [reader.files(index)[0] for index in range(count)]
    others = [file for index in range(count) for file in reader.files(index, recipe.fields)]
    names = list(dict.fromkeys(os.path.relpath(file, root) for file in images + others))
    stamps = _stamps(names, root)
    if missing := [name for name in names if name not in stamps]:
        raise InputError(f"{len(missing)} file(s) to pack are missing, the first at {root / missing[0]}.")

    with h5py.File(path, "w", libver="earliest") as file:
        file.attrs["recipe"] = json.dumps(recipe.plain())
        file.attrs["offered"] = json.dumps(sorted(reader.offers))
        file["done"] = 0
        file["keys"] = np.array(reader.keys, h5py.string_dtype())
        file["files"] = np.array(names, h5py.string_dtype())
        file["stamps"] = np.array(list(stamps.values()), np.int64).reshape(-1, 2)
        rows = {key: row for row, key in enumerate(reader.keys)}
        if "neighbours" in recipe.fields:
            pairs = map(reader.neighbour_keys, reader.keys)
            file["neighbours"] = [[rows.setdefault(key, len(rows)) for key in pair] for pair in pairs]
        arrays = {
            "image": ((len(rows), height, width, 3), np.uint8),
            "camera": ((count, 4), np.float64),
            "labels": ((count, height, width), np.uint8),
            "depth": ((count, height, width), np.float32),
            "visible": ((count, height, width), np.bool_),
        }
        for name, (shape, dtype) in arrays.items():
            if name == "image" or name in recipe.fields:
                # HDF5 allocates at the first write.
                file.create_dataset(name, shape, dtype)[(-1,) * len(shape)] = 0


def _fill(file: h5py.File, reader: Reader, recipe: Recipe, threads: int) -> Iterator[int]:
    count = len(reader)
    neighbours = file["neighbours"][:] if "neighbours" in file else np.zeros((count, 0), int)

    def decode(index: int) -> Sample:
        # A neighbour that is itself a frame is decoded when its own turn comes.
        fields = recipe.fields if (neighbours[index] >= count).any() else recipe.fields - {"neighbours"}
        return reader.sample(index, fields, recipe.size)

    with ThreadPoolExecutor(threads) as pool:
        for start in range(int(file["done"][()]), count, BLOCK):
            block = range(start, min(start + BLOCK, count))
            for index, sample in zip(block, pool.map(decode, block), strict=True):
                file["image"][index] = sample.image
                for row, image in zip(neighbours[index], sample.neighbours, strict=False):
                    if row >= count:
                        file["image"][row] = image
                if camera := sample.camera:
                    file["camera"][index] = camera.fx, camera.fy, camera.cx, camera.cy
                for name in recipe.fields & {"labels", "depth", "visible"}:
                    file[name][index] = getattr(sample, name)
            # The frames reach the disk before the count that vouches for them.
            file.flush()
            os.fsync(file.id.get_vfd_handle())
            file["done"][()] = block.stop
            file.flush()
            yield block.stop


def write_pack(
    path: Path,
    reader: Reader,
    recipe: Recipe,
    root: Path,
    threads: int = 1,
    progress: Callable[[int], object] = lambda done: None,
) -> None:
    """Packs `reader`, whose files lie below `root`. `path` appears only once it is whole.

    An interrupted attempt is continued if it had the same recipe and source files.
    """
    fresh, partial = (path.with_name(f"{path.name}.{suffix}") for suffix in ("new", "partial"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not partial.exists() or PackReader(partial).staleness(recipe, root, lambda: reader):
            _allocate(fresh, reader, recipe, root)
            fresh.replace(partial)
        with h5py.File(partial, "r+", libver="earliest") as file:
            for done in _fill(file, reader, recipe, threads):
                progress(done)
        partial.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error}") from None
