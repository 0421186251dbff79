"""The focal lengths, the principal point and the size of a calibration's images."""

import re
from dataclasses import replace

from perception_datasets.camera.calibration.entries import Entries, agreed, numbers_of, words_of
from perception_datasets.camera.model import Camera, Size, size_text

MATRIX = ("camera_matrix", "k", "mtx", "intrinsic_matrix")
INTRINSICS = ("intrinsics", "intrinsic")
"""Kalibr's fx, fy, cx and cy, or a whole matrix."""
SIZE = ("resolution", "camera_resolution", "image_size")
_MOST_SIDE = 32766
"""OpenCV undistorts no larger image."""
_MOST_SHEAR = 0.5
"""Pixels. A skew that moves none of them further changes nothing that can be seen."""


def read_pinhole(entries: Entries) -> Camera:
    matrices = [(key, numbers_of(key, value, 9)) for key, value in entries.find(*MATRIX)]
    statements = []
    for key, value in entries.find(*INTRINSICS):
        if len(words_of(value)) == 9:
            matrices.append((key, numbers_of(key, value)))
        else:
            statements.append((key, numbers_of(key, value, 4)))
    if entries.has("fx"):
        statements.insert(0, ("fx, fy, cx, cy", [entries.required(name)[0] for name in ("fx", "fy", "cx", "cy")]))
    if not statements and not matrices:
        found = ", ".join(key[:30] for key, _ in entries.pairs[:12]) or "no entries"
        raise ValueError(f"expected a calibration, with camera_matrix or with fx, fy, cx and cy, but it has {found}.")
    size = read_size(entries)
    fx, fy, cx, cy = agreed(statements + [(key, _from_matrix(key, matrix, size)) for key, matrix in matrices])
    return _binned(_windowed(Camera(fx, fy, cx, cy, *size), entries), entries)


def read_size(entries: Entries) -> Size:
    # Beside the usual names, w and h mean other things.
    names = [("image_width", "width"), ("image_height", "height")]
    sides = names if entries.has(*names[0]) or not entries.has("w") else [("w",), ("h",)]
    statements = []
    for key, value in entries.find(*SIZE):
        words = re.split(r"\s*[x\u00d7]\s*|\s+", " ".join(words_of(value)))
        if len(words) == 2 and all(word[:1].isdigit() for word in words):  # not a label such as 1080p
            statements.append((key, numbers_of(key, " ".join(words))))
    if entries.has(*sides[0], *sides[1]):
        statements.insert(0, ("width, height", [entries.required(*side)[0] for side in sides]))
    if not statements:
        raise ValueError("it does not give the size of its images. Add image_width and image_height.")
    width, height = map(round, agreed(statements))
    if not (0 < width <= _MOST_SIDE and 0 < height <= _MOST_SIDE):
        raise ValueError(f"its width and height are {width}x{height}, but a side has 1 to {_MOST_SIDE} pixels.")
    return width, height


def _from_matrix(key: str, matrix: list[float], size: Size) -> list[float]:
    fx, skew, cx, below, fy, cy, *last = matrix
    if not any(matrix):
        raise ValueError(f"{key} is all zeros, which marks a camera that has not been calibrated.")
    if below or last != [0, 0, 1]:
        raise ValueError(f"expected {key} to be [fx, 0, cx, 0, fy, cy, 0, 0, 1], row by row.")
    if abs(skew) * max(cy, size[1] - cy) > _MOST_SHEAR * abs(fy):
        raise ValueError(f"{key} has a skew of {skew:g}, which cannot be applied. Calibrate with the skew fixed at 0.")
    return [fx, fy, cx, cy]


def _windowed(camera: Camera, entries: Entries) -> Camera:
    """ROS's region of interest, in pixels before binning. All zeros mean the whole image."""
    for _, value in entries.find("roi"):
        # OpenCV's scripts save a bare rectangle with a new matrix. Both describe the undistorted image.
        is_undistorted = any(re.search("(?i)new|optimal|undist", key) for key, _ in entries.pairs)
        is_whole = words_of(value) in (["0"] * 4, ["0", "0", *map(str, camera.size)])
        if not (isinstance(value, Entries) and value.has("x_offset")) and not is_undistorted and not is_whole:
            raise ValueError("expected roi to hold x_offset, y_offset, width and height. Remove it if nothing is cut.")
    roi = entries.sections("roi")
    if not roi.has("x_offset"):
        return camera
    left, top, width, height = (round(roi.required(name)[0]) for name in ("x_offset", "y_offset", "width", "height"))
    if not any((left, top, width, height)):
        return camera
    if not (0 <= left < left + width <= camera.width and 0 <= top < top + height <= camera.height):
        raise ValueError(f"roi is {width}x{height} at {left}, {top}, which is no part of {size_text(camera.size)}.")
    return camera.cropped(left, top, (width, height))


def _binned(camera: Camera, entries: Entries) -> Camera:
    """ROS's binning, where 0 means 1."""
    across, down = (entries.number(name) or 1 for name in ("binning_x", "binning_y"))
    for name, step, side in (("binning_x", across, camera.width), ("binning_y", down, camera.height)):
        if step % 1 or not 1 <= step <= side:
            raise ValueError(f"{name} is {step:g}, but it is a whole number of pixels within the image.")
    width, height = int(camera.width // across), int(camera.height // down)
    # Pixels that fill no bin are dropped, not stretched.
    return replace(camera, width=int(width * across), height=int(height * down)).resized((width, height))
