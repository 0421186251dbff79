"""A reader's samples at one size in a single frame store, for clusters that punish small files.

`image` holds the N frames, then the video neighbours that are not among them. Beside the store's arrays are:

    keys (N,), neighbours (N, 2)   each frame's name, and its neighbours' rows of `image`
    files, stamps (F, 2)           the source files, with their sizes and modification times
    done                           how many frames are safely on disk

The arrays are contiguous and allocated up front. Filling them never touches HDF5's own bookkeeping,
so a killed process cannot corrupt the file.
"""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from perception_datasets import Field, InputError, Reader, Sample, Size
from perception_datasets.io.atomic import writing
from perception_datasets.io.hdf5 import Hdf5Writer, write_hdf5
from perception_datasets.io.locks import lock
from perception_datasets.storage.frame_store import FrameStore, StoredFrame, StoreReader, create_store, sample_rows
from perception_datasets.thumbnails import thumbnail

FORMAT = 1
"""Raise this when the layout changes, or when a reader starts to decode a file differently."""
BLOCK = 64
"""Frames between two points from which packing can resume."""


@dataclass(frozen=True)
class PackRecipe:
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


class PackReader(StoreReader):
    """Gives bit for bit the samples of the reader that was packed, at the packed size."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.store = FrameStore(path, "Delete it, and run perception-pack again.")
        self.keys = self.store.read_all("keys")
        self.recipe: dict[str, Any] = json.loads(self.store.attributes["recipe"])
        self.offers = frozenset(self.recipe["fields"])
        self.size = tuple(self.recipe["size"])

    def frame(self, index: int) -> StoredFrame:
        return StoredFrame(self.store, range(len(self))[index])

    def neighbour_frames(self, index: int) -> list[StoredFrame]:
        return [StoredFrame(self.store, row) for row in self.store.read("neighbours", index)]

    def thumbnails(self, index: int) -> list[NDArray[np.uint8]]:
        around = self.neighbour_frames(index) if "neighbours" in self.offers else []
        return [thumbnail(x.read("image")) for x in (self.frame(index), *(x for x in around if x.row >= len(self)))]

    def staleness(self, recipe: PackRecipe, root: Path, open_source: Callable[[], Reader]) -> str | None:
        """Why packing again would give another file, if it would.

        The files below `root` count only if the source has some image left: a pack may travel alone.
        """
        for name, wanted in recipe.plain().items():
            if self.recipe.get(name) != wanted:
                return f"it was packed with {name} {self.recipe.get(name)}, not {wanted}"
        names = self.store.read_all("files")
        offered = json.loads(self.store.attributes["offered"])
        packed = dict(zip(names, map(tuple, self.store.read_all("stamps")), strict=True))
        found = _stamps(names, root) if root.exists() else {}
        has_images = not found.keys().isdisjoint(names[: len(self)])
        with suppress(InputError):
            has_images = has_images or open_source().files(0)[0].exists()
        if not has_images:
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


def _allocate(path: Path, reader: Reader, recipe: PackRecipe, root: Path) -> None:
    count = len(reader)
    images = [reader.files(index)[0] for index in range(count)]
    others = [file for index in range(count) for file in reader.files(index, recipe.fields)]
    names = list(dict.fromkeys(os.path.relpath(file, root) for file in images + others))
    stamps = _stamps(names, root)
    if missing := [name for name in names if name not in stamps]:
        raise InputError(f"{len(missing)} file(s) to pack are missing, the first at {root / missing[0]}.")

    with create_store(path) as store:
        file = store.file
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
        for name, values in sample_rows(reader.sample(0, recipe.fields, recipe.size)).items():
            shape = (len(rows) if name == "image" else count, *values.shape)
            file.create_dataset(name, shape, values.dtype)[-1] = values  # HDF5 allocates at the first write


def _fill(store: Hdf5Writer, reader: Reader, recipe: PackRecipe, threads: int) -> None:
    file, count = store.file, len(reader)
    neighbours = file["neighbours"][:] if "neighbours" in file else np.zeros((count, 0), int)

    def decode(index: int) -> Sample:
        # A neighbour that is itself a frame is decoded when its own turn comes.
        fields = recipe.fields if (neighbours[index] >= count).any() else recipe.fields - {"neighbours"}
        return reader.sample(index, fields, recipe.size)

    with ThreadPoolExecutor(threads) as pool:
        for start in tqdm(range(int(file["done"][()]), count, BLOCK), "Packing", unit_scale=BLOCK, disable=None):
            block = range(start, min(start + BLOCK, count))
            for index, sample in zip(block, pool.map(decode, block), strict=True):
                for name, values in sample_rows(sample).items():
                    if name in file:
                        file[name][index] = values
                for row, image in zip(neighbours[index], sample.neighbours, strict=False):
                    if row >= count:
                        file["image"][row] = image
            # The frames reach the disk before the count that vouches for them.
            store.sync()
            file["done"][()] = block.stop
            file.flush()


def write_pack(path: Path, reader: Reader, recipe: PackRecipe, root: Path, threads: int = 1) -> None:
    """Packs `reader`, whose files lie below `root`. `path` appears only once it is whole.

    An interrupted attempt is continued if it had the same recipe and source files.
    """
    partial = path.with_name(f"{path.name}.partial")
    if not partial.exists() or PackReader(partial).staleness(recipe, root, lambda: reader):
        _allocate(partial, reader, recipe, root)
    with writing(path), partial.open("r+b") as file:
        if not lock(file, wait=False):
            raise InputError(f"Another job is writing {path}.")
        with write_hdf5(partial, "r+") as store:
            _fill(store, reader, recipe, threads)
        partial.replace(path)
