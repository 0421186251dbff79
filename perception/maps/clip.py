"""The one video, or folder of frames, that a map is made from."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from perception_datasets import InputError, evenly_spaced, same_shape, size_of, size_text
from perception_datasets.custom.clips import clip_files
from perception_datasets.io.identity import cache_name, fingerprint
from perception_datasets.io.photos import photo_size, read_photo
from perception_datasets.io.video import Video, is_video


class Clip:
    def __init__(self, source: Path, stream: int = 0, fps: float | None = None) -> None:
        (self.path, self.files), *others = clip_files(source, masks=()).items()
        if others:
            raise InputError(f"{source} holds several clips, such as {self.path} and {others[0][0]}. Give one of them.")
        self.video = Video(self.path, stream) if self.path.is_file() and is_video(self.path) else None
        if not self.video and len(self.files) < 2:
            raise InputError(f"A map needs a video or a folder of frames, and {source} is a single picture.")
        self.fps = fps
        self.size = self.video.size if self.video else photo_size(self.files[0])
        self.stem = self.path.stem if self.video else self.path.resolve().name
        self.stem += f"_stream{stream}" if self.video and stream else ""
        self.faults = self.video.faults if self.video else set()
        self.times: list[float] = []
        """Of the frames so far: seconds, or for a folder without `fps` their numbers."""

    def __len__(self) -> int:
        return len(self.video or self.files)

    def fingerprint(self) -> str:
        sampled = [self.files[index] for index in evenly_spaced(len(self.files), 32)]
        return cache_name(len(self.files), *map(fingerprint, sampled))

    def frames(self) -> Iterator[NDArray[np.uint8]]:
        """One that cannot be used is black, so that it is lost and the others keep their numbers."""
        black = np.zeros((self.size[1], self.size[0], 3), np.uint8)
        for number, (time, pixels) in enumerate(self._decoded()):
            self.times.append(number / self.fps if self.fps else time)
            if pixels is not None and not same_shape(size_of(pixels), self.size):
                self.faults.add(f"has frames of {size_text(size_of(pixels))}, another shape than its first")
                pixels = None
            yield black if pixels is None else pixels

    def _decoded(self) -> Iterator[tuple[float, NDArray[np.uint8] | None]]:
        if self.video:
            yield from ((frame.time, frame.pixels()) for frame in self.video.frames())
            return
        for number, path in enumerate(self.files):
            try:
                yield number, read_photo(path)
            except InputError as error:
                self.faults.add(f"has a frame that is left out. {str(error).rstrip('.')}")
                yield number, None
