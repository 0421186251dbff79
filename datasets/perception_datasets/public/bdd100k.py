"""BDD100K (Yu et al.): the 10,000 images that have semantic labels."""

from pathlib import Path

from perception_datasets.public.layout import LayoutReader
from perception_datasets.sample import Field


class Bdd100k(LayoutReader):
    title = "BDD100K (10K Images and Semantic Segmentation)"
    url = "https://bdd-data.berkeley.edu/"
    wrapper = "bdd100k"
    splits = ("train", "val", "test")
    unlabelled = "test"
    holds = ("labels",)
    ids = "bdd100k"

    def list_frames(self) -> list[str]:
        return self.find(f"images/10k/{self.split}")

    def paths(self, key: str, field: Field) -> list[Path]:
        return [self.root / f"labels/sem_seg/masks/{key.removeprefix('images/10k/')}.png"]
