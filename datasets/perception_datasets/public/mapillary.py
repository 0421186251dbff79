"""Mapillary Vistas (Neuhold et al.), with the 66 classes of version 1.2."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from perception_datasets import Field, Sample, Size, resize_map
from perception_datasets.io.files import read_rgb_at
from perception_datasets.public.layout import LayoutReader
from perception_datasets.thumbnails import thumbnail

FOLDERS = {"train": "training", "val": "validation", "test": "testing"}


class Mapillary(LayoutReader):
    """Its photos have about 12 megapixels, so training decodes no more of them than it needs. Scoring decodes all."""

    title = "Mapillary Vistas (version 1.2 or 2.0)"
    url = "https://www.mapillary.com/dataset/vistas"
    splits = tuple(FOLDERS)
    unlabelled = "test"
    ids = "mapillary"

    def list_frames(self) -> list[str]:
        # Other codebases have their users rename the folders after the splits.
        renamed = (self.root / self.split / "images").is_dir()
        return self.find(f"{self.split if renamed else FOLDERS.get(self.split)}/images")

    def paths(self, key: str, field: Field) -> list[Path]:
        split, _, name = key.split("/")
        folder = self.root / split
        versioned = (folder / "v1.2").is_dir() or (folder / "v2.0").is_dir()
        return [folder / ("v1.2/labels" if versioned else "labels") / f"{name}.png"]

    def sample(self, index: int, fields: Collection[Field], size: Size) -> Sample:
        labels = resize_map(self.labels(index), size) if "labels" in fields else None
        return Sample(read_rgb_at(self.image_path(self.keys[index]), size), labels=labels)

    def thumbnails(self, index: int) -> list[NDArray[np.uint8]]:
        return [thumbnail(read_rgb_at(self.image_path(self.keys[index]), (256, 128)))]
