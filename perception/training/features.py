"""Computing a frozen encoder's features once, into frame stores from which the batches then read them."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from accelerate import Accelerator
from tqdm import tqdm

from perception.config.run import Config
from perception.data.streams import Stream
from perception.models.encoder import Encoder
from perception.ranks import Ranks
from perception_datasets.io.identity import stamps
from perception_datasets.storage.cache import CacheEntry
from perception_datasets.storage.frame_store import FrameStore, StoredFrame, create_store

BLOCK = 64
"""Frames in one file. Ranks share the blocks, and an interrupted job keeps those that it finished."""
BATCH = 4


class Block(NamedTuple):
    stream: Stream
    frames: range
    path: Path


@contextmanager
def cached_features(
    config: Config, encoder: Encoder, streams: list[Stream], accelerator: Accelerator, ranks: Ranks
) -> Iterator[None]:
    """Fills in the `features` of each stream that is not augmented, as far as `feature_cache_gb` reaches.

    They are safe in the cache until the block ends.
    """
    cached = list(_within_budget(streams, encoder, config.feature_cache_gb, ranks)) if encoder.is_frozen else []
    identity = config.model.encoder.options, cached and encoder.fingerprint(), config.precision
    with ranks.sync_errors():
        entries = {x: CacheEntry(Path(config.cache_dir), "features", identity, _images(x)) for x in cached}
    blocks = [block for stream, entry in entries.items() for block in _blocks(stream, entry)]
    by_path = {block.path: block for block in blocks}
    missing = ranks.on_main(lambda: [path for path in by_path if not path.exists()])[ranks.index :: ranks.count]
    with ranks.sync_errors(), accelerator.autocast():
        for path in tqdm(missing, "Encoding the frames", unit="block", disable=not (ranks.is_main and missing)):
            _encode(encoder, by_path[path])
    for stream, frames, path in blocks:
        store = FrameStore(path, "Delete it to encode its frames again.")
        stream.features.extend(StoredFrame(store, row) for row in range(len(frames)))
    yield


def _within_budget(streams: list[Stream], encoder: Encoder, gigabytes: float, ranks: Ranks) -> Iterator[Stream]:
    bytes_per_pixel = 2 * sum(encoder.channels[1:]) / encoder.strides[-1] ** 2
    for stream in (stream for stream in streams if not stream.is_augmented):
        size = len(stream.reader) * math.prod(stream.settings.size) * bytes_per_pixel / 1e9
        if size <= gigabytes:
            gigabytes -= size
            yield stream
        else:
            notice = f"The features of {stream.name} ({size:.1f} GB) do not fit in feature_cache_gb"
            ranks.print(f"{notice}, so each step computes them.", sys.stderr)


def _images(stream: Stream) -> tuple:
    """What decides the stream's images, apart from each one's own file."""
    return stream.reader.files(0)[0].parent, stream.settings.size, stream.settings.preprocess, stream.settings.selection


def _blocks(stream: Stream, entry: CacheEntry) -> Iterator[Block]:
    reader = stream.reader
    for start in range(0, len(reader), BLOCK):
        frames = range(start, min(start + BLOCK, len(reader)))
        files = stamps(dict.fromkeys(reader.files(index)[0] for index in frames))
        yield Block(stream, frames, entry.path(".h5", files, [reader.keys[index] for index in frames]))


@torch.no_grad()
def _encode(encoder: Encoder, block: Block) -> None:
    stream, frames, path = block
    with create_store(path) as store:
        for start in range(0, len(frames), BATCH):
            samples = [stream.reader.sample(index, (), stream.settings.size) for index in frames[start : start + BATCH]]
            images = torch.from_numpy(np.stack([sample.image for sample in samples])).to(encoder.mean.device)
            maps = encoder(images.permute(0, 3, 1, 2) / 255)[1:]
            for features in torch.stack(maps, dim=1).movedim(2, -1).half().cpu().numpy():
                store.append({"features": features})
