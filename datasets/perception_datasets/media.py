"""Photos and videos as people have them, decoded to upright RGB with square pixels."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, ImageOps

from perception_datasets.camera import Size
from perception_datasets.files import reading

MAX_PIXELS = 80_000_000
"""Of one photo or video frame."""
PHOTO_SUFFIXES = (
    ".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp",
)  # fmt: skip
_HEIF_SUFFIXES = (".heic", ".heif")
"""Pillow cannot decode these. They are listed all the same, so that none is passed over in silence."""
VIDEO_SUFFIXES = (
    ".3gp", ".avi", ".flv", ".h264", ".hevc", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts",
    ".webm", ".wmv",
)  # fmt: skip
_CONTAINERS = "asf,avi,flv,h264,hevc,matroska,mov,mpeg,mpegts,mpegvideo"
"""FFmpeg goes by a file's content, and its playlist formats would open other files and addresses."""
_LITTER = ("__macosx", "@eadir", "$recycle.bin", "system volume information")
"""Folders in which systems keep thumbnails and deleted files."""


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def list_media(folder: Path) -> list[Path]:
    """The photos and videos anywhere below `folder`, with frame2 before frame10. Hidden ones are left out."""
    return list(_walk(folder, ()))


def _walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back to a folder on the way here
        return
    with reading(folder), os.scandir(folder) as found:
        entries = sorted(found, key=lambda entry: _natural(entry.name))
    for entry in entries:
        path = folder / entry.name
        if entry.name.startswith(".") or entry.name.lower() in _LITTER:
            continue
        if entry.is_dir():
            yield from _walk(path, (*above, real))
        elif path.suffix.lower() in PHOTO_SUFFIXES + _HEIF_SUFFIXES or is_video(path):
            yield path


def _natural(name: str) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name


def _check_size(size: Size) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise ValueError(f"it is {size[0]}x{size[1]}, and the limit is {MAX_PIXELS // 10**6} megapixels.")


@contextmanager
def open_photo(path: Path) -> Iterator[ImageFile.ImageFile]:
    """The header, once it is known to be within the limit. What then fails in decoding is blamed on `path`."""
    formats = sorted({kind for suffix, kind in Image.registered_extensions().items() if suffix in PHOTO_SUFFIXES})
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # Pillow's limits lie above ours
    with reading(path):
        if path.suffix.lower() in _HEIF_SUFFIXES:
            raise ValueError("HEIF photos are not supported. Convert it to JPEG or PNG.")
        try:
            image = Image.open(path, formats=formats)
        except Image.DecompressionBombError:
            raise ValueError(f"it is far beyond the limit of {MAX_PIXELS // 10**6} megapixels.") from None
        with image:
            _check_size(image.size)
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


@contextmanager
def _open_video(path: Path) -> Iterator[tuple[InputContainer, VideoStream]]:
    # Given a name and not a file, FFmpeg would take what precedes a colon for a protocol.
    with reading(path), path.open("rb") as file:
        if not file.peek(1):
            raise ValueError("it is not a whole video, but an empty file.")
        try:
            options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
            with av.open(file, "r", container_options=options, metadata_errors="replace") as container:
                stream = container.streams.best("video")
                if not isinstance(stream, VideoStream) or stream.codec_context is None:
                    raise ValueError("it holds no video that can be decoded.")
                _check_size((stream.width, stream.height))
                yield container, stream
        except av.FFmpegError as error:
            raise ValueError(f"it is not a whole video in a common format ({error.strerror}).") from None


def video_rate(path: Path) -> Fraction:
    """Frames per second; their average, where it varies."""
    with _open_video(path) as (_, stream):
        if not (rate := stream.average_rate or stream.guessed_rate):
            raise ValueError("it states no frame rate.")
        return rate


def video_frames(path: Path) -> Iterator[NDArray[np.uint8]]:
    """RGB (H, W, 3) as a player shows them, one at a time and all of one size. There is at least one."""
    with _open_video(path) as (container, stream):
        size = None
        for frame in container.decode(stream):
            size = size or (round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height)
            _check_size(size)
            pixels = frame.reformat(*size, "rgb24", interpolation="BICUBIC").to_ndarray()
            yield np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)), np.uint8)
        if size is None:
            raise ValueError("it holds no frames.")
    _check_length(path)


def _check_length(path: Path) -> None:
    """A file that is cut between two frames decodes without a fault. Only the length that it states tells."""
    with _open_video(path) as (container, stream):
        if not container.duration or not {"matroska", "mov"} & set(container.format.name.split(",")):
            return  # the others' lengths are estimates
        packets = container.demux()  # of every stream, since the sound may outlast the picture
        ends = ((p.pts + (p.duration or 0)) * p.time_base for p in packets if p.pts is not None)
        end = float(max(ends, default=0))
        stated = container.duration / av.time_base
        if stated - end > max(0.2, 2 / (stream.average_rate or 1)):
            raise ValueError(f"it is cut short, at {end:.1f} s of {stated:.1f} s.")
