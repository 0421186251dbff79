"""Reconstructing a video's stretches side by side, each once, into the cache.

A stretch's frame store has a row for each `Triangulated` frame, with the arrays `frames`, `points` and `poses`.
"""

import json
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from perception.config.run import Config
from perception.data.streams import Stream
from perception.ranks import Ranks
from perception.reconstruction.guide import Guide, base_guide
from perception.reconstruction.stretch import reconstruct
from perception.runs import BASE, MODEL
from perception_datasets.cores import cores_per_rank
from perception_datasets.io.identity import code_digest, digest, stamps
from perception_datasets.mapping import keyframes
from perception_datasets.progress import Tick, progress, side_by_side
from perception_datasets.storage.cache import CacheEntry
from perception_datasets.storage.frame_store import FrameStore, StoredFrame, create_store

MAPPED = 5
"""Frames are mapped up to this many times `points.frames`, since mapping is cheap and variety is not."""


@dataclass
class StoredPart:
    """A `Reconstruction`, whose frames are in a store."""

    first: int
    last: int
    fault: str | None
    against_guide: float
    focal_ratio: float | None
    frames: list[StoredFrame]


def cache_entry(config: Config) -> CacheEntry:
    code = code_digest(Path(__file__).parent, Path(keyframes.__file__).parent)
    return CacheEntry(Path(config.cache_dir), "points", code, digest(BASE / MODEL))


def reconstruct_video(config: Config, stream: Stream, entry: CacheEntry, ranks: Ranks) -> list[StoredPart]:
    """In the video's order. The ranks share the stretches that the cache lacks."""
    reader, settings = stream.reader, stream.settings
    stretches = keyframes.video_stretches(reader, MAPPED * config.points.frames)
    share = min(config.points.frames / sum(map(len, stretches)), 1)
    jobs = {}
    with ranks.sync_errors():
        decoding = settings.size, settings.preprocess, stamps(settings.preprocess.files), settings.selection
        for stretch in stretches:
            files = stamps(dict.fromkeys(reader.files(index)[0] for index in stretch))
            frames, wanted = [(index, reader.keys[index]) for index in stretch], math.ceil(share * len(stretch))
            jobs[entry.path(".h5", files, frames, reader.camera(stretch[0]), decoding, wanted)] = stretch, wanted
    missing = ranks.on_main(lambda: [path for path in jobs if not path.exists()])[ranks.index :: ranks.count]
    with ranks.sync_errors():
        if missing:
            _write_all({path: jobs[path] for path in missing}, stream, base_guide(config, ranks.device), config, ranks)
    return [part for path in jobs for part in _parts(FrameStore(path, "Delete it to reconstruct its frames again."))]


def _write_all(
    jobs: dict[Path, tuple[list[int], int]], stream: Stream, guide: Guide, config: Config, ranks: Ranks
) -> None:
    def write(path: Path, tick: Tick) -> None:
        torch.set_num_threads(1)  # each stretch has a core of its own
        stretch, wanted = jobs[path]
        parts = reconstruct(stream.reader, stretch, stream.settings.size, wanted, guide, tick)
        with create_store(path) as store:
            for frame in (frame for part in parts for frame in part.frames):
                store.append({name: np.asarray(value) for name, value in frame._asdict().items()}, packed=True)
            store.file.attrs["parts"] = json.dumps([vars(part) | {"frames": len(part.frames)} for part in parts])

    bar = progress(f"Reconstructing {stream.name}", sum(wanted for _, wanted in jobs.values()), "frame")
    bar.disable, threads = not ranks.is_main, torch.get_num_threads()
    side_by_side(write, jobs, config.threads or cores_per_rank(), bar)
    torch.set_num_threads(threads)


def _parts(store: FrameStore) -> list[StoredPart]:
    parts, row = [], 0
    for described in json.loads(store.attributes["parts"]):
        rows = range(row, row := row + described.pop("frames"))
        parts.append(StoredPart(**described, frames=[StoredFrame(store, each) for each in rows]))
    return parts
