"""Videos as people have them: every frame that decodes, at its own time and shape."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import partial
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Literal, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition
from av.video.stream import VideoStream
from numpy.typing import NDArray

from perception_datasets import Size
from perception_datasets.io.display import shown_pixels, shown_size
from perception_datasets.io.files import reading
from perception_datasets.io.photos import check_pixel_limit

VIDEO_SUFFIXES = (
    ".3gp", ".avi", ".flv", ".h264", ".hevc", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts",
    ".webm", ".wmv",
)  # fmt: skip
_CONTAINERS = "asf,avi,flv,h264,hevc,matroska,mov,mpeg,mpegts,mpegvideo"
"""FFmpeg goes by a file's content, and its playlist formats would open other files and addresses."""
StreamChoice = int | Literal["best"]
"""Among a file's video streams: a number from 0, or the one that FFmpeg rates best."""


class Frame(NamedTuple):
    time: float
    """Seconds since the start. It always rises."""
    size: Size
    follows_gap: bool
    """Whether something is lost between the frame before and this one."""
    pixels: Callable[[], NDArray[np.uint8]]
    """Gives RGB (H, W, 3). That costs more than decoding, so it is left until it is asked for."""


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


class Video:
    """One stream of a file that has at least one frame. Damage beyond that is passed over, and noted in `faults`."""

    def __init__(self, path: Path, stream: StreamChoice = 0) -> None:
        self.path, self.choice = path, stream
        self.faults: set[str] = set()
        with self._open() as (container, video):
            self.streams = len(_video_streams(container))
            self.rate = video.average_rate or video.guessed_rate or Fraction(25)
            self._is_timed = not container.format.flags & Flags.no_timestamps.value
            self._origin = float(video.start_time * video.time_base) if video.start_time and video.time_base else 0.0
            if video.duration and video.time_base and self._is_timed:
                self.seconds = float(video.duration * video.time_base)
            elif container.duration and self._is_timed:
                self.seconds = container.duration / av.time_base
            else:  # a bare stream, or a recording that was never closed
                self.seconds = float(sum(1 for _ in _packets(container, video)) / self.rate)
        with reading(path):
            if (first := next(self.frames(), None)) is None:
                raise ValueError("it holds no frame that decodes.")
        self.size = first.size

    def __len__(self) -> int:
        """The number of frames, as the header has it."""
        return max(round(self.seconds * self.rate), 1)

    def frames(self, start: float = 0, slack: float = 0) -> Iterator[Frame]:
        """From `start` seconds on; or from the keyframe before, if that is at most `slack` seconds earlier."""
        with self._open() as (container, video):
            stated_aspect, coded_aspect = video.sample_aspect_ratio, video.codec_context.sample_aspect_ratio
            packets, time = self._packets_from(container, video, start)
            shift, period = -self._origin, float(1 / self.rate)
            for frame, follows_gap in self._decoded(packets, video):
                earlier, time = time, start if math.isinf(time) else time + period
                if frame.time is not None and self._is_timed:
                    if frame.time + shift <= earlier:  # the recorder has restarted its clock
                        shift, follows_gap = time - frame.time, True
                    time = frame.time + shift
                # The container's word on the pixels' shape holds until the stream itself changes it.
                current = video.codec_context.sample_aspect_ratio
                coded_aspect = coded_aspect or current
                aspect = Fraction((stated_aspect if current == coded_aspect else None) or current or 1)
                check_pixel_limit(size := shown_size(frame, aspect))
                if time >= start - slack - 1e-4 or not start:
                    yield Frame(max(time, 0), size, follows_gap, partial(shown_pixels, frame, aspect))
        if not start and self.seconds - time > 0.2 + 1 / self.rate and self._is_cut_short():
            self.faults.add(f"is cut short, at {max(time, 0):.1f} s of {self.seconds:.1f} s")

    def _packets_from(
        self, container: InputContainer, video: VideoStream, start: float
    ) -> tuple[Iterator[av.Packet], float]:
        """From a keyframe before `start`, and a time just before that of its frame."""
        if self._is_timed and video.time_base:
            wanted, earlier = (start + self._origin) / video.time_base, 0.0
            while start:  # a transport stream has no index, so a seek lands between its keyframes
                container.seek(int(wanted - earlier / video.time_base), stream=video)
                packets = dropwhile(lambda packet: not packet.is_keyframe, _packets(container, video))
                keyframe = next(packets, None)
                if earlier > min(start, 60) or (keyframe and (keyframe.pts or 0) <= wanted + 1):
                    return chain([keyframe] if keyframe else [], packets), -math.inf
                earlier = 2 * earlier + 1
            return _packets(container, video), -math.inf
        packets, first = _packets(container, video), 0
        held: list[av.Packet] = []
        for number, packet in enumerate(islice(packets, round(start * self.rate))):
            if packet.is_keyframe:
                held, first = [], number
            held.append(packet)
        return chain(held, packets), float((first - 1) / self.rate)

    def _decoded(self, packets: Iterator[av.Packet], video: VideoStream) -> Iterator[tuple[av.VideoFrame, bool]]:
        """Each frame, and whether it follows a gap. Frames leave the decoder later than their packets enter it."""
        lost: list[float] = []
        was_patched = False
        slots: deque[int | None] = deque()
        for packet in chain(packets, [None]):
            try:
                frames = video.codec_context.decode(packet)
            except av.FFmpegError:
                frames = []
                lost.append(-math.inf if packet is None or packet.pts is None else packet.pts)
                self.faults.add("has damaged frames")
            else:
                if packet and video.container.format.name == "avi":  # its times are the packets', in their own order
                    slots.append(packet.dts)
            for frame in frames:
                frame.pts = slots.popleft() if slots else frame.pts
                frame.time_base = video.time_base or frame.time_base
                ahead = [] if frame.pts is None else [pts for pts in lost if pts > frame.pts]
                if frame.is_corrupt:  # the decoder has filled in a part from the frames around it
                    self.faults.add("has damaged frames")
                yield frame, len(ahead) < len(lost) or was_patched or frame.is_corrupt
                lost, was_patched = ahead, frame.is_corrupt

    def _is_cut_short(self) -> bool:
        """Only some containers state their length, and their sound may outlast the picture."""
        with self._open() as (container, _):
            if not container.duration or not {"matroska", "mov"} & set(container.format.name.split(",")):
                return False
            ends = ((p.pts + (p.duration or 0)) * p.time_base for p in _packets(container) if p.pts is not None)
            return container.duration / av.time_base - float(max(ends, default=0)) > max(0.2, float(2 / self.rate))

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        # Given a name and not a file, FFmpeg would take what precedes a colon for a protocol.
        with reading(self.path), self.path.open("rb") as file:
            if not file.peek(1):
                raise ValueError("it is not a whole video, but an empty file.")
            try:
                options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
                with av.open(file, "r", container_options=options, metadata_errors="replace") as container:
                    yield container, _chosen(container, self.choice)
            except av.FFmpegError as error:
                raise ValueError(f"it is not a whole video in a common format ({error.strerror}).") from None


def _video_streams(container: InputContainer) -> list[VideoStream]:
    """A cover picture is none."""
    return [x for x in container.streams.video if x.codec_context and not x.disposition & Disposition.attached_pic]


def _chosen(container: InputContainer, choice: StreamChoice) -> VideoStream:
    if not (streams := _video_streams(container)):
        raise ValueError("it holds no video that can be decoded.")
    if choice != "best" and not 0 <= choice < len(streams):
        raise ValueError(f"it has {len(streams)} video stream(s), counted from 0, so none is number {choice}.")
    stream = container.streams.best("video") if choice == "best" else streams[choice]
    assert isinstance(stream, VideoStream)
    check_pixel_limit((stream.width, stream.height))
    stream.codec_context.thread_count = 1  # threads hide which packet is damaged
    return stream


def _packets(container: InputContainer, *streams: VideoStream) -> Iterator[av.Packet]:
    """Up to the end, or to where the file's structure breaks off."""
    with suppress(av.FFmpegError):
        yield from (packet for packet in container.demux(*streams) if packet.size)
