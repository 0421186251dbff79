"""GTA5, or Playing for Data (Richter et al.)."""

from pathlib import Path

from perception_datasets.public.layout import LayoutReader
from perception_datasets.sample import Field


class Gta5(LayoutReader):
    """Some label maps differ in size from their image, which `sample` evens out."""

    title = "GTA5 (the ten archives of images and the ten of labels)"
    url = "https://download.visinf.tu-darmstadt.de/data/from_games/"
    splits = ("train",)
    holds = ("labels",)
    ids = "gta5"

    def list_frames(self) -> list[str]:
        return self.find("images")

    def paths(self, key: str, field: Field) -> list[Path]:
        return [self.root / f"labels/{key.removeprefix('images/')}.png"]
