"""The camera that a photo's EXIF describes, unless the photo may have been cropped or zoomed since."""

import io
import math

import numpy as np
from PIL import ExifTags, Image, ImageOps

from perception_datasets.camera.model import Camera, Size, same_shape, size_text

Tag = ExifTags.Base
FILM_DIAGONAL = math.hypot(36, 24)
"""Millimetres. A 35 mm equivalent gives the same angle along the diagonal."""
UNIT_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}
"""By FocalPlaneResolutionUnit."""
SENSOR_SHAPES = ((4, 3), (3, 2), (16, 9))
FIELDS_OF_VIEW = (2.0, 140.0)
"""Degrees along the longer side. Beyond these, the tags are wrong or the lens is no pinhole."""


class NoFocalLength(Exception):
    """Says why a photo's EXIF gives no camera."""


def exif_camera(photo: Image.Image, upright_size: Size) -> Camera:
    """A centred pinhole for the upright image. `photo` is as it was opened, before it is turned."""
    try:
        exif = photo.getexif()
        tags = dict(exif) | exif.get_ifd(ExifTags.IFD.Exif)
    except (OSError, ValueError, SyntaxError):
        raise NoFocalLength("their EXIF is damaged") from None
    recorded = round(_number(tags, Tag.ExifImageWidth)), round(_number(tags, Tag.ExifImageHeight))
    focal = _focal_length(tags, photo.size, recorded)
    if _number(tags, Tag.DigitalZoomRatio) > 1.01:  # some makers count it in the focal length, and others do not
        raise NoFocalLength("their EXIF shows a digital zoom")
    _check_uncropped(photo, recorded)
    narrowest, widest = FIELDS_OF_VIEW
    if not narrowest < Camera.from_focal(focal, _landscape(upright_size)).fov < widest:
        raise NoFocalLength("the focal length in their EXIF is implausible")
    return Camera.from_focal(focal, upright_size)


def _focal_length(tags: dict[int, object], size: Size, recorded: Size) -> float:
    """In pixels of an image of `size`."""
    if equivalent := _number(tags, Tag.FocalLengthIn35mmFilm):
        return equivalent * math.hypot(*size) / FILM_DIAGONAL
    unit = UNIT_MILLIMETRES.get(round(_number(tags, Tag.FocalPlaneResolutionUnit)) or 2)
    focal = _number(tags, Tag.FocalLength) * _number(tags, Tag.FocalPlaneXResolution)
    if not (focal and unit and all(recorded)):  # the resolution counts pixels of the recorded size
        raise NoFocalLength("no EXIF gives their focal length")
    return focal / unit * max(size) / max(recorded)


def _check_uncropped(photo: Image.Image, recorded: Size) -> None:
    size, original = _landscape(photo.size), _landscape(recorded)
    if b'HasCrop="True"' in photo.info.get("xmp", b""):  # Adobe's editors rewrite the recorded size, but say this
        raise NoFocalLength("an editor has cropped them, so their EXIF no longer holds")
    if not all(recorded):
        if not any(same_shape(size, shape) for shape in SENSOR_SHAPES):
            raise NoFocalLength("their EXIF records no size, and their shape suggests a crop")
    elif not same_shape(size, original):
        raise NoFocalLength(f"they were cropped from the {size_text(recorded)} that their EXIF describes")
    elif size != original and not _matches_thumbnail(photo):
        raise NoFocalLength(f"their EXIF describes {size_text(recorded)}, from which they may have been cropped")


def _matches_thumbnail(photo: Image.Image) -> bool:
    """Sizes cannot tell a resize from a crop of the same shape. The camera's thumbnail of the whole view can."""
    try:
        tags = photo.getexif().get_ifd(ExifTags.IFD.IFD1)
        content = photo.info["exif"].removeprefix(b"Exif\0\0")[tags[Tag.JpegIFOffset] :][: tags[Tag.JpegIFByteCount]]
        thumbnail = Image.open(io.BytesIO(content), formats=["JPEG"])
        if max(thumbnail.size) > 1024:
            return False
        small = 64, max(round(64 * photo.height / photo.width), 8)
        views = ImageOps.fit(thumbnail.convert("L"), small), photo.convert("L").resize(small)  # `fit` cuts black bars
    except (KeyError, OSError, ValueError, TypeError, SyntaxError, Image.DecompressionBombError):
        return False
    # Edges, since the brightness of any two views of one street is alike. The bars bleed into the rim.
    first, second = (np.ravel(np.gradient(np.asarray(view, float)[2:-2, 2:-2])) for view in views)
    return bool(first @ second > 0.95 * np.linalg.norm(first) * np.linalg.norm(second))


def _number(tags: dict[int, object], tag: int) -> float:
    """0, as in EXIF itself, for one that is unknown or malformed."""
    try:
        value = float(tags.get(tag, 0))  # type: ignore[arg-type]
    except (TypeError, ValueError, ZeroDivisionError):
        return 0
    return value if 0 < value < math.inf else 0


def _landscape(size: Size) -> Size:
    return max(size), min(size)
