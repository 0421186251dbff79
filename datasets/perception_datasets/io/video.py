"""Videos as people have them, decoded to upright RGB with square pixels."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

from perception_datasets.io.files import reading
from perception_datasets.io.photos import check_pixel_limit

VIDEO_SUFFIXES = (
    ".3gp", ".avi", ".flv", ".h264", ".hevc", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts",
    ".webm", ".wmv",
)  # fmt: skip
_CONTAINERS = "asf,avi,flv,h264,hevc,matroska,mov,mpeg,mpegts,mpegvideo"
"""FFmpeg goes by a file's content, and its playlist formats would open other files and addresses."""


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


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
                check_pixel_limit((stream.width, stream.height))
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
            check_pixel_limit(size)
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
