"""The pinhole camera, and how it moves with the pixels."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from perception_datasets.errors import InputError

Size = tuple[int, int]
"""Width, then height, in pixels."""


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels for a `width` x `height` image. Pixel centres sit on integers.

    The camera's frame has x to the right, y down and z forward.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int

    @classmethod
    def from_fov(cls, fov: float, size: Size) -> "Camera":
        """A centred camera with square pixels and a horizontal field of view in degrees."""
        if not 0 < fov < 180:
            raise InputError(f"fov is {fov}, but a field of view lies between 0 and 180 degrees.")
        width, height = size
        focal = width / 2 / math.tan(math.radians(fov) / 2)
        return cls(focal, focal, (width - 1) / 2, (height - 1) / 2, width, height)

    def checked(self, origin: str) -> "Camera":
        """This camera, if a real lens could have it. `origin` says where the numbers came from."""
        faults = []
        for name, focal, side in (("fx", self.fx, self.width), ("fy", self.fy, self.height)):
            if not 0.05 * side < focal < 100 * side:
                faults.append(f"{name} = {focal:g} is not a focal length in pixels for a side of {side}")
        for name, centre, side in (("cx", self.cx, self.width), ("cy", self.cy, self.height)):
            if not 1 < centre < side - 1:
                faults.append(f"{name} = {centre:g} is not a pixel position inside a side of {side}")
        if faults:
            raise InputError(f"Impossible camera in {origin}: {'; '.join(faults)}.")
        return self

    @property
    def size(self) -> Size:
        return self.width, self.height

    def matrix(self) -> NDArray[np.float32]:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], np.float32)

    def resized(self, size: Size) -> "Camera":
        if size == self.size:
            return self
        sx, sy = size[0] / self.width, size[1] / self.height
        # Image edges, half a pixel outside the first centre, are what a resize keeps in place.
        return Camera(self.fx * sx, self.fy * sy, (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5, *size)

    def cropped(self, left: int, top: int, size: Size) -> "Camera":
        return Camera(self.fx, self.fy, self.cx - left, self.cy - top, *size)

    def flipped(self) -> "Camera":
        return replace(self, cx=self.width - 1 - self.cx)
