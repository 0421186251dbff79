"""KITTI (Geiger et al.): the raw drives, their improved depth (Uhrig et al.) and the semantic benchmark."""

from functools import cache
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from perception_datasets import Camera, Field, Size
from perception_datasets.io.files import read_text, read_uint16, reading
from perception_datasets.public.kitti_lists import locate, read_list
from perception_datasets.public.layout import LayoutReader

MOUNT_HEIGHT = 1.65
"""Metres from the road to the cameras, as its makers give it."""


def _calibration(path: Path) -> dict[str, NDArray[np.float64]]:
    rows = (line.partition(":") for line in read_text(path).splitlines())
    return {name.strip(): np.array(row.split(), float) for name, _, row in rows if "calib_time" not in name}


@cache
def _rectified(path: Path, side: str) -> tuple[NDArray[np.float64], NDArray[np.float64], Size]:
    """Camera `side`'s projection (3, 4), the rectifying rotation (4, 4) and the images' size."""
    with reading(path):
        values = _calibration(path)
        rotation = np.eye(4)
        rotation[:3, :3] = values["R_rect_00"].reshape(3, 3)
        width, height = values["S_rect_02"].astype(int).tolist()
        return values[f"P_rect_{side}"].reshape(3, 4), rotation, (width, height)


@cache
def _lidar_to_camera(path: Path) -> NDArray[np.float64]:
    with reading(path):
        values = _calibration(path)
        return np.block([[values["R"].reshape(3, 3), values["T"].reshape(3, 1)], [np.eye(4)[3]]])


def eigen_depth(scan: NDArray[np.float32], projection: NDArray[np.float64], size: Size) -> NDArray[np.float32]:
    """The ground truth of the Eigen protocol from LiDAR points (N, 3): forward, left, up.

    Published scores depend on three oddities of the original MATLAB code, so they stay. Pixels are shifted
    by one. The value is the LiDAR's forward distance, some 0.27 m more than the camera's. And a row's last
    pixel competes for the nearest point with the next row's first.
    """
    width, height = size
    scan = scan[scan[:, 0] >= 0]
    projected = np.column_stack([scan, np.ones(len(scan))]) @ projection.T
    u, v = (np.round(projected[:, :2] / projected[:, 2:]) - 1).T
    inside = (u >= 0) & (v >= 0) & (u < width) & (v < height)
    u, v, forward = u[inside].astype(int), v[inside].astype(int), scan[inside, 0]

    _, first, group = np.unique(v * (width - 1) + u, return_index=True, return_inverse=True)
    nearest = np.full(len(first), np.inf, np.float32)
    np.minimum.at(nearest, group, forward)
    depth = np.zeros((height, width), np.float32)
    depth[v, u] = forward
    depth[v[first], u[first]] = nearest
    return depth


class KittiRaw(LayoutReader):
    """Keys are `<date>/<drive>/image_0<2|3>/data/<frame>`. A split may also be a file that lists frames."""

    title = "KITTI raw (the synced and rectified drives, and each date's calibration)"
    url = "https://www.cvlibs.net/datasets/kitti/raw_data.php"
    splits: ClassVar[tuple[str, ...]] = ("eigen_zhou",)
    holds = ("camera", "depth", "neighbours")

    def list_frames(self) -> list[str]:
        if not self.folders("*/*_drive_*"):
            raise self.absent(f"drives such as {self.root / '2011_09_26/2011_09_26_drive_0002_sync'}")
        keys = read_list(locate(self.split, self.request))
        self.scan(self.root / folder for folder in {key.rpartition("/")[0] for key in keys})
        return keys

    def paths(self, key: str, field: Field) -> list[Path]:
        date, drive, _, _, frame = key.split("/")
        cameras = self.root / date / "calib_cam_to_cam.txt"
        if field == "camera":
            return [cameras]
        scan = self.root / date / drive / "velodyne_points/data" / f"{frame}.bin"
        return [scan, cameras, self.root / date / "calib_velo_to_cam.txt"]

    @staticmethod
    def instant(key: str) -> str:
        return key.replace("/image_03/", "/image_02/")

    def _side(self, index: int) -> str:
        return self.keys[index].split("/")[2].removeprefix("image_")

    def camera(self, index: int) -> Camera:
        path = self.path(index, "camera")
        projection, _, size = _rectified(path, self._side(index))
        (fx, _, cx), (_, fy, cy) = projection[:2, :3].tolist()
        return Camera(fx, fy, cx, cy, *size, mount_height=MOUNT_HEIGHT).checked(str(path))

    def depth(self, index: int) -> NDArray[np.float32]:
        path = self.path(index, "depth")
        _, cameras, lidar = self.paths(self.keys[index], "depth")
        projection, rotation, size = _rectified(cameras, self._side(index))
        with reading(path):
            data = path.read_bytes()
            if not data or len(data) % 16:
                raise ValueError(f"{len(data)} bytes are not a whole scan of 16-byte points.")
        scan = np.frombuffer(data, "<f4").reshape(-1, 4)[:, :3]
        return eigen_depth(scan, projection @ rotation @ _lidar_to_camera(lidar), size)


class KittiImproved(KittiRaw):
    """KITTI raw, with depth from data_depth_annotated.zip."""

    title = "KITTI raw, and into its folder the annotated depth maps (data_depth_annotated.zip),"
    url = "https://www.cvlibs.net/datasets/kitti/eval_depth_all.php"
    splits = ("eigen_benchmark",)

    def paths(self, key: str, field: Field) -> list[Path]:
        if field != "depth":
            return super().paths(key, field)
        _, drive, camera, _, frame = key.split("/")
        homes = [self.root / "data_depth_annotated", self.root]
        drives = [home / part / drive for home in homes for part in ("train", "val")]
        folder = next((folder for folder in drives if folder.is_dir()), drives[0])
        return [folder / "proj_depth/groundtruth" / camera / f"{frame}.png"]

    def depth(self, index: int) -> NDArray[np.float32]:
        return (read_uint16(self.path(index, "depth")) / 256).astype(np.float32)


class KittiSemantics(LayoutReader):
    title = "KITTI's semantic benchmark (data_semantics.zip)"
    url = "https://www.cvlibs.net/datasets/kitti/eval_semseg.php?benchmark=semantics2015"
    splits = ("training", "testing")
    unlabelled = "testing"
    nominal_fov = 81.4
    ids = "cityscapes"
    image_folders = "{split}/image_2"
    file_names = {"labels": "{split}/semantic/{name}.png"}
