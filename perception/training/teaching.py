"""A teacher's labels and depth for the targets' frames, computed once into the cache and read as streams."""

import math
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perception import runs
from perception.config.run import Config
from perception.data.streams import Stream
from perception.inference.predictor import Predictor
from perception.ranks import Ranks
from perception_datasets import (
    Camera,
    Field,
    InputError,
    Reader,
    Sample,
    Size,
    class_set,
    evenly_spaced,
)
from perception_datasets.io.identity import fingerprint, stamps
from perception_datasets.progress import progress
from perception_datasets.storage.cache import CacheEntry
from perception_datasets.storage.frame_store import FrameStore, StoredFrame, create_store

BLOCK = 16
"""Frames in one file. Ranks share the blocks, and an interrupted job keeps those that it finished."""
VIDEO_SHARE = 0.2
"""Of a target's frames, if it has other stills as well. A video's frames are much alike."""


class Frame(NamedTuple):
    """One that the teacher labels."""

    reader: Reader
    number: int
    camera: Camera | None
    """At the target's size."""

    def sample(self, size: Size) -> Sample:
        sample = self.reader.sample(self.number, self.reader.offers & {"visible"}, size)
        return replace(sample, camera=self.camera and self.camera.resized(size))

    def identity(self) -> tuple:
        return stamps(self.reader.files(self.number)[:1]), self.reader.keys[self.number], self.camera


class Taught(Reader):
    """A target's frames with the teacher's labels and depth. Its own are never read."""

    def __init__(self, frames: list[Frame], answers: list[StoredFrame]) -> None:
        self.frames, self.answers = frames, answers
        self.keys = [frame.reader.keys[frame.number] for frame in frames]
        names, offers = answers[0].store.names, set[Field]()
        offers.update(["labels"] if "labels" in names else [], ["camera", "depth"] if "depth" in names else [])
        self.offers = frozenset(offers)

    def image(self, index: int) -> NDArray[np.uint8]:
        return self.answers[index].read("image")

    def files(self, index: int, fields: Collection[Field] = ()) -> list[Path]:
        return [self.answers[index].store.path]

    def sample(self, index: int, fields: Collection[Field], size: Size) -> Sample:
        answer = self.answers[index]
        labels = answer.read("labels") if "labels" in fields else None
        depth = answer.read("depth").astype(np.float32) if "depth" in fields else None
        return Sample(self.image(index), self.frames[index].camera, labels, depth).resized(size)


def load_teacher(config: Config, device: str = "cpu") -> Predictor:
    """In the student's classes."""
    assert config.teacher
    encoder = None if config.teaching.encoder_weights == "hub" else config.teaching.encoder_weights
    try:
        teacher = Predictor.load(config.teacher, device, encoder=encoder)
        if teacher.network.head_names and config.model.head != "none":
            teacher.use_classes(class_set(config.classes))
    except InputError as error:
        raise InputError(f"The teacher {config.teacher} cannot be used. {error}") from None
    return teacher


def teacher_fingerprint(config: Config) -> str:
    assert config.teacher
    if not (path := runs.find_run(config.teacher) / runs.MODEL).is_file():
        raise InputError(f"The teacher {config.teacher} has no {runs.MODEL}. If it has moved, name it with --teacher.")
    return fingerprint(path)


@contextmanager
def taught(config: Config, streams: list[Stream], ranks: Ranks) -> Iterator[list[Stream]]:
    """For a student, one more stream for each target. Its answers are safe in the cache until the block ends."""
    if not config.is_student:
        yield []
        return
    with ranks.sync_errors():
        primaries = [stream for stream in streams if stream.is_primary and not stream.is_source]
        if not primaries:
            raise InputError("The teacher has no frame to label: the student needs a target whose files are at hand.")
        teacher = load_teacher(config, str(ranks.device))
        identity = teacher_fingerprint(config), teacher.config, teacher.network.groups, teacher.precision
        entry = CacheEntry(Path(config.cache_dir), "taught", identity)
        frames = {stream: _frames(stream, streams, config.teaching.frames) for stream in primaries}
        blocks = {stream: dict(_blocks(stream, frames[stream], entry)) for stream in primaries}
    jobs = {path: (block, stream.settings.size) for stream in primaries for path, block in blocks[stream].items()}
    missing = ranks.on_main(lambda: [path for path in jobs if not path.exists()])[ranks.index :: ranks.count]
    with ranks.sync_errors():
        _label_all(teacher, {path: jobs[path] for path in missing}, is_shown=ranks.is_main)
    del teacher
    pupils = []
    for stream in primaries:
        stores = {path: FrameStore(path, "Delete it to label its frames again.") for path in blocks[stream]}
        answers = [
            StoredFrame(stores[path], row) for path, block in blocks[stream].items() for row in range(len(block))
        ]
        settings = replace(stream.settings, batch=stream.batch)
        pupils.append(Stream(stream.domain, settings, False, False, Taught(frames[stream], answers), is_taught=True))
        if "depth" not in pupils[-1].offers and config.weighs("teacher_depth") and not frames[stream][0].camera:
            ranks.print(f"{stream.domain} has no camera, so it teaches labels alone.", sys.stderr)
    yield pupils


def _frames(primary: Stream, streams: list[Stream], count: int) -> list[Frame]:
    """Evenly spaced over a target's stills, and over its video if that shows something else."""
    settings = primary.settings
    video = next((x.reader for x in streams if x.domain == primary.domain and x.is_video), None)
    chosen = [(primary.reader, count)]
    if video and not primary.is_video and settings.stills != settings.video:
        spared = math.ceil(VIDEO_SHARE * count)
        chosen = [(primary.reader, count - spared), (video, max(spared, count - len(primary.reader)))]
    return [
        Frame(reader, number, _camera(reader, number, video, settings.size))
        for reader, wanted in chosen
        for number in evenly_spaced(len(reader), wanted)
    ]


def _camera(reader: Reader, number: int, video: Reader | None, size: Size) -> Camera | None:
    """Stills that come without one are taken to share their target's video's."""
    if "camera" in reader.offers:
        return reader.camera(number).resized(size)
    return video.camera(0).resized(size) if video else None


def _blocks(stream: Stream, frames: list[Frame], entry: CacheEntry) -> Iterator[tuple[Path, list[Frame]]]:
    settings = stream.settings
    decoding = settings.size, settings.preprocess, stamps(settings.preprocess.files), settings.selection
    for start in range(0, len(frames), BLOCK):
        block = frames[start : start + BLOCK]
        yield entry.path(".h5", decoding, [frame.identity() for frame in block]), block


def _label_all(teacher: Predictor, jobs: dict[Path, tuple[list[Frame], Size]], is_shown: bool) -> None:
    if not jobs:
        return
    with progress("The teacher labels", sum(len(block) for block, _ in jobs.values()), "frame") as bar:
        bar.disable = bar.disable or not is_shown
        for path, (block, size) in jobs.items():
            with create_store(path) as store:
                for frame in block:
                    store.append(_answer(teacher, frame, size))
                    bar.update()


def _answer(teacher: Predictor, frame: Frame, size: Size) -> dict[str, NDArray]:
    """The image and its maps, at `size`. It is undistorted and masked already, so the teacher's masks are off."""
    seen = frame.sample(teacher.input_size(size, frame.camera))
    camera = seen.camera if teacher.network.depth else None
    found = teacher(seen.image, camera, seen.size, output=size, mask=False, skip=["confidence"])
    if seen.visible is not None:
        found.hide(~seen.visible)
    rows = {"labels": found.labels, "depth": None if found.depth is None else found.depth.astype(np.float16)}
    return {"image": frame.sample(size).image} | {name: row for name, row in rows.items() if row is not None}
