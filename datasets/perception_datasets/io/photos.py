"""Photos as people have them, decoded to upright RGB."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps

from perception_datasets import Size
from perception_datasets.io.files import reading

MAX_PIXELS = 80_000_000
"""Of one photo or video frame."""
PHOTO_SUFFIXES = (
    ".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp",
)  # fmt: skip
HEIF_SUFFIXES = (".heic", ".heif")
"""Pillow cannot decode these. They are listed all the same, so that none is passed over in silence."""


def check_pixel_limit(size: Size) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise ValueError(f"it is {size[0]}x{size[1]}, and the limit is {MAX_PIXELS // 10**6} megapixels.")


@contextmanager
def open_photo(path: Path) -> Iterator[ImageFile.ImageFile]:
    """The header, once it is known to be within the limit. What then fails in decoding is blamed on `path`."""
    formats = sorted({kind for suffix, kind in Image.registered_extensions().items() if suffix in PHOTO_SUFFIXES})
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # Pillow's limits lie above ours
    with reading(path):
        if path.suffix.lower() in HEIF_SUFFIXES:
            raise ValueError("HEIF photos are not supported. Convert it to JPEG or PNG.")
        try:
            image = Image.open(path, formats=formats)
        except Image.DecompressionBombError:
            raise ValueError(f"it is far beyond the limit of {MAX_PIXELS // 10**6} megapixels.") from None
        with image:
            check_pixel_limit(image.size)
            yield image


def photo_size(path: Path) -> Size:
    """Of what `read_photo` gives, from the header."""
    with open_photo(path) as image:
        # Pillow turns a TIFF by itself.
        is_sideways = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (image.height, image.width) if is_sideways else image.size


def read_photo(path: Path) -> NDArray[np.uint8]:
    """RGB (H, W, 3), turned as its EXIF says. An alpha channel is dropped."""
    with open_photo(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode[0] in "IF":  # Pillow would clip these to 8 bits
            values, white = np.asarray(image), 1 if image.mode == "F" else 65535
            if not 0 <= values.min() <= values.max() <= white:
                raise ValueError(f"expected values from 0 to {white}, but they reach {values.min()} to {values.max()}.")
            return np.repeat(np.rint(values * (255 / white)).astype(np.uint8)[..., None], 3, axis=2)
        return np.asarray((image.convert("RGBA") if image.mode == "P" else image).convert("RGB"))
