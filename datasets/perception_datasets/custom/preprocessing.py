"""What is fixed about a user's own camera: its lens, its height, and what it sees of its own vehicle."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from perception_datasets.camera import Camera, Size
from perception_datasets.camera.calibration import Lens, same_shape
from perception_datasets.errors import InputError
from perception_datasets.io.photos import read_photo
from perception_datasets.sample import Field, Sample, resize_map

STRETCH = 1.15
"""The most by which an image is stretched to a domain's size. One of another shape is cropped."""


@dataclass(frozen=True)
class Optics:
    """A camera as a config gives it: by `fov`, or by `fx` and its fellows. Both are of the upright image."""

    fov: float | None = None
    """Horizontal field of view in degrees."""
    fx: float | None = None
    """In pixels of a `width` x `height` image, like `fy`, `cx` and `cy`."""
    fy: float | None = None
    """By default `fx`."""
    cx: float | None = None
    """By default the image's centre, like `cy`."""
    cy: float | None = None
    width: int | None = None
    """By default the footage's, like `height`."""
    height: int | None = None
    distortion: tuple[float, ...] = ()
    """As in `Lens`, like `fisheye`."""
    fisheye: bool = False
    mount_height: float | None = None
    """Metres from the road to the camera."""
    tilt: float | None = None
    """Degrees by which it looks down. By default footage tells; without footage, 0."""

    def __post_init__(self) -> None:
        in_pixels = [name for name in ("fx", "fy", "cx", "cy", "distortion", "fisheye") if getattr(self, name)]
        if self.fov is None and self.fx is None:
            raise ValueError("give `fov` in degrees, `fx` in pixels, or a calibration `file`")
        if self.fov is not None and in_pixels:
            raise ValueError(f"give either fov or {', '.join(in_pixels)}, not both")
        if self.fov is not None and not 10 <= self.fov <= 160:
            raise ValueError(f"fov is {self.fov:g}, but a horizontal field of view lies between 10 and 160 degrees")
        sides = [side for side in (self.width, self.height) if side is not None]
        if len(sides) == 1 or min(sides, default=1) < 1:
            raise ValueError("width and height go together, and are positive")
        if self.mount_height is not None and not 0.2 <= self.mount_height <= 10:
            raise ValueError(f"mount_height is {self.mount_height:g}, but it lies between 0.2 and 10 metres")
        if self.tilt is not None and not -45 <= self.tilt <= 45:
            raise ValueError(f"tilt is {self.tilt:g}, but it lies between -45 and 45 degrees")

    def lens(self, size: Size, origin: str = "the config") -> Lens:
        """For images of `size`, which must have the shape of `width` x `height` if those are given."""
        width, height = self.width or size[0], self.height or size[1]
        camera = Camera.from_fov(self.fov or 90, (width, height))
        if self.fx is not None:
            fy = self.fx if self.fy is None else self.fy
            cx, cy = camera.cx if self.cx is None else self.cx, camera.cy if self.cy is None else self.cy
            camera = Camera(self.fx, fy, cx, cy, width, height)
        return Lens(camera, self.distortion, self.fisheye).checked(origin).resized(size)


@dataclass(frozen=True)
class Mask:
    """Parts of the upright, original frame that are not the scene, such as a bonnet or a timestamp."""

    image: str | None = None
    """A picture of the frame's shape: white where the scene is, black where it is not."""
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
            drawn = read_photo(Path(self.image)).min(-1)
            if not same_shape(found := (drawn.shape[1], drawn.shape[0]), size):
                raise InputError(f"The mask {self.image} is {found[0]}x{found[1]}, not shaped like {width}x{height}.")
            visible = resize_map(drawn, size) > 127
        for left, top, right, bottom in self.boxes:
            visible[round(top * height) : round(bottom * height), round(left * width) : round(right * width)] = False
        if visible.mean() < 0.1:
            raise InputError(
                f"The mask {self.image or list(self.boxes)} hides over nine tenths of the frame. "
                "Boxes, and the black of an image, are what is hidden."
            )
        return visible


@dataclass(frozen=True)
class Rig:
    optics: Optics | None = None
    mask: Mask | None = None

    @property
    def files(self) -> list[Path]:
        return [Path(self.mask.image)] if self.mask and self.mask.image else []

    @property
    def distorts(self) -> bool:
        return self.optics is not None and (self.optics.fisheye or any(self.optics.distortion))

    def offers(self) -> frozenset[Field]:
        fields: set[Field] = {"camera"} if self.optics else set()
        if self.mask or (self.optics and self.distorts and _leaves_rim(self.optics)):
            fields.add("visible")
        return frozenset(fields)

    def straightened(self, image: NDArray[np.uint8], origin: Path, labels: NDArray[np.uint8] | None = None) -> Sample:
        """A frame as a pinhole camera would have seen it, at its own size."""
        try:
            lens, visible = _setting(self, (image.shape[1], image.shape[0]), stamps(self.files))
        except InputError as error:
            raise InputError(f"{origin}: {error}") from None
        if lens is None:
            return Sample(image, labels=labels, visible=visible)
        labels = None if labels is None else lens.undistort(labels, nearest=True)
        return Sample(lens.undistort(image), lens.camera, labels, visible=visible)


def stamps(files: list[Path]) -> tuple[tuple[str, int, int], ...]:
    """What changes when any of `files` does."""
    try:
        return tuple((str(path), (status := path.stat()).st_size, status.st_mtime_ns) for path in files)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None


@lru_cache(maxsize=4)
def _leaves_rim(optics: Optics) -> bool:
    assert optics.width and optics.height, "loading a config gives a camera in pixels its size"
    return not optics.lens((optics.width, optics.height)).filled().all()


@lru_cache(maxsize=4)
def _setting(rig: Rig, size: Size, _stamps: object) -> tuple[Lens | None, NDArray[np.bool_] | None]:
    lens = rig.optics.lens(size) if rig.optics else None
    if "visible" not in rig.offers():
        return lens, None
    visible = (rig.mask or Mask()).visible(size)
    if lens and lens.distorts:
        visible = (lens.undistort(visible.astype(np.uint8), nearest=True) > 0) & lens.filled()
    return lens, visible


def is_near_in_shape(first: Size, second: Size) -> bool:
    return 1 / STRETCH < first[0] * second[1] / (first[1] * second[0]) < STRETCH


def fitted(sample: Sample, size: Size) -> Sample:
    """At `size`. A portrait photo among landscapes gives its middle, and is not squashed."""
    if not is_near_in_shape(sample.size, size):
        (width, height), aspect = sample.size, size[0] / size[1]
        window = max(min(width, round(height * aspect)), 1), max(min(height, round(width / aspect)), 1)
        sample = sample.cropped((width - window[0]) // 2, (height - window[1]) // 2, window)
    return sample.resized(size)
