"""One decoded frame. Every transform moves all of its maps, and its camera, together."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from perception_datasets.camera import NEAR_SHAPE, Camera, Size, same_shape, size_of

Field = Literal["camera", "labels", "depth", "neighbours", "visible"]
"""What a dataset may offer besides the image."""
Transform = Callable[[NDArray], NDArray]
Box = tuple[float, float, float, float]
"""The part of an image that is resized: its left, top, right and bottom edges."""


def resize_image(image: NDArray[np.uint8], size: Size, box: Box | None = None) -> NDArray[np.uint8]:
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.LANCZOS, box))


def resize_map(values: NDArray, size: Size, box: Box | None = None) -> NDArray:
    """Nearest neighbour, since a blend of two labels or two depths is neither."""
    return np.asarray(Image.fromarray(values).resize(size, Image.Resampling.NEAREST, box))


def look_up(table: NDArray[np.uint8], ids: NDArray[np.integer]) -> NDArray[np.uint8]:
    """`table[ids]`, for which NumPy would first widen every byte to eight."""
    if ids.dtype != np.uint8 or len(table) < 256:
        return table[ids]
    return np.asarray(cv2.LUT(ids, table[:256]), np.uint8)


@dataclass(frozen=True)
class Sample:
    image: NDArray[np.uint8]
    """RGB, (H, W, 3)."""
    camera: Camera | None = None
    labels: NDArray[np.uint8] | None = None
    """Class indices, (H, W); `classes.IGNORE` where there is none."""
    depth: NDArray[np.float32] | None = None
    """Metres along the optical axis, (H, W); 0 where unknown, infinite in the sky."""
    neighbours: tuple[NDArray[np.uint8], ...] = ()
    """The previous and the next frame of a video."""
    visible: NDArray[np.bool_] | None = None
    """(H, W); false on what is not the scene, such as a bonnet or a timestamp."""

    @property
    def size(self) -> Size:
        return size_of(self.image)

    def resized(self, size: Size) -> "Sample":
        if all(size_of(x) == size for x in (self.image, self.labels, self.depth, *self.neighbours) if x is not None):
            return self
        camera = self.camera and self.camera.resized(size)
        return self._mapped(lambda x: resize_image(x, size), lambda x: resize_map(x, size), camera)

    def cropped(self, left: int, top: int, size: Size) -> "Sample":
        window = np.s_[top : top + size[1], left : left + size[0]]
        camera = self.camera and self.camera.cropped(left, top, size)
        return self._mapped(lambda x: x[window], lambda x: x[window], camera)

    def resized_and_cropped(self, resized: Size, left: int, top: int, size: Size) -> "Sample":
        """As `resized` and then `cropped`, at the cost of the crop alone."""
        if resized == self.size:
            return self.cropped(left, top, size)
        x0, x1 = (edge * self.size[0] / resized[0] for edge in (left, left + size[0]))
        y0, y1 = (edge * self.size[1] / resized[1] for edge in (top, top + size[1]))
        box = x0, y0, x1, y1
        camera = self.camera and self.camera.resized(resized).cropped(left, top, size)
        return self._mapped(lambda x: resize_image(x, size, box), lambda x: resize_map(x, size, box), camera)

    def fitted(self, size: Size) -> "Sample":
        """At `size`, from its middle if its shape is far off: a portrait among landscapes is not squashed."""
        if same_shape(self.size, size, NEAR_SHAPE):
            return self.resized(size)
        (width, height), aspect = self.size, size[0] / size[1]
        window = max(min(width, round(height * aspect)), 1), max(min(height, round(width / aspect)), 1)
        return self.cropped((width - window[0]) // 2, (height - window[1]) // 2, window).resized(size)

    def flipped(self) -> "Sample":
        return self._mapped(np.fliplr, np.fliplr, self.camera and self.camera.flipped())

    def _mapped(self, on_image: Transform, on_map: Transform, camera: Camera | None) -> "Sample":
        return Sample(
            on_image(self.image),
            camera,
            None if self.labels is None else on_map(self.labels),
            None if self.depth is None else on_map(self.depth),
            tuple(on_image(frame) for frame in self.neighbours),
            None if self.visible is None else on_map(self.visible.view(np.uint8)).view(np.bool_),
        )
