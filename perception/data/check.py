"""Finding faults in a config's data before they cost GPU time."""

import math
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from perception.config.run import Config
from perception.data.entries import DatasetEntry, dataset_entries
from perception.data.packs import open_entry
from perception_datasets import (
    InputError,
    Reader,
    Sample,
    World,
    evenly_spaced,
    resize_image,
    same_shape,
    size_of,
    size_text,
)
from perception_datasets.catalogue import reader_class
from perception_datasets.custom.labelled import find_pictures
from perception_datasets.io.atomic import DiskFull
from perception_datasets.io.identity import digest
from perception_datasets.io.listing import list_media
from perception_datasets.public.layout import LayoutReader

STRETCH = 1.1
"""The most by which a map's aspect ratio may differ from its image's. GTA5's own differ by a little."""
EXAMPLES = 4
STILL = 0.5
"""Grey levels. Frames whose mean difference is less than this show no motion."""


def quick_check(entry: DatasetEntry, reader: Reader) -> None:
    """What training checks at its start. It opens no target's labels or LiDAR, and needs no validation data."""
    if entry.is_rendered:
        return
    if missing := _missing(entry, reader):
        advice = f" Download from {reader.url}" if isinstance(reader, LayoutReader) and reader.url else ""
        raise InputError(f"{entry.name} lacks {len(missing)} file(s), the first at {missing[0]}.{advice}")
    fields = entry.fields(reader)
    if "camera" in fields:
        by_file = {tuple(reader.files(index, {"camera"})[1:]): index for index in range(len(reader))}
        if any(reader.camera(index).distorts for index in by_file.values()):
            raise InputError(f"The camera of {entry.name} has distortion. Undistort its images, or use it as footage.")
    reader.sample(0, fields, entry.settings.size)
    is_unchosen = entry.role == "video" and not entry.is_custom  # footage is chosen by its motion already
    if is_unchosen and not any(_moves(reader, k) for k in range(0, len(reader), len(reader) // 32 + 1)):
        raise InputError(f"{entry.name} is static, so it has no usable triplet: SfM needs a camera that moves.")
    for overlap in _overlaps(entry, reader):
        raise InputError(overlap)


def _moves(reader: Reader, index: int) -> bool:
    """Judged on thumbnails, where sensor noise and compression average out."""
    before, after = (resize_image(frame, (64, 32)).astype(float) for frame in reader.neighbours(index))
    return abs(after - before).mean() > STILL


def _missing(entry: DatasetEntry, reader: Reader) -> list[str]:
    fields = entry.fields(reader)
    files = dict.fromkeys(path for index in range(len(reader)) for path in reader.files(index, fields))
    return [str(path) for path in files if not path.is_file()]


def _overlaps(entry: DatasetEntry, reader: Reader) -> Iterator[str]:
    """One message per validation set that shares frames with these training frames or their neighbours."""
    if entry.is_custom:
        yield from custom_overlaps(entry)
        return
    kind = reader_class(entry.dataset.name)
    keys = list(reader.keys)
    if entry.role == "video":
        keys += [other for key in reader.keys for other in kind.neighbour_keys(key)]
    seen = set(map(kind.instant, keys))
    for other in dataset_entries(entry.config):
        if other.trains or other.is_rendered or other.is_custom or other.root.resolve() != entry.root.resolve():
            continue
        with suppress(InputError):  # It may be absent: only evaluation needs it.
            if shared := [key for key in other.open(download=False).keys if kind.instant(key) in seen]:
                yield (
                    f"{entry.name} trains on {len(shared)} frame(s) that {other.name} scores, such as "
                    f"{shared[0]}. Choose splits that share none. To score training frames on purpose, "
                    "use perception-eval-depth --split."
                )


def shared_streets(config: Config) -> Iterator[str]:
    """Two worlds of stills with one seed have the same streets, whatever their looks and cameras."""
    worlds = {
        x: (x.dataset.world or World()).seed for x in dataset_entries(config) if x.is_rendered and x.role != "video"
    }
    for scored in (entry for entry in worlds if not entry.trains):
        for entry in (entry for entry in worlds if entry.trains and entry.domain in config.sources):
            if worlds[entry] == worlds[scored]:
                yield f"{entry.name} trains on the streets that {scored.name} scores. Give their worlds other seeds."


def custom_overlaps(entry: DatasetEntry) -> Iterator[str]:
    """A user's own folders have no splits, so this looks for equal files. A pack does not hide them."""
    folder, by_size = entry.root / "images" if entry.dataset.name == "labelled" else entry.root, defaultdict(list)
    for path in filter(Path.is_file, list_media(folder) if folder.is_dir() else [folder]):
        by_size[path.stat().st_size].append(path)
    digest_of = cache(digest)

    def is_trained(path: Path) -> bool:
        return path.is_file() and any(digest_of(path) == digest_of(other) for other in by_size[path.stat().st_size])

    for other in dataset_entries(entry.config):
        if not other.trains and other.dataset.name == "labelled":
            with suppress(InputError):
                if shared := list(filter(is_trained, find_pictures(other.root / "images").values())):
                    yield (
                        f"{entry.name} trains on {len(shared)} image(s) that {other.name} scores, such as "
                        f"{shared[0]}. Keep the images to be scored in a folder apart."
                    )


@dataclass
class Findings:
    entry: DatasetEntry
    frames: int = 0
    read: int = 0
    """How many of the frames were decoded."""
    missing: int = 0
    """Files."""
    unreadable: int = 0
    """Frames whose files exist but cannot be used."""
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    fovs: set[float] = field(default_factory=set)
    """Horizontal fields of view, in degrees."""
    pixels: NDArray[np.int64] = field(default_factory=lambda: np.zeros(256, np.int64))
    """By label, at the domain's size."""
    examples: list[Sample] = field(default_factory=list)
    reader: Reader | None = None
    """Keeps its part of the cache from being removed."""


def _decoded(entry: DatasetEntry, reader: Reader, index: int) -> Sample | InputError | None:
    """None if a file is missing, which is counted apart."""
    fields = entry.fields(reader)
    if not all(path.is_file() for path in reader.files(index, fields)):
        return None
    try:
        sample = reader.original(index, fields)
    except InputError as error:
        return error
    for name, values in (("labels", sample.labels), ("depth", sample.depth)):
        if values is not None and not same_shape(size_of(values), sample.size, STRETCH):
            expected, found = size_text(sample.size), size_text(size_of(values))
            return InputError(f"{reader.files(index)[0]} is {expected}, but its {name} {found}.")
    return sample.fitted(entry.settings.size) if entry.is_custom else sample.resized(entry.settings.size)


def full_check(entry: DatasetEntry, threads: int, limit: int | None = None) -> Findings:
    """Looks for every file, and decodes every frame or an evenly spread `limit` of them."""
    try:
        reader = open_entry(entry)
    except DiskFull:
        raise
    except InputError as error:
        return Findings(entry, faults=[str(error)])
    if lacking := entry.fields(reader) - reader.offers:
        fault = f"{entry.dataset.name} offers no {' or '.join(sorted(lacking))} here."
        return Findings(entry, len(reader), faults=[fault])

    missing = _missing(entry, reader)
    findings = Findings(
        entry, len(reader), missing=len(missing), reader=reader, notes=[*reader.notes, *reader.warnings]
    )
    if entry.trains and not entry.is_rendered:
        findings.faults += _overlaps(entry, reader)
    findings.faults += [fault for fault in shared_streets(entry.config) if fault.startswith(f"{entry.name} ")]
    findings.faults += [f"{path} is missing." for path in missing]
    indices = evenly_spaced(len(reader), limit or len(reader))
    shown = indices[:: math.ceil(len(indices) / EXAMPLES)]
    # In blocks, so that decoded frames cannot pile up.
    blocks = np.array_split(indices, math.ceil(len(indices) / 64))
    with ThreadPoolExecutor(threads) as pool:
        results = (x for block in blocks for x in pool.map(lambda i: _decoded(entry, reader, i), block.tolist()))
        for index, result in zip(tqdm(indices, entry.name, leave=False, disable=None), results, strict=True):
            if isinstance(result, InputError):
                findings.unreadable += 1
                findings.faults.append(str(result))
            elif result is not None:
                findings.read += 1
                if result.camera:
                    findings.fovs.add(result.camera.fov)
                if result.labels is not None:
                    findings.pixels += np.bincount(result.labels.ravel(), minlength=256)
                if index in shown:
                    findings.examples.append(result)
    return findings
