"""A user's own unlabelled clips and photos, undistorted and decoded once at the training size into the cache.

There is one frame store for each clip, and one for a folder of photos. A clip's store holds only the frames that
show something new, with their `number` and `motion` as in `KeptFrame`.
"""

import logging
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from tqdm import tqdm

from perception_datasets import Field, InputError, Size, same_shape
from perception_datasets.camera import size_text
from perception_datasets.custom import motion
from perception_datasets.custom.clips import Clip, find_clips, find_photos
from perception_datasets.custom.preprocessing import Preprocessor
from perception_datasets.io.files import cache_name, stamps
from perception_datasets.io.video import video_rate
from perception_datasets.storage.frame_store import FrameStore, StoredFrame, StoreReader, append_frame, create_store

FORMAT = 2
"""Raise this when frames are decoded, chosen or stored differently."""
FRAME_RATE = 30
"""Taken for a folder of frames, where it only sets how many frames `motion.LONGEST` spans."""


def _decoded(clip: Clip, preprocess: Preprocessor, size: Size, in_sequence: bool, cache_dir: Path) -> FrameStore:
    name = cache_name(FORMAT, stamps(clip.files + preprocess.files), preprocess, tuple(size), in_sequence)
    path = cache_dir.resolve() / f"footage-{name}.h5"
    if not path.exists():
        with create_store(path) as file:
            _decode(clip, preprocess, size, in_sequence, file)
    return FrameStore(path, "Delete it to decode the frames again.")


def _decode(clip: Clip, preprocess: Preprocessor, size: Size, in_sequence: bool, file: h5py.File) -> None:
    odometer, first = motion.Odometer(), None
    frames = tqdm(clip.frames(), f"Decoding {clip.path.name}", len(clip.pictures) or None, unit="frame", disable=None)
    for number, image in enumerate(frames):
        sample = preprocess(image, clip.file(number))
        first = first or sample.size
        if not in_sequence:
            append_frame(file, sample.fitted(size))
            continue
        _check_shape(clip.file(number), sample.size, clip.file(0), first)
        sample = sample.resized(size)
        if odometer.keeps(sample):
            append_frame(file, sample)
    file["number"] = [kept.number for kept in odometer.kept]
    file["motion"] = [kept.motion for kept in odometer.kept]
    file["original_size"] = first
    file.attrs.update(seen=odometer.seen, rate=FRAME_RATE if clip.pictures else float(video_rate(clip.path)))


def _check_shape(path: Path, size: Size, first_path: Path, first: Size) -> None:
    if not same_shape(size, first):
        raise InputError(
            f"{path} is {size_text(size)} and {first_path} is {size_text(first)}, so they are not from one "
            "camera. Give each camera its own target, and unrelated pictures as `photos`."
        )


class _Entry(NamedTuple):
    key: str
    source: Path
    frame: StoredFrame


class _Decoded(StoreReader):
    def __init__(self, root: Path, preprocess: Preprocessor, size: Size) -> None:
        self.root, self.preprocess, self.size = root, preprocess, size
        self.offers = preprocess.offers()
        self._entries: list[_Entry] = []
        self._neighbours: dict[str, tuple[_Entry, _Entry]] = {}

    def _key(self, path: Path) -> str:
        """With its suffix, which may be all that tells two files apart."""
        return path.name if path == self.root else path.relative_to(self.root).as_posix()

    def frame(self, index: int) -> StoredFrame:
        return self._entries[index].frame

    def neighbour_frames(self, index: int) -> list[StoredFrame]:
        return [entry.frame for entry in self._neighbours[self.keys[index]]]

    def neighbour_keys(self, key: str) -> tuple[str, str]:
        before, after = self._neighbours[key]
        return before.key, after.key

    def files(self, index: int, fields: Collection[Field] = ()) -> list[Path]:
        neighbours = self._neighbours[self.keys[index]] if "neighbours" in fields else ()
        masks = self.preprocess.files if "visible" in fields else []
        return [entry.source for entry in (self._entries[index], *neighbours)] + masks


class Photos(_Decoded):
    def __init__(self, root: Path, preprocess: Preprocessor, size: Size, cache_dir: Path) -> None:
        super().__init__(root, preprocess, size)
        photos = find_photos(root, preprocess.files)
        store = _decoded(Clip(root, tuple(photos)), preprocess, size, False, cache_dir)
        self._entries = [_Entry(self._key(path), path, StoredFrame(store, row)) for row, path in enumerate(photos)]
        self.keys = [entry.key for entry in self._entries]


class Footage(_Decoded):
    """As stills, every frame that shows something new; as `video`, those with a neighbour on either side."""

    notes: list[str]

    def __init__(self, root: Path, preprocess: Preprocessor, size: Size, cache_dir: Path, video: bool) -> None:
        if preprocess.camera is None:
            raise InputError(f"The footage {root} needs a `camera`, such as {{fov: 90, mount_height: 1.4}}.")
        super().__init__(root, preprocess, size)
        self.notes, faults, first = [], [], None
        clips = find_clips(root, preprocess.files)
        for clip in clips:
            store = _decoded(clip, preprocess, size, True, cache_dir)
            original_size = tuple(store.read_all("original_size"))
            first = first or original_size
            _check_shape(clip.file(0), original_size, clips[0].file(0), first)
            if not video:
                self._entries += self._kept_entries(clip, store)
            elif fault := self._add_triplets(clip, store):
                faults.append(f"{clip.path} has no usable triplet: {fault}.")
        if not self._entries:
            raise InputError("\n".join(faults))
        for fault in faults:
            logging.getLogger(__name__).warning(fault)
        self.keys = [entry.key for entry in self._entries]
        if video:
            self.offers |= {"neighbours"}

    def _kept_entries(self, clip: Clip, store: FrameStore) -> list[_Entry]:
        entries = []
        for row, number in enumerate(store.read_all("number")):
            key = self._key(clip.file(number)) + ("" if clip.pictures else f"/{number:06d}")
            entries.append(_Entry(key, clip.file(number), StoredFrame(store, row)))
        return entries

    def _add_triplets(self, clip: Clip, store: FrameStore) -> str | None:
        """Returns why the clip has none, if so."""
        kept = list(map(motion.KeptFrame, store.read_all("number"), store.read_all("motion")))
        seen, rate = int(store.attributes["seen"]), float(store.attributes["rate"])
        triplets = motion.triplets(kept, rate)
        if not triplets:
            return _fault(kept, seen, rate)
        entries = self._kept_entries(clip, store)
        for before, centre, after in triplets:
            self._entries.append(entries[centre])
            self._neighbours[entries[centre].key] = entries[before], entries[after]
        spacing = np.mean([kept[after].number - kept[before].number for before, _, after in triplets]) / 2
        self.notes.append(
            f"{clip.path}: {len(triplets)} triplets from {seen} frames, neighbours {spacing:.1f} frames away."
        )
        return None


def _fault(kept: list[motion.KeptFrame], seen: int, rate: float) -> str:
    if seen < 3:
        return f"it has {seen} frame(s). Give single pictures as `photos`"
    if rate * motion.LONGEST < 1:
        return f"its frames are {1 / rate:.1f} s apart, and the limit is {motion.LONGEST} s. Give them as `photos`"
    if sum(np.isinf(each.motion) for each in kept) > seen / 2:
        return "nothing can be followed from one frame to the next. Give unrelated pictures as `photos`"
    return f"it is static over its {seen} frames, and SfM needs a camera that travels"
