"""The images and cameras that a Python caller may give, in their many forms."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from enum import Enum
from functools import lru_cache, partial
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from perception.config.run import Config
from perception.inference.cameras import CameraOptions, FoundCamera, find_camera
from perception.inference.pipeline import Failure, Item, attempt
from perception_datasets import Camera, InputError, size_of
from perception_datasets.io.photos import open_photo, read_photo


class Unknown(Enum):
    CAMERA = "take it from the EXIF or the run"


AnyImage = NDArray[np.uint8] | Image.Image | os.PathLike[str] | str
AnyCamera = Camera | os.PathLike[str] | str | Unknown | None
Opener = Callable[[], tuple[NDArray[np.uint8], FoundCamera]]
"""Gives an image's pixels and its camera, in any thread."""


def is_one_image(image: object) -> bool:
    return isinstance(image, str | bytes) or hasattr(image, "shape") or not isinstance(image, Iterable)


def given_images(images: Any, camera: Any, options: CameraOptions, config: Config) -> Iterator[Item[Opener]]:
    """Each of `images` with `camera`, or with the next one if that is an iterable. `options` hold the rest."""
    with_file = lru_cache(maxsize=16)(lambda path: replace(options, camera=path))  # it is read once

    def take(image: AnyImage, own: AnyCamera) -> Item[Opener]:
        if isinstance(own, str | os.PathLike):
            return _take(image, with_file(Path(own).expanduser()), config)
        if isinstance(own, Camera):
            return _take(image, replace(options, camera=own), config)
        if own is not None and own is not Unknown.CAMERA:
            raise InputError(f"Expected a Camera, a calibration file or None, not a {type(own).__name__}.")
        return _take(image, options if own or options.has_focal_length else None, config)

    is_shared = isinstance(camera, str) or not isinstance(camera, Iterable)
    cameras = repeat(camera) if is_shared else iter(camera)
    for count, image in enumerate(images):
        if (own := next(cameras, ...)) is ...:
            raise InputError(f"There are more images than the {count} cameras.")
        item = attempt(partial(take, image), own)
        yield Item(item) if isinstance(item, Failure) else item
    if not is_shared and next(cameras, ...) is not ...:
        raise InputError("There are more cameras than images.")


def _take(image: AnyImage, options: CameraOptions | None, config: Config) -> Item[Opener]:
    """Only a path is read later. An iterator may fill the same buffer with its next frame, or close its file."""

    def with_camera(pixels: NDArray[np.uint8], photo: Path | Image.Image | None) -> tuple[NDArray, FoundCamera]:
        return pixels, find_camera(options, size_of(pixels), photo, config) if options else FoundCamera(None, None)

    if isinstance(image, str | os.PathLike):
        path, area = Path(image).expanduser(), 0
        with suppress(InputError), open_photo(path) as header:  # reading it reports the fault
            area = header.width * header.height
        return Item(lambda: with_camera(read_photo(path), path), area)
    pixels = _rgb(image)
    opened = with_camera(pixels, image if isinstance(image, Image.Image) else None)
    return Item(lambda: opened, pixels[..., 0].size)


def _rgb(image: NDArray[np.uint8] | Image.Image) -> NDArray[np.uint8]:
    """A copy."""
    if isinstance(image, Image.Image):
        if image.mode[0] in "IF":
            raise InputError(f"Expected 8 bits a channel, but the image's mode is {image.mode}. Give its path instead.")
        try:
            return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))
        except OSError as error:
            raise InputError(f"Cannot read {getattr(image, 'filename', '') or 'the image'}: {error}") from None
    if not hasattr(image, "shape"):
        raise InputError(f"Expected a path, a PIL image or an RGB array, not a {type(image).__name__}.")
    if image.dtype != np.uint8 or image.shape[2:] != (3,) or 0 in image.shape:
        raise InputError(f"Expected an RGB array (H, W, 3) of uint8, not {tuple(image.shape)} of {image.dtype}.")
    return image.copy()
