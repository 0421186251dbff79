"""The formats that are rows of numbers, COLMAP's and KITTI's, as the entries of a plain calibration."""

import re

import numpy as np

from perception_datasets.camera.calibration.entries import Entries, entries_of, numbers_of

UNRECTIFIED = "_unrectified"
"""Ends the name of a KITTI camera before rectification. Few people have its images, so it must be asked for."""

_COLMAP_ROW = re.compile(r"\d+ +[A-Z][A-Z_\d]+ +\d")
_COLMAP_MODELS = {
    "SIMPLE_PINHOLE": "f cx cy",
    "PINHOLE": "fx fy cx cy",
    "SIMPLE_RADIAL": "f cx cy k1",
    "RADIAL": "f cx cy k1 k2",
    "OPENCV": "fx fy cx cy k1 k2 p1 p2",
    "FULL_OPENCV": "fx fy cx cy k1 k2 p1 p2 k3 k4 k5 k6",
    "SIMPLE_FISHEYE": "f cx cy",
    "FISHEYE": "fx fy cx cy",
    "SIMPLE_RADIAL_FISHEYE": "f cx cy k1",
    "RADIAL_FISHEYE": "f cx cy k1 k2",
    "OPENCV_FISHEYE": "fx fy cx cy k1 k2 k3 k4",
}

_KITTI_ROW = re.compile(r"(P\d|P_rect_\d\d|K_\d\d) *:( +[-+\d]\S*){4}")
_KITTI_SIZES = {
    721.54: (1242, 375),
    707.05: (1224, 370),
    718.34: (1238, 374),
    707.09: (1226, 370),
    718.86: (1241, 376),
}
"""The benchmarks' files give no size. Each of the five days of recording has its own, and its own focal length."""


def content_rows(text: str) -> list[str]:
    return [row for line in text.splitlines() if (row := line.partition("#")[0].strip())]


def is_colmap(rows: list[str]) -> bool:
    return bool(rows and _COLMAP_ROW.match(rows[0]))


def is_kitti(rows: list[str]) -> bool:
    return any(map(_KITTI_ROW.match, rows))


def colmap_cameras(rows: list[str]) -> dict[str, Entries]:
    cameras: dict[str, Entries] = {}
    for row in rows:
        if not _COLMAP_ROW.match(row):
            raise ValueError(f"expected CAMERA_ID MODEL WIDTH HEIGHT PARAMS, but a line is {row[:60]!r}.")
        name, model, numbers = row.split(maxsplit=2)
        camera = _colmap_camera(name, model, numbers)
        if cameras.setdefault(name, camera).pairs != camera.pairs:
            raise ValueError(f"camera {name} is given twice, with different numbers. Keep one of them.")
    return cameras


def _colmap_camera(name: str, model: str, numbers: str) -> Entries:
    if model not in _COLMAP_MODELS:  # refused only if it is the one chosen
        return entries_of(distortion_model=model)
    names = ["width", "height", *_COLMAP_MODELS[model].split()]
    values = dict(zip(names, numbers_of(f"camera {name}, {model}", numbers, len(names)), strict=True))
    if "f" in values:
        values["fx"] = values["fy"] = values.pop("f")
    if "FISHEYE" in model:
        values.setdefault("k1", 0)
    # COLMAP puts the first pixel's centre at 0.5.
    values["cx"] -= 0.5
    values["cy"] -= 0.5
    return entries_of(fisheye="FISHEYE" in model, **values)


def kitti_cameras(rows: list[str]) -> dict[str, Entries]:
    # The tracking benchmark leaves the colon out of some rows.
    entries = Entries((key, values) for key, _, values in (re.sub(" *:", " ", x, count=1).partition(" ") for x in rows))
    cameras = {}
    for key, _ in entries.pairs:
        if found := re.fullmatch(r"P_rect_(\d\d)|P(\d)", key):
            cameras[found[1] or key] = _rectified(entries, key, f"S_rect_{found[1]}")
        elif found := re.fullmatch(r"K_(\d\d)", key):
            cameras[found[1] + UNRECTIFIED] = _unrectified(entries, found[1])
    added = Entries(pair for pair in entries.pairs if not re.fullmatch(r"[SKDRTP](_rect)?_?\d+|corner_dist", pair[0]))
    return {name: cameras[name].over(added) for name in sorted(cameras)}


def _rectified(entries: Entries, projection: str, size_key: str) -> Entries:
    # The fourth column is the camera's place in the rig.
    matrix = np.reshape(entries.required(projection, count=12), (3, 4))[:, :3]
    size = entries.numbers(size_key, count=2) or _KITTI_SIZES.get(round(matrix[0, 0].item(), 2))
    if size and not entries.has("width", "image_width"):
        return entries_of(camera_matrix=matrix, resolution=size)
    return entries_of(camera_matrix=matrix)


def _unrectified(entries: Entries, number: str) -> Entries:
    return entries_of(
        camera_matrix=entries.required(f"K_{number}", count=9),
        distortion=entries.required(f"D_{number}", count=5),
        resolution=entries.required(f"S_{number}", count=2),
    )
