"""The India Driving Dataset (Varma et al.), part I. Its labels come as polygons only."""

import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from perception_datasets import Field
from perception_datasets.io.files import read_json, reading
from perception_datasets.public.layout import LayoutReader

NAMES = (
    "road", "parking", "drivable fallback", "sidewalk", "rail track", "non-drivable fallback", "person",
    "animal", "rider", "motorcycle", "bicycle", "autorickshaw", "car", "truck", "bus", "caravan", "trailer",
    "train", "vehicle fallback", "curb", "wall", "fence", "guard rail", "billboard", "traffic sign",
    "traffic light", "pole", "polegroup", "obs-str-bar-fallback", "building", "bridge", "tunnel",
    "vegetation", "sky", "fallback background", "unlabeled", "ego vehicle", "rectification border",
    "out of roi", "license plate",
)  # fmt: skip
"""In the order of their raw ids."""


class Idd(LayoutReader):
    """Keys are `leftImg8bit/<split>/<drive>/<number>_leftImg8bit`. Numbers repeat between drives."""

    title = "IDD Segmentation (part I)"
    url = "https://idd.insaan.iiit.ac.in/dataset/download/"
    wrapper = "IDD_Segmentation"
    splits = ("train", "val", "test")
    unlabelled = "test"
    ids = "idd"
    image_folders = "leftImg8bit/{split}/*"

    def paths(self, key: str, field: Field) -> list[Path]:
        name = key.removeprefix("leftImg8bit/").removesuffix("_leftImg8bit")
        return [self.root / f"gtFine/{name}_gtFine_polygons.json"]

    def raw_labels(self, path: Path, *legend: Path) -> NDArray[np.integer]:
        """Painted as IDD's own converter does: with Pillow, later polygons over earlier ones."""
        with reading(path):
            drawing = read_json(path)
            canvas = Image.new("L", (drawing["imgWidth"], drawing["imgHeight"]), NAMES.index("unlabeled"))
            for shape in drawing["objects"]:
                if shape.get("deleted") or len(shape["polygon"]) < 3:
                    continue
                name = shape["label"] if shape["label"] in NAMES else shape["label"].removesuffix("group")
                if name in NAMES:
                    corners = [tuple(point) for point in shape["polygon"]]
                    ImageDraw.Draw(canvas).polygon(corners, NAMES.index(name))
                else:
                    # IDD's converter skips these too and carries on, so our labels stay equal to its.
                    warnings.warn(f"{path}: IDD has no class {name!r}, so it is not painted.", stacklevel=1)
            return np.asarray(canvas)
