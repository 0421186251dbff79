"""Cityscapes (Cordts et al.): labelled stills, their video snippets, cameras and stereo depth."""

from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from perception_datasets import Camera, Field
from perception_datasets.io.files import read_json, read_uint16, reading
from perception_datasets.public.layout import LayoutReader

SIZE = (2048, 1024)
BEFORE, AFTER = 19, 10
"""The frames of a snippet on either side of its annotated one."""


class Cityscapes(LayoutReader):
    """Keys are `leftImg8bit[_sequence]/<split>/<city>/<city>_<sequence>_<frame>_leftImg8bit`."""

    title = "Cityscapes"
    url = "https://www.cityscapes-dataset.com/downloads/"
    splits = ("train", "val", "test")
    unlabelled = "test"  # Its label files hold nothing but void regions.
    holds = ("camera", "labels", "depth", "neighbours")
    ids = "cityscapes"

    def list_frames(self) -> list[str]:
        if self.request.video:
            self.offers -= {"labels", "depth"}
            return self.find(f"leftImg8bit_sequence/{self.split}/*")
        # Most users fetch only images and labels; the other archives are no reason to refuse them.
        if not (self.root / "camera" / self.split).is_dir():
            self.offers -= {"camera", "depth"}
        if not (self.root / "disparity" / self.split).is_dir():
            self.offers -= {"depth"}
        return self.find(f"leftImg8bit/{self.split}/*")

    @staticmethod
    def instant(key: str) -> str:
        return key.partition("/")[2]

    @staticmethod
    def neighbour_keys(key: str) -> tuple[str, str]:
        before, after = LayoutReader.neighbour_keys(key.removesuffix("_leftImg8bit"))
        return f"{before}_leftImg8bit", f"{after}_leftImg8bit"

    @cached_property
    def _calibrated(self) -> set[str]:
        """The names of the frames that have a camera file: one per snippet."""
        files = (self.root / "camera" / self.split).glob("*/*_camera.json")
        return {path.name.removesuffix("_camera.json") for path in files}

    def paths(self, key: str, field: Field) -> list[Path]:
        _, split, city, name = key.removesuffix("_leftImg8bit").split("/")
        if self.request.video:
            sequence, _, frame = name.rpartition("_")
            nearby = (f"{sequence}_{int(frame) + step:06}" for step in range(-AFTER, BEFORE + 1))
            name = next((other for other in nearby if other in self._calibrated), f"{sequence}_{BEFORE:06}")
        if field == "labels":
            return [self.root / f"gtFine/{split}/{city}/{name}_gtFine_labelIds.png"]
        camera = self.root / f"camera/{split}/{city}/{name}_camera.json"
        if field == "camera":
            return [camera]
        return [self.root / f"disparity/{split}/{city}/{name}_disparity.png", camera]

    def _stereo_camera(self, index: int) -> tuple[Camera, float]:
        """The left camera, and the stereo baseline in metres."""
        path = self.path(index, "camera")
        with reading(path):
            calibration = read_json(path)
            fx, fy, cx, cy = (float(calibration["intrinsic"][name]) for name in ("fx", "fy", "u0", "v0"))
            return Camera(fx, fy, cx, cy, *SIZE).checked(str(path)), float(calibration["extrinsic"]["baseline"])

    def camera(self, index: int) -> Camera:
        return self._stereo_camera(index)[0].resized(self.image_size(index))

    def depth(self, index: int) -> NDArray[np.float32]:
        camera, baseline = self._stereo_camera(index)
        disparity = (read_uint16(self.path(index, "depth")).astype(np.float32) - 1) / 256
        return np.divide(camera.fx * baseline, disparity, out=np.zeros_like(disparity), where=disparity > 0)
