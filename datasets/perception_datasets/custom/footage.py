"""A user's own unlabelled clips and photos, undistorted and decoded once at the training size into the cache.

There is one frame store for each stretch of footage, and for each block of photos. A stretch's store holds only
the frames that show something new, with their `number` in the stretch, and `time` and `motion` as in `KeptFrame`.
"""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from perception_datasets import Camera, Field, InputError, Size, same_shape, size_text
from perception_datasets.cores import usable_cores
from perception_datasets.custom import motion
from perception_datasets.custom.card import FORMAT, Card
from perception_datasets.custom.clips import Clip, FrameFolder, find_photos, other_cameras
from perception_datasets.custom.preprocessing import Preprocessor
from perception_datasets.custom.stretches import Stretch
from perception_datasets.io.hdf5 import Hdf5Writer
from perception_datasets.io.identity import stamps
from perception_datasets.io.photos import read_photo
from perception_datasets.progress import Tick, progress, side_by_side
from perception_datasets.storage.cache import CacheEntry
from perception_datasets.storage.frame_store import FrameStore, StoredFrame, StoreReader, create_store, sample_rows
from perception_datasets.thumbnails import thumbnail

PHOTOS = 32
"""In one store."""
T = TypeVar("T")


def _decode_all(
    parts: dict[Path, T], decode: Callable[[T, Hdf5Writer, Tick], None], length: Callable[[T], int], title: str
) -> list[FrameStore]:
    """The store of each part. Those that are missing are decoded side by side."""
    missing = [path for path in parts if not path.exists()]

    def write(path: Path, tick: Tick) -> None:
        with create_store(path) as store:
            decode(parts[path], store, tick)

    side_by_side(write, missing, usable_cores(), progress(title, sum(length(parts[path]) for path in missing), "frame"))
    return [FrameStore(path, "Delete it to decode the frames again.") for path in parts]


class _Entry(NamedTuple):
    key: str
    source: Path
    frame: StoredFrame


class _Decoded(StoreReader):
    notes: list[str]

    def __init__(self, root: Path, preprocess: Preprocessor, size: Size, cache: CacheEntry) -> None:
        self.root, self.preprocess, self.size, self.cache = root, preprocess, size, cache
        self.offers, self.notes = preprocess.offers(), []
        self._entries: list[_Entry] = []
        self._neighbours: dict[str, tuple[_Entry, _Entry]] = {}

    def _key(self, path: Path) -> str:
        """With its suffix, which may be all that tells two files apart."""
        return path.name if path == self.root else path.relative_to(self.root).as_posix()

    def _finish(self, faults: list[str]) -> None:
        """`faults` are of what is left out. They end the job only if nothing else is left."""
        if not self._entries:
            raise InputError("\n".join(faults))
        self.keys = [entry.key for entry in self._entries]
        self.warnings = faults

    def frame(self, index: int) -> StoredFrame:
        return self._entries[index].frame

    def camera(self, index: int) -> Camera:
        spec = self.preprocess.camera
        assert spec is not None
        return replace(super().camera(index), mount_height=spec.mount_height, tilt=spec.tilt)

    def thumbnails(self, index: int) -> list[NDArray[np.uint8]]:
        return [entry.frame.read("thumbnail") for entry in (self._entries[index], *self._around(index))]

    def _around(self, index: int) -> Sequence[_Entry]:
        return self._neighbours.get(self.keys[index], ())

    def neighbour_frames(self, index: int) -> list[StoredFrame]:
        return [entry.frame for entry in self._around(index)]

    def neighbour_keys(self, key: str) -> tuple[str, str]:
        before, after = self._neighbours[key]
        return before.key, after.key

    def files(self, index: int, fields: Collection[Field] = ()) -> list[Path]:
        neighbours = self._around(index) if "neighbours" in fields else ()
        masks = self.preprocess.files if "visible" in fields else []
        return [entry.source for entry in (self._entries[index], *neighbours)] + masks


class Photos(_Decoded):
    def __init__(self, root: Path, preprocess: Preprocessor, size: Size, cache_dir: Path) -> None:
        photos = find_photos(root, preprocess.files)
        settings = preprocess, tuple(size)
        cache = CacheEntry(cache_dir, "photos", FORMAT, stamps(photos + preprocess.files), settings)
        super().__init__(root, preprocess, size, cache)
        blocks = {cache.path(".h5", start): photos[start : start + PHOTOS] for start in range(0, len(photos), PHOTOS)}
        faults: list[str] = []
        for store, block in zip(
            _decode_all(blocks, self._decode, len, "Decoding photos"), blocks.values(), strict=True
        ):
            faults += json.loads(store.attributes["faults"])
            for row, number in enumerate(store.read_all("number")):
                self._entries.append(_Entry(self._key(block[number]), block[number], StoredFrame(store, row)))
        self._finish(faults)

    def _decode(self, photos: list[Path], store: Hdf5Writer, tick: Tick) -> None:
        numbers, faults = [], []
        for number, path in enumerate(photos):
            tick()
            try:
                image = read_photo(path)
            except InputError as error:
                faults.append(str(error))
                continue
            store.append(sample_rows(self.preprocess(image, path).fitted(self.size)) | {"thumbnail": thumbnail(image)})
            numbers.append(number)
        store.file["number"] = numbers
        store.file.attrs["faults"] = json.dumps(faults)


class Footage(_Decoded):
    """As stills, every frame that shows something new; as `video`, those with a neighbour on either side."""

    def __init__(self, card: Card, video: bool) -> None:
        super().__init__(card.root, card.preprocess, card.size, card.cache)
        self.clips, stretches = card.clips, card.stretches()
        parts = {card.cache.path(".h5", stretch): stretch for stretch in stretches}
        stores = _decode_all(parts, self._decode, self._length, "Decoding footage")
        faults = list(card.faults)
        for number, clip in enumerate(card.clips):
            own = [pair for pair in zip(stretches, stores, strict=True) if pair[0].clip == number]
            faults += self._add_clip(clip, own, video) if own else [f"{clip.path} {x}." for x in sorted(clip.faults)]
        if not stretches[0].is_whole:
            self.notes.insert(0, _summary(card, stretches, stores))
        if card.selection.stream is None and (double := [clip for clip in card.clips if clip.streams > 1]):
            faults.append(
                f"{len(double)} clip(s), such as {double[0].path}, have {double[0].streams} video streams. "
                "The first is used; the target's `video_stream: 1` takes the second."
            )
        self._finish(faults)
        if video:
            self.offers |= {"neighbours"}

    def _length(self, stretch: Stretch) -> int:
        clip = self.clips[stretch.clip]
        return round(min(len(clip), stretch.seconds * clip.rate))

    def _decode(self, stretch: Stretch, store: Hdf5Writer, tick: Tick) -> None:
        clip, odometer, numbers = self.clips[stretch.clip], motion.Odometer(), []
        seen, other_shapes, follows_gap = 0, set(), False
        for seen, frame in enumerate(stretch.frames(self.clips), 1):
            tick()
            if not same_shape(frame.size, clip.size):
                if isinstance(clip, FrameFolder):
                    shape = f"{_source(clip, frame.time)} is {size_text(frame.size)}"
                    raise InputError(other_cameras([shape], clip.pictures[0], clip.size))
                other_shapes.add(frame.size)
                follows_gap = True
                continue
            image = frame.pixels()
            sample = self.preprocess(image, _source(clip, frame.time)).resized(self.size)
            if odometer.keeps(sample, frame.time, follows_gap or frame.follows_gap):
                store.append(sample_rows(sample) | {"thumbnail": thumbnail(image)})
                numbers.append(seen - 1)
            follows_gap = False
        store.file["number"] = numbers
        store.file["time"] = [kept.time for kept in odometer.kept]
        store.file["motion"] = [kept.motion for kept in odometer.kept]
        faults = [f"turns to {size_text(size)}, and frames of that shape are left out" for size in other_shapes]
        store.file.attrs.update(seen=seen, faults=json.dumps(faults + list(clip.faults)))

    def _add_clip(self, clip: Clip, stretches: list[tuple[Stretch, FrameStore]], video: bool) -> list[str]:
        """Returns its faults."""
        faults = {fault for _, store in stretches for fault in json.loads(store.attributes["faults"])}
        seen, spacings = sum(int(store.attributes["seen"]) for _, store in stretches), []
        for stretch, store in stretches:
            numbers = store.read_all("number")
            kept = list(map(motion.KeptFrame, store.read_all("time"), store.read_all("motion")))
            entries = [
                self._entry(clip, stretch, store, *place) for place in enumerate(zip(numbers, kept, strict=True))
            ]
            if not video:
                self._entries += entries
            for before, centre, after in motion.triplets(kept) if video else ():
                self._entries.append(entries[centre])
                self._neighbours[entries[centre].key] = entries[before], entries[after]
                spacings.append((numbers[after] - numbers[before]) / 2)
        if spacings:
            starts = ", ".join(_clock(stretch.start) for stretch, _ in stretches if not stretch.is_whole)
            self.notes.append(
                f"{clip.path}: {len(spacings)} triplets from {seen} frames{starts and f' at {starts}'}, "
                f"neighbours {np.mean(spacings):.1f} frames away."
            )
        elif video:
            faults.add(f"has no usable triplet: {_why_no_triplet(kept, seen)}")
        return [f"{clip.path} {fault}." for fault in sorted(faults)]

    def _entry(
        self, clip: Clip, stretch: Stretch, store: FrameStore, row: int, frame: tuple[int, motion.KeptFrame]
    ) -> _Entry:
        number, kept = frame
        source = _source(clip, kept.time)
        place = f"/{number:06d}" if stretch.is_whole else f"/{stretch.start:.2f}s+{number}"
        return _Entry(self._key(source) + place * (source == clip.path), source, StoredFrame(store, row))


def _source(clip: Clip, time: float) -> Path:
    return clip.pictures[round(time * clip.rate)] if isinstance(clip, FrameFolder) else clip.path


def _clock(seconds: float) -> str:
    return f"{int(seconds // 60)}:{int(seconds % 60):02d}"


def _summary(card: Card, stretches: list[Stretch], stores: list[FrameStore]) -> str:
    return (
        f"{card.root}: {len(stretches)} moving stretches are used, from {len({x.clip for x in stretches})} of "
        f"{len(card.clips)} clips. They hold {sum(int(store.attributes['seen']) for store in stores):,} of "
        f"{sum(map(len, card.clips)):,} frames. The target's `footage_frames` raises that."
    )


def _why_no_triplet(kept: list[motion.KeptFrame], seen: int) -> str:
    if seen < 3:
        return f"it has {seen} frame(s). Give single pictures as `photos`"
    if len(kept) == seen and (interval := np.median(np.diff([each.time for each in kept]))) > motion.LONGEST:
        return f"its frames are {interval:.1f} s apart, and the limit is {motion.LONGEST} s. Give them as `photos`"
    if sum(np.isinf(each.motion) for each in kept) > seen / 2:
        return "nothing can be followed from one frame to the next. Give unrelated pictures as `photos`"
    return f"it is static over its {seen} frames, and SfM needs a camera that travels"
