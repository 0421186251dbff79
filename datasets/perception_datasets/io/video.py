"""Videos as people have them: every frame that decodes, at its own time and shape."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

from perception_datasets import Size
from perception_datasets.io.containers import (
    StreamChoice,
    has_clock,
    is_cut_short,
    measure_extent,
    open_stream,
    read_packets,
    video_streams,
)
from perception_datasets.io.display import shown_pixels, shown_size
from perception_datasets.io.files import reading
from perception_datasets.io.photos import check_pixel_limit

VIDEO_SUFFIXES = (
    ".3gp", ".avi", ".flv", ".h264", ".hevc", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts",
    ".webm", ".wmv",
)  # fmt: skip


class Frame(NamedTuple):
    time: float
    """Seconds since the start. It always rises."""
    place: float
    """The same without long pauses, from 0 to the video's `seconds`."""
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
        with open_stream(path, stream) as (container, video):
            self.streams = len(video_streams(container))
            extent = measure_extent(container, video, path.stat().st_size)
            self.rate, self.seconds, self._is_even, self.bit_rate = extent
            self._origin = float(video.start_time * video.time_base) if video.start_time and video.time_base else 0.0
            if is_cut_short(container, self.rate):
                self.faults.add("is cut short")
        with reading(path):
            if (first := next(self.frames(), None)) is None:
                raise ValueError("it holds no frame that decodes.")
        self.size = first.size

    def __len__(self) -> int:
        """The number of frames, or an estimate."""
        return max(round(self.seconds * self.rate), 1)

    def frames(self, start: float = 0, slack: float = 0) -> Iterator[Frame]:
        """From the place `start` on; or from the keyframe before, if that is at most `slack` seconds earlier."""
        with open_stream(self.path, self.choice) as (container, video):
            stated_aspect, coded_aspect = video.sample_aspect_ratio, video.codec_context.sample_aspect_ratio
            packets, skipped = self._packets_from(container, video, start)
            time, shift, period = -math.inf, -self._origin, float(1 / self.rate)
            first_time = start if self._is_even else skipped * period
            for number, (frame, follows_gap) in enumerate(self._decoded(packets, video), skipped):
                earlier, time = time, first_time if math.isinf(time) else time + period
                if frame.time is not None and has_clock(container):
                    if frame.time + shift <= earlier:  # the recorder has restarted its clock
                        shift, follows_gap = time - frame.time, True
                    time = frame.time + shift
                place = time if self._is_even else number * period
                # The container's word on the pixels' shape holds until the stream itself changes it.
                current = video.codec_context.sample_aspect_ratio
                coded_aspect = coded_aspect or current
                aspect = Fraction((stated_aspect if current == coded_aspect else None) or current or 1)
                check_pixel_limit(size := shown_size(frame, aspect))
                if place >= start - slack - 1e-4 or not start:
                    yield Frame(max(time, 0), max(place, 0), size, follows_gap, partial(shown_pixels, frame, aspect))

    def _packets_from(
        self, container: InputContainer, video: VideoStream, start: float
    ) -> tuple[Iterator[av.Packet], int]:
        """From a keyframe before `start`, and how many lie before that, if the clock cannot tell."""
        if self._is_even and video.time_base:
            wanted, earlier = (start + self._origin) / video.time_base, 0.0
            while start:  # a transport stream has no index, so a seek lands between its keyframes
                container.seek(int(wanted - earlier / video.time_base), stream=video)
                rest = dropwhile(lambda packet: not packet.is_keyframe, read_packets(container, video))
                keyframe = next(rest, None)
                if earlier > min(start, 60) or (keyframe and (keyframe.pts or 0) <= wanted + 1):
                    return chain([keyframe] if keyframe else [], rest), 0
                earlier = 2 * earlier + 1
            return read_packets(container, video), 0
        packets, first = read_packets(container, video), 0
        held: list[av.Packet] = []
        for number, packet in enumerate(islice(packets, round(start * self.rate))):
            if packet.is_keyframe:
                held, first = [], number
            held.append(packet)
        return chain(held, packets), first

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
