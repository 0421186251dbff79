"""Any config without its data and downloads: random weights, and frames of smooth noise with the datasets' fields."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perception.config.run import Config
from perception.data.entries import DatasetEntry, dataset_entries
from perception.data.streams import Stream
from perception_datasets import Camera, Field, Reader, Size, class_set, resize_image, resize_map
from perception_datasets.catalogue import READERS, reader_class


class Noise(Reader):
    """Stands in for one dataset. Only the shapes of its frames mean anything."""

    def __init__(self, entry: DatasetEntry) -> None:
        name = entry.dataset.name
        fields = frozenset(reader_class(name).holds if name in READERS else ("camera", "labels", "depth"))
        self.offers = fields | {"camera", "neighbours"} if entry.role == "video" else fields - {"neighbours"}
        self.keys = [str(index) for index in range(16)]
        self.size = entry.settings.size
        self.classes = len(class_set(entry.config.classes))

    def files(self, index: int, fields: Collection[Field] = ()) -> list[Path]:
        return []

    def image(self, index: int) -> NDArray[np.uint8]:
        return resize_image(np.random.default_rng(index).integers(0, 256, (12, 24, 3), np.uint8), self.size)

    def camera(self, index: int) -> Camera:
        return Camera.from_fov(80, self.size)

    def labels(self, index: int) -> NDArray[np.uint8]:
        return resize_map(np.random.default_rng(index).integers(0, self.classes, (12, 24), np.uint8), self.size)

    def depth(self, index: int) -> NDArray[np.float32]:
        return (3 + self.image(index)[..., 0] / 4).astype(np.float32)

    def neighbours(self, index: int) -> tuple[NDArray[np.uint8], ...]:
        return tuple(np.roll(self.image(index), pixels, axis=1) for pixels in (-2, 2))


class NoiseGeometry(NamedTuple):
    """Stands in for a reconstructed frame."""

    size: Size

    def read(self, name: str) -> NDArray:
        poses = np.stack([np.eye(4, dtype=np.float32)] * 2)
        poses[:, 2, 3] = 0.5, -0.5
        return poses if name == "poses" else np.full((self.size[1] // 2, self.size[0] // 2), 10, np.float16)


def noise_streams(config: Config, rebatch: Callable[[int], int]) -> list[Stream]:
    """`rebatch` gives each stream's batch from that of the config."""
    streams = []
    for entry in (entry for entry in dataset_entries(config) if entry.trains):
        is_source, is_video = entry.domain in config.sources, entry.role == "video"
        stream = Stream(entry.domain, entry.settings, is_source, is_video, Noise(entry))
        if is_video and config.weighs("points"):
            stream = replace(stream, geometry=[NoiseGeometry(entry.settings.size)] * len(stream.reader))
        batch = rebatch(stream.batch)
        streams.append(replace(stream, settings=replace(entry.settings, batch=batch, video_batch=batch)))
    return streams


def with_random_weights(config: Config) -> Config:
    model = replace(config.model, encoder=replace(config.model.encoder, weights="random"))
    return replace(config, model=model, sfm=replace(config.sfm, pose_weights="random"), init_from=None)
