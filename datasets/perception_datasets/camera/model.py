"""The one description of a camera. It travels with its image, and follows every resize, crop and flip."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from perception_datasets.camera.distortion import fold_radii, undistort_points
from perception_datasets.errors import InputError

Size = tuple[int, int]
"""Width, then height, in pixels."""
SAME_SHAPE = 1.02
"""The most by which the aspect ratios of one camera's images differ. Encoders round a side by a few pixels."""
NEAR_SHAPE = 1.15
"""The most by which a user's image is stretched to a domain's size."""


def size_of(pixels: NDArray) -> Size:
    """Of an image (H, W, C) or a map (H, W)."""
    return pixels.shape[1], pixels.shape[0]


def size_text(size: Size) -> str:
    return f"{size[0]}x{size[1]}"


def same_shape(first: Size, second: Size, tolerance: float = SAME_SHAPE) -> bool:
    return 1 / tolerance < first[0] * second[1] / (first[1] * second[0]) < tolerance


def mount_faults(height: float | None, tilt: float | None) -> list[str]:
    faults = []
    if height is not None and not 0.2 <= height <= 10:
        faults.append(f"mount_height is {height:g}, but it lies between 0.2 and 10 metres")
    if tilt is not None and not -45 <= tilt <= 45:
        faults.append(f"tilt is {tilt:g}, but it lies between -45 and 45 degrees")
    return faults


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels for a `width` x `height` image, the lens's distortion, and how the camera is mounted.

    Pixel centres sit on integers. The camera's frame has x to the right, y down and z forward.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int
    distortion: tuple[float, ...] = ()
    """In OpenCV's order: k1, k2, p1, p2[, k3[, k4 to k6[, s1 to s4[, tauX, tauY]]]], or for a `fisheye` k1 to k4."""
    fisheye: bool = False
    mount_height: float | None = None
    """Metres from the road to the camera, where known."""
    tilt: float | None = None
    """Degrees by which it looks down, where known."""

    @classmethod
    def from_fov(cls, fov: float, size: Size) -> "Camera":
        """A centred pinhole with square pixels and a horizontal field of view in degrees."""
        if not 0 < fov < 180:
            raise InputError(f"fov is {fov}, but a field of view lies between 0 and 180 degrees.")
        return cls.from_focal(size[0] / 2 / math.tan(math.radians(fov) / 2), size)

    @classmethod
    def from_focal(cls, focal: float, size: Size) -> "Camera":
        """The same, from a focal length in pixels."""
        return cls(focal, focal, (size[0] - 1) / 2, (size[1] - 1) / 2, *size)

    @property
    def size(self) -> Size:
        return self.width, self.height

    @property
    def fov(self) -> float:
        """The horizontal field of view of the undistorted image, in degrees."""
        return math.degrees(2 * math.atan(self.width / 2 / self.fx))

    @property
    def distorts(self) -> bool:
        return self.fisheye or any(self.distortion)

    def matrix(self, dtype: type = np.float32) -> NDArray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], dtype)

    def mount(self, dtype: type = np.float32) -> NDArray:
        """Height and tilt, each NaN where unknown."""
        return np.array([self.mount_height, self.tilt], dtype)

    def rays(self) -> NDArray[np.float32]:
        """The point at depth 1 that each pixel sees, (H, W, 3)."""
        x, y = np.meshgrid((np.arange(self.width) - self.cx) / self.fx, (np.arange(self.height) - self.cy) / self.fy)
        points = np.stack([x, y], -1)
        if self.distorts:
            points = undistort_points(points, self.distortion, self.fisheye)
        return np.concatenate([points, np.ones_like(x)[..., None]], -1, dtype=np.float32)

    def undistorted(self) -> "Camera":
        return replace(self, distortion=(), fisheye=False)

    def resized(self, size: Size) -> "Camera":
        """For its image stretched to `size`."""
        if size == self.size:
            return self
        width, height = size
        sx, sy = width / self.width, height / self.height
        # Image edges, half a pixel outside the first centre, are what a resize keeps in place.
        cx, cy = (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5
        return replace(self, fx=self.fx * sx, fy=self.fy * sy, cx=cx, cy=cy, width=width, height=height)

    def at_resolution(self, size: Size) -> "Camera":
        """For the same view at `size`. Another shape may be any crop of that view, so it is refused."""
        if not same_shape(size, self.size):
            raise InputError(
                f"The camera is for images of {size_text(self.size)}, and {size_text(size)} "
                "is another shape. Give the camera of these images, upright and as they are cropped."
            )
        return self.resized(size)

    def cropped(self, left: int, top: int, size: Size) -> "Camera":
        return replace(self, cx=self.cx - left, cy=self.cy - top, width=size[0], height=size[1])

    def flipped(self) -> "Camera":
        sideways = () if self.fisheye else (3, 8, 9, 13)  # p2, s1, s2 and tauY tell left from right
        distortion = (-value if index in sideways else value for index, value in enumerate(self.distortion))
        return replace(self, cx=self.width - 1 - self.cx, distortion=tuple(distortion))

    def checked(self, origin: str) -> "Camera":
        """This camera, if it could be real. `origin` says where the numbers came from."""
        if faults := "; ".join(self._range_faults()) or self._lens_fault():
            raise InputError(f"Impossible camera in {origin}: {faults}.")
        return self

    def _range_faults(self) -> Iterator[str]:
        for name, focal, side in (("fx", self.fx, self.width), ("fy", self.fy, self.height)):
            if not 0.05 * side < focal < 100 * side:
                yield f"{name} = {focal:g} is not a focal length in pixels for a side of {side}"
        for name, centre, side in (("cx", self.cx, self.width), ("cy", self.cy, self.height)):
            if not 1 < centre < side - 1:
                yield f"{name} = {centre:g} is not a pixel position inside a side of {side}"
        yield from mount_faults(self.mount_height, self.tilt)

    def _lens_fault(self) -> str | None:
        if not 0.5 < self.fx / self.fy < 2:
            return f"fx = {self.fx:g} and fy = {self.fy:g} differ by more than a factor of 2"
        counts = (4,) if self.fisheye else (0, 4, 5, 8, 12, 14)
        if len(self.distortion) not in counts or not np.isfinite(self.distortion).all():
            return f"distortion = {list(self.distortion)} is not {' or '.join(map(str, counts))} finite numbers"
        if not self.fisheye and any(abs(value) > 1 for value in (*self.distortion[2:4], *self.distortion[8:])):
            return f"distortion = {list(self.distortion)} has a tangential, prism or tilt term beyond 1"
        nearest_edge = min(self.width / self.fx, self.height / self.fy) / 2
        if self.distorts and fold_radii(self.distortion, self.fisheye)[0] < nearest_edge:
            return f"distortion = {list(self.distortion)} folds the image over itself"
        return None
