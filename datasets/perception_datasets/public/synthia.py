"""SYNTHIA-RAND-CITYSCAPES (Ros et al.). Labels and depth are 16-bit PNGs of three channels."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from perception_datasets import Camera, Field, InputError
from perception_datasets.camera.calibration import read_calibration
from perception_datasets.io.files import from_centimetres, read_uint16
from perception_datasets.public.layout import LayoutReader, Request

CAMERA_FILES = ("camera.json", "camera.yaml", "camera.yml")
"""A calibration that the user adds. The download has none, and depth under a guessed one would teach a wrong scale."""
VIDEO_CAMERA = Camera(532.740352, 532.740352, 639.5, 379.5, 1280, 760)
"""That of SYNTHIA's video sequences. Runs and packs that have depth and record no camera were made with it."""


class Synthia(LayoutReader):
    title = "SYNTHIA-RAND-CITYSCAPES"
    url = "https://synthia-dataset.net/downloads/"
    wrapper = "RAND_CITYSCAPES"
    splits = ("train",)
    holds = ("camera", "labels", "depth")
    ids = "synthia"
    image_folders = "RGB"
    file_names = {"labels": "GT/LABELS/{name}.png", "depth": "Depth/Depth/{name}.png"}

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        files = (folder / name for folder in (self.root, request.root) for name in CAMERA_FILES)
        self._camera_file = None if request.camera else next(filter(Path.is_file, files), None)
        camera = read_calibration(self._camera_file) if self._camera_file else request.camera
        if camera is None:
            self.offers -= {"camera", "depth"}
            self.notes = [f"Labels only. Depth needs a calibration at {self.root / CAMERA_FILES[0]}."]
            return
        self._camera = camera.checked("the config")
        if self._camera.distorts:
            raise InputError(
                f"{self._camera_file or 'The config'} describes a lens that distorts, but {self.title} has a pinhole."
            )

    def require(self, field: Field) -> None:
        if field in self.holds and field not in self.offers:
            raise InputError(f"{self.title} comes with no camera. {self.notes[0]}")
        super().require(field)

    def paths(self, key: str, field: Field) -> list[Path]:
        return [self._camera_file] if field == "camera" and self._camera_file else super().paths(key, field)

    def camera(self, index: int) -> Camera:
        self.require("camera")
        size = self.image_size(index)
        return self._camera.at_resolution(size) if self._camera_file else self._camera.resized(size)

    def raw_labels(self, path: Path, *legend: Path) -> NDArray[np.integer]:
        return read_uint16(path, channels=3)[..., 0]  # The second channel numbers instances.

    def depth(self, index: int) -> NDArray[np.float32]:
        return from_centimetres(read_uint16(self.path(index, "depth"), channels=3)[..., 0])
