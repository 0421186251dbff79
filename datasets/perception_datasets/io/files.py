"""Listing and decoding files. Every failure is an `InputError` that names the file."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from perception_datasets import InputError, Size

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")
HEADROOM = 1.5
"""How many times the wanted size a JPEG keeps as it is decoded, so that Lanczos does the last of the filtering."""


def list_images(folder: Path) -> Iterator[tuple[str, str]]:
    """The stem and suffix of each image in `folder`, by name; none if there is no such folder."""
    # Strings, not Paths, which are several times slower and larger for a few hundred thousand frames.
    for name in sorted(os.listdir(folder)) if folder.is_dir() else ():  # noqa: PTH208
        stem, dot, suffix = name.rpartition(".")
        if dot + suffix.lower() in IMAGE_SUFFIXES and not name.startswith("."):
            yield stem, sys.intern(dot + suffix)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Blames `path` for whatever goes wrong while it is opened and parsed."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"Expected a file at {path}, but there is none.") from None
    except MemoryError:
        raise InputError(f"Cannot read {path}: it is too large for the memory that is free.") from None
    except RecursionError:
        raise InputError(f"Cannot read {path}: it is nested too deeply.") from None
    except KeyError as error:
        raise InputError(f"Cannot read {path}: it has no entry {error}.") from None
    except (OSError, ValueError, IndexError, TypeError, SyntaxError) as error:
        raise InputError(f"Cannot read {path}: {error}".rstrip()) from None


def read_text(path: Path) -> str:
    with reading(path):
        data = path.read_bytes()
        # Windows editors and PowerShell start a file with a byte-order mark, which tells its encoding.
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(read_text(path))


def read_size(path: Path) -> Size:
    """From the header alone."""
    with reading(path), Image.open(path) as image:
        return image.size


def read_rgb(path: Path) -> NDArray[np.uint8]:
    with reading(path), Image.open(path) as image:
        # OpenCV decodes a PNG to the same pixels in two thirds of the time, but complains aloud of many profiles.
        if image.format == "PNG" and image.mode == "RGB" and "icc_profile" not in image.info:
            pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
            if pixels is not None:  # or else Pillow says what is wrong
                return np.asarray(pixels, np.uint8)
        return np.asarray(_in_rgb(image))


def read_rgb_at(path: Path, size: Size) -> NDArray[np.uint8]:
    """Stretched to `size`. A JPEG that is several times larger is decoded at a half, a quarter or an eighth.

    That moves pixels by under a grey level on average, against `resize_image` of the whole picture.
    """
    with reading(path), Image.open(path) as image:
        reduced = image.draft(None, (round(HEADROOM * size[0]), round(HEADROOM * size[1])))
        # A reduced picture is rounded up to whole pixels, and the box says how much of it is the original.
        return np.asarray(_in_rgb(image).resize(size, Image.Resampling.LANCZOS, reduced[1] if reduced else None))


def _in_rgb(image: Image.Image) -> Image.Image:
    return image if image.mode == "RGB" else image.convert("RGB")  # which would copy


def read_ids(path: Path) -> NDArray[np.integer]:
    """One integer per pixel, (H, W): the grey value, of 8 or 16 bits, or the palette index."""
    with reading(path), Image.open(path) as image:
        if image.mode not in ("L", "P", "I;16"):
            raise ValueError(f"expected one channel of integers, but its mode is {image.mode}.")
        return np.asarray(image)


def read_uint16(path: Path, channels: int = 1) -> NDArray[np.uint16]:
    """A 16-bit PNG, (H, W) or (H, W, 3) in RGB order. Pillow would cut 16-bit colour to 8 bits."""
    with reading(path):
        data = np.fromfile(path, np.uint8)
        values = cv2.imdecode(data, cv2.IMREAD_UNCHANGED) if data.size else None
        if values is None:
            raise ValueError("it is not a whole PNG.")
        found = np.atleast_3d(values).shape[2]
        if values.dtype != np.uint16 or found != channels:
            raise ValueError(f"expected {channels} channel(s) of uint16, but it has {found} of {values.dtype}.")
        return np.asarray(values if channels == 1 else values[..., ::-1], np.uint16)


def from_centimetres(values: NDArray[np.uint16]) -> NDArray[np.float32]:
    """Metres. A renderer's far plane, the largest 16-bit value, is the sky."""
    return np.where(values == 65535, np.inf, values / 100).astype(np.float32)
