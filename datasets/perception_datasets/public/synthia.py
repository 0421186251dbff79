"""SYNTHIA-RAND-CITYSCAPES (Ros et al.). Labels and depth are 16-bit PNGs of three channels."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from perception_datasets import Camera
from perception_datasets.io.files import from_centimetres, read_uint16
from perception_datasets.public.layout import LayoutReader

CAMERA = Camera(532.740352, 532.740352, 639.5, 379.5, 1280, 760)
"""That of SYNTHIA's video sequences, whose frames have the same size. This subset comes with none."""


class Synthia(LayoutReader):
    title = "SYNTHIA-RAND-CITYSCAPES"
    url = "https://synthia-dataset.net/downloads/"
    wrapper = "RAND_CITYSCAPES"
    splits = ("train",)
    holds = ("camera", "labels", "depth")
    ids = "synthia"
    image_folders = "RGB"
    file_names = {"labels": "GT/LABELS/{name}.png", "depth": "Depth/Depth/{name}.png"}

    def camera(self, index: int) -> Camera:
        return CAMERA.resized(self.image_size(index))

    def raw_labels(self, path: Path, *legend: Path) -> NDArray[np.integer]:
        return read_uint16(path, channels=3)[..., 0]  # The second channel numbers instances.

    def depth(self, index: int) -> NDArray[np.float32]:
        return from_centimetres(read_uint16(self.path(index, "depth"), channels=3)[..., 0])
