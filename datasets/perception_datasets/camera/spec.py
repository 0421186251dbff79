"""How a config gives a camera. The size of the footage completes it to a `Camera`."""

import math
from dataclasses import dataclass, replace

from perception_datasets.camera.model import Camera, Size
from perception_datasets.errors import InputError


def horizontal_fov(diagonal_fov: float, size: Size) -> float:
    """Of a pinhole, in degrees."""
    if not 0 < diagonal_fov <= 160:
        raise InputError(
            f"diagonal_fov is {diagonal_fov:g}, but it lies between 0 and 160 degrees. Calibrate a wider lens."
        )
    return math.degrees(2 * math.atan(math.tan(math.radians(diagonal_fov) / 2) * size[0] / math.hypot(*size)))


@dataclass(frozen=True)
class CameraSpec:
    """Either `fov` or intrinsics in pixels, of the upright image."""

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
    """As in `Camera`, like `fisheye`."""
    fisheye: bool = False
    mount_height: float | None = None
    """Metres from the road to the camera."""
    tilt: float | None = None
    """Degrees by which it looks down. By default it is measured in the footage, where that can be done."""
    diagonal_fov: float | None = None
    """In place of `fov`, to which the footage's shape turns it."""

    def __post_init__(self) -> None:
        in_pixels = [name for name in ("fx", "fy", "cx", "cy", "distortion", "fisheye") if getattr(self, name)]
        angles = [name for name in ("fov", "diagonal_fov") if getattr(self, name) is not None]
        if not angles and self.fx is None:
            raise ValueError("give `fov` or `diagonal_fov` in degrees, `fx` in pixels, or a calibration `file`")
        if angles and (others := angles[1:] + in_pixels):
            raise ValueError(f"give either {angles[0]} or {', '.join(others)}, not both")
        if self.fov is not None and not 10 <= self.fov <= 160:
            raise ValueError(f"fov is {self.fov:g}, but a horizontal field of view lies between 10 and 160 degrees")
        if self.diagonal_fov is not None and not 25 <= self.diagonal_fov <= 160:
            raise ValueError(f"diagonal_fov is {self.diagonal_fov:g}, but it lies between 25 and 160 degrees")
        sides = [side for side in (self.width, self.height) if side is not None]
        if len(sides) == 1 or min(sides, default=1) < 1:
            raise ValueError("width and height go together, and are positive")

    @property
    def size(self) -> Size | None:
        return (self.width, self.height) if self.width and self.height else None

    @property
    def lacks_size(self) -> bool:
        """Intrinsics in pixels, and a diagonal, mean nothing without the size of their image."""
        return (self.fx is not None and self.size is None) or self.diagonal_fov is not None

    def sized(self, size: Size) -> "CameraSpec":
        if self.diagonal_fov is not None:
            return replace(self, fov=horizontal_fov(self.diagonal_fov, size), diagonal_fov=None)
        return replace(self, width=size[0], height=size[1]) if self.lacks_size else self

    def resolve(self, size: Size, origin: str = "the config") -> Camera:
        """For images of `size`, which must have the shape of `width` x `height` if those are given."""
        if self.diagonal_fov is not None:
            return self.sized(size).resolve(size, origin)
        centred = Camera.from_fov(self.fov or 90, self.size or size)
        given = {name: value for name, value in vars(self).items() if name != "fov" and value is not None}
        if self.fx is not None:
            given.setdefault("fy", self.fx)
        return replace(centred, **given).checked(origin).at_resolution(size)
