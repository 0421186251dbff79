"""Mapillary Vistas (Neuhold et al.), with the 66 classes of version 1.2."""

from pathlib import Path

from perception_datasets import Field
from perception_datasets.public.layout import LayoutReader

FOLDERS = {"train": "training", "val": "validation", "test": "testing"}


class Mapillary(LayoutReader):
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
