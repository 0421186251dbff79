"""From a user's frames, as their camera recorded them, to undistorted samples with a mask."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from perception_datasets import IGNORE, Camera, Field, InputError, Sample, Size, resize_map, size_of
from perception_datasets.camera import same_shape, size_text
from perception_datasets.camera.remapping import filled, undistort
from perception_datasets.camera.spec import CameraSpec
from perception_datasets.io.identity import stamps
from perception_datasets.io.photos import open_photo, stored_values


@dataclass(frozen=True)
class Mask:
    """Parts of the upright, original frame that are not the scene, such as a bonnet or a timestamp."""

    image: str | None = None
    """A picture of the frame's shape: white where the scene is, black or transparent where it is not."""
    boxes: tuple[tuple[float, float, float, float], ...] = ()
    """Each is left, top, right and bottom, as fractions of the frame."""

    def __post_init__(self) -> None:
        for left, top, right, bottom in self.boxes:
            if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
                raise ValueError("a box is [left, top, right, bottom] as fractions of the frame, like [0, 0.9, 1, 1]")

    def visible(self, size: Size) -> NDArray[np.bool_]:
        """(H, W), true where the scene is."""
        width, height = size
        visible = np.ones((height, width), bool)
        if self.image:
            drawn = _read_scene(Path(self.image))
            if not same_shape(found := size_of(drawn), size):
                raise InputError(f"The mask {self.image} is {size_text(found)}, not shaped like {width}x{height}.")
            visible = resize_map(drawn.astype(np.uint8), size) > 0
        for left, top, right, bottom in self.boxes:
            visible[round(top * height) : round(bottom * height), round(left * width) : round(right * width)] = False
        if visible.mean() < 0.1:
            raise InputError(
                f"The mask {self.image or list(self.boxes)} hides over nine tenths of the frame. "
                "Boxes, and the black of an image, are what is hidden."
            )
        return visible


def _read_scene(path: Path) -> NDArray[np.bool_]:
    """Where a mask's picture shows the scene."""
    advice = "Paint the scene white, and what is to be hidden black."
    with open_photo(path) as image:
        values, clear = stored_values(image)
        white = 1 if values.max() <= 1 else 255 if values.max() <= 255 else 65535
        lowest, highest = values.min(-1) / white, values.max(-1) / white
        is_black, scene = highest < 0.25, lowest > 0.5
        is_plain = _is_black_and_white(is_black & ~clear, (lowest > 0.75) | clear)
        if not clear.any():
            if not is_plain:
                raise ValueError(f"it has greys or colours, as a photo does, so what it hides is in doubt. {advice}")
        elif (is_black & ~clear).sum() >= 0.98 * (~clear).sum():  # paint on an empty layer
            scene = clear
        elif is_plain:
            scene &= ~clear
        elif ((highest == 0) & ~clear).mean() > 0.02:
            raise ValueError(f"it is a photo with both erased and black parts, so what it hides is in doubt. {advice}")
        else:  # erased from a photo, whose shadows hide nothing
            scene = ~clear
        if scene.all():
            raise ValueError(f"as a mask it hides nothing. {advice}")
        # Unlike black and white, these are used both ways round.
        if (clear.any() or white == 1) and 0 < scene.mean() < 0.5:
            kind = "transparency" if clear.any() else "0 and 1"
            raise ValueError(f"its {kind} would hide most of the frame, so it may be meant the other way. {advice}")
        return scene


def _is_black_and_white(black: NDArray[np.bool_], white: NDArray[np.bool_]) -> bool:
    """Other values may lie only between the two, as a soft brush leaves them."""
    other = ~(black | white)
    to_black, to_white = (cv2.distanceTransform((~x).astype(np.uint8), cv2.DIST_L1, 3) for x in (black, white))
    stray = other & (np.maximum(to_black, to_white) > max(0.04 * max(other.shape), 3))
    return bool(other.mean() < 0.15 and stray.mean() < 0.001)


@dataclass(frozen=True)
class Preprocessor:
    camera: CameraSpec | None = None
    mask: Mask | None = None

    @property
    def files(self) -> list[Path]:
        return [Path(self.mask.image)] if self.mask and self.mask.image else []

    @property
    def distorts(self) -> bool:
        return self.camera is not None and (self.camera.fisheye or any(self.camera.distortion))

    def offers(self) -> frozenset[Field]:
        fields: set[Field] = {"camera"} if self.camera else set()
        if self.mask or (self.camera and self.distorts and _leaves_rim(self.camera)):
            fields.add("visible")
        return frozenset(fields)

    def __call__(self, image: NDArray[np.uint8], origin: Path, labels: NDArray[np.uint8] | None = None) -> Sample:
        """A frame as a pinhole camera would have seen it, at its own size. Errors name the file `origin`."""
        try:
            camera, visible = _camera_and_mask(self, size_of(image), stamps(self.files))
        except InputError as error:
            raise InputError(f"{origin}: {error}") from None
        if labels is not None:
            labels = resize_map(labels, size_of(image))
            labels = undistort(camera, labels, nearest=True) if camera else labels
            labels = labels if visible is None else np.where(visible, labels, IGNORE)
        if camera is None:
            return Sample(image, labels=labels, visible=visible)
        return Sample(undistort(camera, image), camera.undistorted(), labels, visible=visible)


@lru_cache(maxsize=4)
def _leaves_rim(camera: CameraSpec) -> bool:
    assert camera.size, "a complete config gives a camera in pixels its size"
    return not filled(camera.resolve(camera.size)).all()


@lru_cache(maxsize=4)
def _camera_and_mask(preprocessor: Preprocessor, size: Size, _stamps: object) -> tuple[Camera | None, NDArray | None]:
    camera = preprocessor.camera.resolve(size) if preprocessor.camera else None
    if "visible" not in preprocessor.offers():
        return camera, None
    visible = (preprocessor.mask or Mask()).visible(size)
    if camera and camera.distorts:
        visible = (undistort(camera, visible.astype(np.uint8), nearest=True) > 0) & filled(camera)
    return camera, visible
