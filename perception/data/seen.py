"""The real images that a run trained on, as thumbnails, so that no score counts one of them as unseen."""

import io
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perception import runs
from perception.config.run import Config
from perception.data.entries import dataset_entries
from perception.data.packs import open_entry
from perception_datasets import InputError, Reader
from perception_datasets.cores import usable_cores
from perception_datasets.io.atomic import write_atomically
from perception_datasets.io.files import reading
from perception_datasets.io.identity import stamps
from perception_datasets.progress import progress
from perception_datasets.storage.cache import CacheEntry
from perception_datasets.storage.frame_store import StoreReader
from perception_datasets.thumbnails import SIZE

Thumbnails = NDArray[np.uint8]
"""(N, h, w)."""
NONE: Thumbnails = np.zeros((0, *SIZE[::-1]), np.uint8)


class Seen(NamedTuple):
    labelled: Thumbnails = NONE
    """Of the sources."""
    unlabelled: Thumbnails = NONE
    unknown: tuple[str, ...] = ()
    """The training sets that could not be looked at."""


def thumbnails(reader: Reader, cache_dir: Path) -> Thumbnails:
    """Of all that training sees of `reader`."""
    indices = range(len(reader))
    if isinstance(reader, StoreReader):
        return np.unique([each for index in indices for each in reader.thumbnails(index)], axis=0)
    files = dict.fromkeys(path for index in indices for path in reader.files(index, reader.offers & {"neighbours"}))
    cache = CacheEntry(cache_dir, "thumbnails", SIZE, stamps(path.absolute() for path in files))
    if not (path := cache.path(".npy")).exists():
        found = []
        with ThreadPoolExecutor(usable_cores()) as pool, progress("Noting the frames", len(reader), "frame") as bar:
            for own in pool.map(reader.thumbnails, indices):
                found += own
                bar.update()
        np.save(content := io.BytesIO(), found)
        write_atomically(path, content.getvalue())
    with reading(path):
        return np.load(path)


def record_seen(run: Path, config: Config, readers: Iterable[tuple[str, Reader]]) -> None:
    """`readers` are those of the real training sets, each with its domain."""
    seen = _seen(config, readers)
    np.savez_compressed(
        content := io.BytesIO(), labelled=seen.labelled, unlabelled=seen.unlabelled, unknown=seen.unknown
    )
    write_atomically(run / runs.SEEN, content.getvalue())


def load_seen(run: Path, config: Config) -> Seen:
    """From the run's record, or without one from its training sets, as far as they are at hand."""
    if runs.is_shared(run):
        return Seen(unknown=("the shared model",))
    if (path := run / runs.SEEN).exists():
        with reading(path), np.load(path) as record:
            return Seen(record["labelled"], record["unlabelled"], tuple(record["unknown"].tolist()))
    readers, unknown = [], []
    for entry in (entry for entry in dataset_entries(config) if entry.trains and not entry.is_rendered):
        try:
            readers.append((entry.domain, open_entry(entry)))
        except InputError:
            unknown.append(entry.name)
    seen = _seen(config, readers)
    return seen._replace(unknown=(*seen.unknown, *unknown))


def _seen(config: Config, readers: Iterable[tuple[str, Reader]]) -> Seen:
    earlier = [Seen()]
    for name in filter(None, (config.init_from, config.teacher)):
        with suppress(InputError):  # a resumed run no longer needs that one
            origin = runs.find_run(name)
            earlier.append(load_seen(origin, runs.run_config(origin)))
    labelled, unlabelled = [each.labelled for each in earlier], [each.unlabelled for each in earlier]
    for domain, reader in readers:
        (labelled if domain in config.sources else unlabelled).append(thumbnails(reader, Path(config.cache_dir)))
    unknown = tuple(name for each in earlier for name in each.unknown)
    return Seen(np.concatenate(labelled), np.concatenate(unlabelled), unknown)
