"""Opening a video file, and what its packets tell without being decoded."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import islice, pairwise
from pathlib import Path
from statistics import median_low
from typing import Literal, NamedTuple

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition
from av.video.stream import VideoStream

from perception_datasets.io.files import reading
from perception_datasets.io.photos import check_pixel_limit

_FORMATS = "asf,avi,flv,h264,hevc,matroska,mov,mpeg,mpegts,mpegvideo"
"""FFmpeg goes by a file's content, and its playlist formats would open other files and addresses."""
FIRST_PACKETS = 120
StreamChoice = int | Literal["best"]
"""Among a file's video streams: a number from 0, or the one that FFmpeg rates best."""


class Extent(NamedTuple):
    rate: Fraction
    """The usual number of frames a second."""
    seconds: float
    """That the frames would last at this rate."""
    is_even: bool
    """Whether the clock runs evenly enough to find a place by. Pauses and restarts spoil that."""
    bit_rate: float


@contextmanager
def open_stream(path: Path, choice: StreamChoice) -> Iterator[tuple[InputContainer, VideoStream]]:
    # Given a name and not a file, FFmpeg would take what precedes a colon for a protocol.
    with reading(path), path.open("rb") as file:
        if not file.peek(1):
            raise ValueError("it is not a whole video, but an empty file.")
        try:
            options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
            with av.open(file, "r", container_options=options, metadata_errors="replace") as container:
                yield container, _chosen(container, choice)
        except av.FFmpegError as error:
            raise ValueError(f"it is not a whole video in a common format ({error.strerror}).") from None


def has_clock(container: InputContainer) -> bool:
    return Flags.no_timestamps not in Flags(container.format.flags)


def measure_extent(container: InputContainer, video: VideoStream, file_bytes: int) -> Extent:
    """The header is believed if the first packets bear it out. Otherwise all are counted, which reads the file."""
    rest = read_packets(container, video)
    first = [(packet.pts, packet.size) for packet in islice(rest, FIRST_PACKETS)]
    rate, stated = video.average_rate or video.guessed_rate or Fraction(25), 0.0
    if has_clock(container) and video.time_base:
        stated = float(video.duration * video.time_base) if video.duration else (container.duration or 0) / av.time_base
        times = sorted({pts for pts, _ in first if pts is not None})
        if len(times) > 1:
            usual = 1 / (median_low(later - earlier for earlier, later in pairwise(times)) * video.time_base)
            rate = rate if 0.9 < rate / usual < 1.1 else usual
    count = video.frames if "mov" in container.format.name else 0
    if not count:
        by_size = file_bytes * len(first) / max(sum(size for _, size in first), 1)
        is_likely = len(first) == FIRST_PACKETS and 0.6 < stated * rate / by_size < 1.5
        count = round(stated * rate) if is_likely else len(first) + sum(1 for _ in rest)
    is_even = 0.8 < stated * rate / max(count, 1) < 1.25
    seconds = stated if is_even else float(count / rate)
    return Extent(rate, seconds, is_even, 8 * file_bytes / max(stated, seconds, 0.1))


def is_cut_short(container: InputContainer, rate: Fraction) -> bool:
    """Only some containers state their length. All streams count, since the sound may outlast the picture."""
    if not container.duration or not {"matroska", "mov"} & set(container.format.name.split(",")):
        return False
    with suppress(av.FFmpegError):
        container.seek(max(container.duration - 2 * av.time_base, 0))
    ends = ((p.pts + (p.duration or 0)) * p.time_base for p in read_packets(container) if p.pts is not None)
    return container.duration / av.time_base - float(max(ends, default=0)) > max(0.2, float(2 / rate))


def video_streams(container: InputContainer) -> list[VideoStream]:
    """A cover picture is none."""
    return [x for x in container.streams.video if x.codec_context and not x.disposition & Disposition.attached_pic]


def _chosen(container: InputContainer, choice: StreamChoice) -> VideoStream:
    if not (streams := video_streams(container)):
        raise ValueError("it holds no video that can be decoded.")
    if choice != "best" and not 0 <= choice < len(streams):
        raise ValueError(f"it has {len(streams)} video stream(s), counted from 0, so none is number {choice}.")
    stream = container.streams.best("video") if choice == "best" else streams[choice]
    assert isinstance(stream, VideoStream)
    check_pixel_limit((stream.width, stream.height))
    stream.codec_context.thread_count = 1  # threads hide which packet is damaged
    return stream


def read_packets(container: InputContainer, *streams: VideoStream) -> Iterator[av.Packet]:
    """Up to the end, or to where the file's structure breaks off."""
    with suppress(av.FFmpegError):
        yield from (packet for packet in container.demux(*streams) if packet.size)
