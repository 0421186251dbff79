"""A real lens: a pinhole camera with distortion, and the calibration files that describe one."""

import json
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import cv2
import numpy as np
import yaml
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray

from perception_datasets.camera import Camera, Size
from perception_datasets.errors import InputError
from perception_datasets.io.documents import parse_yaml, read_document
from perception_datasets.io.files import reading

SAME_SHAPE = 1.02
"""The most by which two aspect ratios may differ. Encoders round a side by a few pixels."""
_IS_FISHEYE = {"plumb_bob": False, "rational_polynomial": False, "rational": False, "radtan": False}
_IS_FISHEYE |= {"equidistant": True, "fisheye": True}


def same_shape(first: Size, second: Size) -> bool:
    return 1 / SAME_SHAPE < first[0] * second[1] / (first[1] * second[0]) < SAME_SHAPE


@dataclass(frozen=True)
class Lens:
    """The original image is what the lens gave; the undistorted one is what `camera` would have, at the same size."""

    camera: Camera
    distortion: tuple[float, ...] = ()
    """In OpenCV's order: k1, k2, p1, p2[, k3[, k4, k5, k6]], or for a fisheye k1 to k4."""
    fisheye: bool = False

    @property
    def distorts(self) -> bool:
        return self.fisheye or any(self.distortion)

    def checked(self, origin: str) -> "Lens":
        """This lens, if it could be real. `origin` says where the numbers came from."""
        camera = self.camera.checked(origin)
        counts = (4,) if self.fisheye else (0, 4, 5, 8)
        if not 0.5 < camera.fx / camera.fy < 2:
            fault = f"fx = {camera.fx:g} and fy = {camera.fy:g} differ by more than a factor of 2"
        elif len(self.distortion) not in counts or not np.isfinite(self.distortion).all():
            fault = f"distortion = {list(self.distortion)} is not {' or '.join(map(str, counts))} finite numbers"
        elif self.distorts and self._radii()[0][-1] < min(camera.width / camera.fx, camera.height / camera.fy) / 2:
            fault = f"distortion = {list(self.distortion)} folds the image over itself"
        else:
            return self
        raise InputError(f"Impossible camera in {origin}: {fault}.")

    def resized(self, size: Size) -> "Lens":
        """For the same view at another resolution. Another shape is a crop, of which the lens knows nothing."""
        if not same_shape(size, self.camera.size):
            raise InputError(
                f"The camera is for images of {self.camera.width}x{self.camera.height}, and {size[0]}x{size[1]} "
                "is another shape. Give the camera of these images, upright and as they are cropped."
            )
        return replace(self, camera=self.camera.resized(size))

    def undistort(self, image: NDArray, nearest: bool = False) -> NDArray:
        """From the original pixels to the undistorted ones, at the camera's size. Labels need `nearest`."""
        return self._moved(image, _to_original(self), nearest) if self.distorts else image

    def distort(self, values: NDArray, nearest: bool = False) -> NDArray:
        """Back from the undistorted pixels to the original ones. Those not `covered` repeat the edge."""
        return self._moved(values, _to_undistorted(self), nearest) if self.distorts else values

    def covered(self) -> NDArray[np.bool_]:
        """The original pixels that the undistorted image shows, (H, W). A barrel lens loses its rim."""
        return self._inside(_to_undistorted(self))

    def filled(self) -> NDArray[np.bool_]:
        """The undistorted pixels that the original image shows, (H, W). A pincushion lens leaves a rim empty."""
        return self._inside(_to_original(self))

    def rays(self) -> NDArray[np.float32]:
        """The point at depth 1 that each original pixel sees, (H, W, 3)."""
        x, y = seen_x, seen_y = self._plane()
        if self.distorts:
            straight, bent = self._radii()
            for _ in range(5):  # the radial part is inverted exactly, and the tangential part is small
                shift_x, shift_y = self._tangential(x, y)
                x, y = seen_x - shift_x, seen_y - shift_y
                radius = np.hypot(x, y).clip(1e-9)
                gain = np.interp(radius, bent, straight) / radius
                x, y = x * gain, y * gain
        return np.stack([x, y, np.ones_like(x)], -1, dtype=np.float32)

    def _plane(self) -> tuple[NDArray, NDArray]:
        c = self.camera
        x, y = np.meshgrid((np.arange(c.width) - c.cx) / c.fx, (np.arange(c.height) - c.cy) / c.fy)
        return x, y

    def _pixels(self, x: NDArray, y: NDArray) -> NDArray[np.float32]:
        c = self.camera
        return np.stack([x * c.fx + c.cx, y * c.fy + c.cy], -1, dtype=np.float32)

    def _radii(self) -> tuple[NDArray, NDArray]:
        """Distances from the axis at depth 1, before and after the lens, as far as both keep rising."""
        angle = np.radians(np.linspace(0, 89, 8192))
        straight, k = np.tan(angle), (*self.distortion, *[0.0] * 8)
        if self.fisheye:
            bent = angle * polyval(angle**2, [1, *k[:4]])
        else:
            bent = straight * polyval(straight**2, [1, k[0], k[1], k[4]]) / polyval(straight**2, [1, *k[5:8]])
        end = 1 + int(np.logical_and.accumulate(np.diff(bent) > 0).sum())
        return straight[:end], bent[:end]

    def _tangential(self, x: NDArray, y: NDArray) -> tuple[NDArray, NDArray]:
        p1, p2 = self.distortion[2:4] if self.distortion and not self.fisheye else (0, 0)
        return 2 * p1 * x * y + p2 * (3 * x * x + y * y), 2 * p2 * x * y + p1 * (x * x + 3 * y * y)

    def _inside(self, places: NDArray[np.float32]) -> NDArray[np.bool_]:
        return np.asarray(((places >= -0.5) & (places <= np.array(self.camera.size) - 0.5)).all(-1))

    def _moved(self, values: NDArray, places: NDArray[np.float32], nearest: bool) -> NDArray:
        if values.shape[:2] != places.shape[:2]:
            raise ValueError(f"A lens of size {self.camera.size} cannot move a map of shape {values.shape}.")
        method = cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR
        return cv2.remap(values, places[..., 0], places[..., 1], method, borderMode=cv2.BORDER_REPLICATE)


@lru_cache(maxsize=4)
def _to_original(lens: Lens) -> NDArray[np.float32]:
    """Where each undistorted pixel lies in the original image, (H, W, 2)."""
    x, y = lens._plane()
    radius = np.hypot(x, y).clip(1e-9)
    # Past the fold, a calibration's polynomial means nothing: such pixels are sent out of the image.
    gain = np.interp(radius, *lens._radii(), right=100) / radius
    shift_x, shift_y = lens._tangential(x, y)
    return lens._pixels(x * gain + shift_x, y * gain + shift_y)


@lru_cache(maxsize=4)
def _to_undistorted(lens: Lens) -> NDArray[np.float32]:
    """Where each original pixel lies in the undistorted image, (H, W, 2)."""
    rays = lens.rays()
    return lens._pixels(rays[..., 0], rays[..., 1])


def read_calibration(path: Path) -> Lens:
    """From OpenCV's FileStorage, ROS's camera_info, or YAML or JSON of fx, fy, cx, cy, width and height."""
    with reading(path):
        entries = {key.lower().replace("_", ""): value for key, value in _parsed(path).items()}

        def numbers(*names: str, count: int | None = None) -> list[float]:
            """Those under the first of `names` that the file has. They must be there if `count` is given."""
            value: Any = next((entries[key] for name in names if (key := name.replace("_", "")) in entries), [])
            value = value["data"] if isinstance(value, dict) else value
            try:
                found = np.array(value.split() if isinstance(value, str) else value, float).ravel().tolist()
            except ValueError:
                raise ValueError(f"expected numbers under {names[0]}, but it holds {value!r}.") from None
            if count is not None and (len(found) != count or not np.isfinite(found).all()):
                raise ValueError(f"expected {count} finite number(s) under {' or '.join(names)}, but found {found}.")
            return found

        if "fx" in entries:
            fx, fy, cx, cy = (numbers(name, count=1)[0] for name in ("fx", "fy", "cx", "cy"))
        else:
            fx, skew, cx, _, fy, cy, *last = numbers("camera_matrix", "k", "mtx", count=9)
            if last != [0, 0, 1] or abs(skew) > 0.01 * abs(fx):
                raise ValueError("expected camera_matrix to be [fx, 0, cx, 0, fy, cy, 0, 0, 1].")
        width, height = (round(numbers(f"image_{side}", side, count=1)[0]) for side in ("width", "height"))
        fisheye = _is_fisheye(entries)
        distortion = numbers("distortion_coefficients", "distortion", "dist_coeffs", "dist_coeff", "dist", "d")
        named = ("k1", "k2", "k3", "k4") if fisheye else ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
        if not distortion and entries.keys() & named:
            distortion = [sum(numbers(name)) for name in named]
        if not distortion and (
            odd := [key for key in entries if "dist" in key and "model" not in key and entries[key]]
        ):
            raise ValueError(f"expected its distortion under distortion_coefficients, not {odd[0]}.")
        if fisheye is None and len(distortion) == 4:
            raise ValueError("four coefficients fit two models. Add distortion_model: plumb_bob, or fisheye.")
        usual = 4 if fisheye else 8
        distortion = distortion if any(distortion[usual:]) else distortion[:usual]  # tools pad with zeros
    return Lens(Camera(fx, fy, cx, cy, width, height), tuple(distortion), bool(fisheye)).checked(str(path))


def _parsed(path: Path) -> dict[str, Any]:
    text = read_document(path).strip()
    if text.startswith("<"):
        nodes = ElementTree.fromstring(text)
        return {node.tag: node.findtext("data", node.text or "").strip() for node in nodes}
    if path.suffix.lower() == ".json":
        entries = json.loads(text)
    else:  # OpenCV's first line is not YAML, and `rostopic echo` ends with a rule. BaseLoader passes over tags.
        entries = parse_yaml(re.sub(r"(?m)^(%YAML|---).*", "", text), path, yaml.BaseLoader)
    if not isinstance(entries, dict):
        raise ValueError("expected a calibration, with camera_matrix or with fx, fy, cx and cy.")
    return entries


def _is_fisheye(entries: dict[str, Any]) -> bool | None:
    """None if the file does not say."""
    if model := str(entries.get("distortionmodel", "")).lower():
        if model not in _IS_FISHEYE:
            raise ValueError(f"distortion_model is {model}, but the models are {', '.join(_IS_FISHEYE)}.")
        return _IS_FISHEYE[model]
    flag = entries.get("fisheyemodel", entries.get("fisheye"))
    return None if flag is None else str(flag).lower() in ("1", "true", "yes")
