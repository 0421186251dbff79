"""Virtual KITTI 1.3.1 (Gaidon et al.) and 2 (Cabon et al.). Their labels are colours."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from perception_datasets import Camera, Field, InputError
from perception_datasets.classes import VKITTI_NAMES
from perception_datasets.io.files import from_centimetres, read_rgb, read_text, read_uint16, reading
from perception_datasets.public.layout import LayoutReader

SIZE = (1242, 375)
EIGEN_SCENES = ("01", "20")
"""These are said to recreate two drives that supply Eigen test frames. `train_disjoint` leaves them out."""


def _rows(path: Path) -> list[list[str]]:
    """The words of each line after the header."""
    return [line.split() for line in read_text(path).splitlines() if line.strip()][1:]


def _code(rgb: NDArray[np.integer]) -> NDArray[np.int32]:
    """One number per colour, (..., 3) -> (...)."""
    return rgb.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)


@cache
def _legend(path: Path) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Sorted colour codes and their raw ids, from lines of `Name[:instance] r g b`."""
    with reading(path):
        ids = {0: VKITTI_NAMES.index("Undefined")}
        for label, *rgb in _rows(path):
            name = label.partition(":")[0]
            if name not in VKITTI_NAMES:
                raise ValueError(f"Virtual KITTI has no class {name!r}.")
            ids[int(_code(np.array(rgb, int)))] = VKITTI_NAMES.index(name)
        return np.array(sorted(ids), np.int32), np.array([ids[code] for code in sorted(ids)], np.uint8)


@cache
def _cameras(path: Path) -> dict[int, Camera]:
    """By camera number, from lines of `frame camera fx fy cx cy`. All frames have the same."""
    with reading(path):
        rows = {int(row[1]): map(float, row[2:]) for row in _rows(path)}
        return {side: Camera(fx, fy, cx, cy, *SIZE) for side, (fx, fy, cx, cy) in rows.items()}


class VirtualKitti(LayoutReader):
    """What the versions share. Their labels' `paths` are the picture, then the legend of its colours."""

    holds = ("camera", "labels", "depth", "neighbours")
    ids = "vkitti"

    def raw_labels(self, path: Path, *legend: Path) -> NDArray[np.integer]:
        codes, ids = _legend(*legend)
        rgb = read_rgb(path)
        pixels = _code(rgb)
        places = np.searchsorted(codes, pixels).clip(max=len(codes) - 1)
        unknown = rgb[codes[places] != pixels]
        if len(unknown):
            raise InputError(f"{path} holds the colour {unknown[0].tolist()}, which {legend[0]} lacks.")
        return ids[places]

    def depth(self, index: int) -> NDArray[np.float32]:
        return from_centimetres(read_uint16(self.path(index, "depth")))

    def of_split(self, keys: list[str], part: int) -> list[str]:
        """Those `keys` that the split keeps, given which `part` of a key names its scene."""
        if self.split == "train_disjoint":
            keys = [key for key in keys if not key.split("/")[part].endswith(EIGEN_SCENES)]
        if not keys:
            raise self.absent(f"scenes other than {' and '.join(EIGEN_SCENES)} in {self.root}")
        return keys


class VirtualKitti1(VirtualKitti):
    """Keys are `vkitti_1.3.1_rgb/<scene>/<variant>/<frame>`."""

    title = "Virtual KITTI 1.3.1 (rgb, depthgt and scenegt)"
    url = "https://europe.naverlabs.com/research/computer-vision/proxy-virtual-worlds-vkitti-1/"
    splits = ("train", "train_disjoint")
    CAMERA = Camera(725, 725, 620.5, 187, *SIZE)

    def list_frames(self) -> list[str]:
        return self.of_split(self.find("vkitti_1.3.1_rgb/*/*"), part=1)

    def paths(self, key: str, field: Field) -> list[Path]:
        _, scene, variant, frame = key.split("/")
        if field == "camera":
            return []
        if field == "depth":
            return [self.root / f"vkitti_1.3.1_depthgt/{scene}/{variant}/{frame}.png"]
        folder = self.root / "vkitti_1.3.1_scenegt"
        legend = folder / f"{scene}_{variant}_scenegt_rgb_encoding.txt"
        return [folder / f"{scene}/{variant}/{frame}.png", legend]

    def camera(self, index: int) -> Camera:
        return self.CAMERA.resized(self.image_size(index))


class VirtualKitti2(VirtualKitti):
    """Keys are `<scene>/<variant>/frames/rgb/Camera_<0|1>/rgb_<frame>`."""

    title = "Virtual KITTI 2 (rgb, depth, classSegmentation and textgt)"
    url = "https://europe.naverlabs.com/research/computer-vision/proxy-virtual-worlds-vkitti-2/"
    splits = ("train", "train_disjoint", "train_stereo")

    def list_frames(self) -> list[str]:
        sides = "[01]" if self.split == "train_stereo" else "0"
        return self.of_split(self.find(f"Scene*/*/frames/rgb/Camera_{sides}"), part=0)

    def paths(self, key: str, field: Field) -> list[Path]:
        scene, variant, _, _, side, name = key.split("/")
        folder, frame = self.root / scene / variant, name.removeprefix("rgb_")
        if field == "camera":
            return [folder / "intrinsic.txt"]
        if field == "depth":
            return [folder / f"frames/depth/{side}/depth_{frame}.png"]
        return [folder / f"frames/classSegmentation/{side}/classgt_{frame}.png", folder / "colors.txt"]

    def camera(self, index: int) -> Camera:
        path = self.path(index, "camera")
        with reading(path):
            camera = _cameras(path)[int("/Camera_1/" in self.keys[index])]
        return camera.checked(str(path)).resized(self.image_size(index))
