"""BDD100K (Yu et al.): the 10,000 images that have semantic labels."""

from functools import cached_property
from pathlib import Path

from perception_datasets import Field
from perception_datasets.public.layout import LayoutReader

IMAGE_FOLDERS = ("images/10k/{split}", "10k/{split}", "seg/images/{split}")
LABEL_FILES = (
    "labels/sem_seg/masks/{split}/{name}.png",
    "labels/{split}/{name}_train_id.png",
    "seg/labels/{split}/{name}_train_id.png",
)
"""Its releases unpack differently, and a user's images and labels may come from two of them."""


class Bdd100k(LayoutReader):
    title = "BDD100K (10K Images and Semantic Segmentation)"
    url = "https://bdd-data.berkeley.edu/"
    wrapper = "bdd100k"
    splits = ("train", "val", "test")
    unlabelled = "test"
    ids = "bdd100k"

    def list_frames(self) -> list[str]:
        folders = [pattern.format(split=self.split) for pattern in IMAGE_FOLDERS]
        return self.find(next((folder for folder in folders if (self.root / folder).is_dir()), folders[1]))

    def paths(self, key: str, field: Field) -> list[Path]:
        return [self._file(self._label_pattern, key)] if field == "labels" else []

    @cached_property
    def _label_pattern(self) -> str:
        return next((pattern for pattern in LABEL_FILES if self._file(pattern, "").parent.is_dir()), LABEL_FILES[1])

    def _file(self, pattern: str, key: str) -> Path:
        return self.root / pattern.format(split=self.split, name=key.rpartition("/")[2])
