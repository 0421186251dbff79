"""Where an image's camera comes from. A focal length is never assumed, since metres are proportional to it."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from PIL import Image

from perception.config.run import Config
from perception_datasets import Camera, InputError, Size, size_text
from perception_datasets.camera.calibration import read_calibration
from perception_datasets.camera.exif import NoFocalLength, exif_camera
from perception_datasets.camera.model import mount_faults
from perception_datasets.camera.spec import horizontal_fov
from perception_datasets.io.photos import open_photo

Source = Literal["fov", "camera", "exif", "run"]
ORIGINS: dict[Source, str] = {
    "fov": "the field of view that was given",
    "camera": "the calibration that was given",
    "exif": "each photo's EXIF, such as",
    "run": "the run, which was trained on footage of that size",
}


@dataclass(frozen=True)
class CameraOptions:
    """What a user says of the camera. The height and tilt win over those of any camera that they are joined to."""

    fov: float | None = None
    camera: Camera | Path | None = None
    mount_height: float | None = None
    tilt: float | None = None
    diagonal_fov: float | None = None

    def __post_init__(self) -> None:
        given = [name for name in ("fov", "diagonal_fov", "camera") if getattr(self, name) is not None]
        if len(given) > 1:
            raise InputError(f"Give either {given[0]} or {given[1]}, not both.")
        if given and self.camera is None:
            self.given((1, 1))  # an impossible angle is refused now, not once for each image
        faults = mount_faults(self.mount_height, self.tilt)
        faults += mount_faults(self.calibration.mount_height, self.calibration.tilt) if self.calibration else []
        if faults:
            raise InputError(f"Impossible camera: {'; '.join(faults)}.")

    @property
    def has_focal_length(self) -> bool:
        return (self.fov, self.diagonal_fov, self.camera) != (None, None, None)

    @cached_property
    def calibration(self) -> Camera | None:
        return read_calibration(self.camera) if isinstance(self.camera, Path) else self.camera

    @property
    def mount(self) -> dict[str, float]:
        """The height and the tilt, where given."""
        given = {"mount_height": self.mount_height, "tilt": self.tilt}
        return {name: value for name, value in given.items() if value is not None}

    def given(self, size: Size) -> Camera | None:
        """For an image of `size`, from `fov` or `camera`. Only a pinhole `Camera` may be stretched to another shape."""
        if self.fov is not None:
            return Camera.from_fov(self.fov, size)
        if self.diagonal_fov is not None:
            return Camera.from_fov(horizontal_fov(self.diagonal_fov, size), size)
        if isinstance(self.camera, Camera) and not self.camera.distorts:
            return self.camera.resized(size)
        return self.calibration and self.calibration.at_resolution(size)

    def turned(self, first: Size, size: Size) -> "CameraOptions":
        """For a frame of a video that began at the size `first`. Its longer side spans the angle that it did there."""
        if self.camera is not None or size == first or not (camera := self.given(first)):
            return self
        return replace(self, fov=Camera.from_focal(camera.fx * max(size) / max(first), size).fov, diagonal_fov=None)

    def mounted(self, camera: Camera) -> Camera:
        return replace(camera, **self.mount)  # type: ignore[arg-type]


class FoundCamera(NamedTuple):
    camera: Camera | None
    source: Source | None
    lack: str = ""
    """Why there is none."""

    def describe(self, size: Size) -> str:
        if self.camera is None or self.source is None:
            return f"No focal length is known for {size_text(size)} images, so there are no metres: {self.lack}."
        facts = [f"fov {self.camera.fov:.1f} degrees", f"focal length {self.camera.fx:.1f} px"]
        facts += [] if self.camera.mount_height is None else [f"{self.camera.mount_height:g} m high"]
        facts += [] if self.camera.tilt is None else [f"tilt {self.camera.tilt:g} degrees"]
        return f"The camera of {size_text(size)} images comes from {ORIGINS[self.source]}: {', '.join(facts)}."


def find_camera(options: CameraOptions, size: Size, photo: Path | Image.Image | None, config: Config) -> FoundCamera:
    """For an upright image of `size`: the camera that is given, or else its `photo`'s EXIF's, or else the run's own."""
    if camera := options.given(size):
        return FoundCamera(options.mounted(camera), "fov" if options.camera is None else "camera")
    try:
        return FoundCamera(options.mounted(_photo_camera(photo, size)), "exif")
    except NoFocalLength as reason:
        lack = str(reason)
    own = {options.mounted(camera) for camera in _own_cameras(config, size)}
    if len(own) > 1:
        return FoundCamera(None, None, f"{lack}, and the run has {len(own)} different cameras of that size")
    return FoundCamera(own.pop(), "run") if own else FoundCamera(None, None, lack)


def _photo_camera(photo: Path | Image.Image | None, size: Size) -> Camera:
    if photo is None:
        raise NoFocalLength("they come without EXIF")
    if isinstance(photo, Image.Image):
        return exif_camera(photo, size)
    with open_photo(photo) as opened:
        return exif_camera(opened, size)


def _own_cameras(config: Config, size: Size) -> list[Camera]:
    """Those of the targets whose files had exactly this size. A shape alone is shared by most cameras."""
    targets = config.targets.values()
    return [x.camera.resolve(size) for x in targets if x.camera and size in (x.camera.size, x.frame_size)]
