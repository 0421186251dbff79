"""Computing a frozen encoder's features once, into frame stores from which the batches then read them."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from tqdm import tqdm

from perception.config.run import Config
from perception.data.streams import Stream
from perception.models.encoder import Encoder
from perception.ranks import Ranks
from perception_datasets.io.files import cache_name, stamps
from perception_datasets.storage.frame_store import FrameStore, StoredFrame, append_frame, create_store

BLOCK = 128
"""Frames in one file. Ranks share the blocks, and an interrupted job keeps those that it finished."""
BATCH = 4


def cache_features(
    config: Config, encoder: Encoder, streams: list[Stream], accelerator: Accelerator, ranks: Ranks
) -> None:
    """Fill in the `features` of each stream that is not augmented, as far as `feature_cache_gb` reaches."""
    if not encoder.is_frozen:
        return
    room, identity = config.feature_cache_gb * 1e9, (config.model.encoder.options, encoder.fingerprint())
    for stream in (stream for stream in streams if not stream.settings.is_augmented):
        width, height = stream.settings.size
        size = 2 * len(stream.reader) * sum(encoder.channels[1:]) * width * height / encoder.strides[-1] ** 2
        if size > room:
            notice = f"The features of {stream.name} ({size / 1e9:.1f} GB) do not fit in feature_cache_gb"
            ranks.print(f"{notice}, so each step computes them.", sys.stderr)
            continue
        room -= size
        blocks = _blocks(stream, Path(config.cache_dir).expanduser(), (identity, config.precision))
        missing = ranks.on_main(partial(_missing, blocks))[ranks.index :: ranks.count]
        with ranks.sync_errors(), accelerator.autocast():
            for path in tqdm(missing, f"Encoding {stream.name}", unit="block", disable=not (ranks.is_main and missing)):
                _encode(encoder, stream, blocks[path], path)
        for path, frames in blocks.items():
            store = FrameStore(path, "Delete it to encode its frames again.")
            stream.features.extend(StoredFrame(store, row) for row in range(len(frames)))


def _blocks(stream: Stream, folder: Path, encoder_identity: object) -> dict[Path, range]:
    """By a file name that changes with all that decides the features, the frames that it holds."""
    reader, blocks = stream.reader, {}
    for start in range(0, len(reader), BLOCK):
        frames = range(start, min(start + BLOCK, len(reader)))
        files = stamps(dict.fromkeys(reader.files(index)[0] for index in frames))
        images = files, [reader.keys[index] for index in frames], stream.settings.size, stream.settings.preprocess
        blocks[folder / f"features-{cache_name(encoder_identity, images)}.h5"] = frames
    return blocks


def _missing(blocks: dict[Path, range]) -> list[Path]:
    return [path for path in blocks if not path.exists()]


@torch.no_grad()
def _encode(encoder: Encoder, stream: Stream, frames: range, path: Path) -> None:
    with create_store(path) as file:
        for start in range(0, len(frames), BATCH):
            samples = [stream.reader.sample(index, (), stream.settings.size) for index in frames[start : start + BATCH]]
            images = torch.from_numpy(np.stack([sample.image for sample in samples])).to(encoder.mean.device)
            maps = encoder(images.permute(0, 3, 1, 2) / 255)[1:]
            for features in torch.stack(maps, dim=1).movedim(2, -1).half().cpu().numpy():
                append_frame(file, None, features=features)
