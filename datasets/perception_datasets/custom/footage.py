"""A user's own unlabelled clips, frames and photos, decoded once at the training size into the cache.

One HDF5 file per clip, and one for a folder of photos:

    image (N, H, W, 3), camera (N, 4), visible (N, H, W)   the frames that were kept
    number, motion (N,)                                    of a clip, each frame's `Kept`
"""

import hashlib
import logging
import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import astuple, dataclass
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from perception_datasets.camera import Camera, Size
from perception_datasets.camera.calibration import same_shape
from perception_datasets.custom import motion
from perception_datasets.custom.preprocessing import Rig, fitted, stamps
from perception_datasets.errors import InputError
from perception_datasets.io.ledger import Ledgers
from perception_datasets.io.listing import list_media
from perception_datasets.io.photos import photo_size, read_photo
from perception_datasets.io.video import is_video, video_frames, video_rate
from perception_datasets.reader import Reader
from perception_datasets.sample import Field, Sample

FORMAT = 1
"""Raise this when frames are decoded or chosen differently."""
FRAME_RATE = 30
"""Taken for a folder of frames, where it only sets how many frames `motion.LONGEST` spans."""


@dataclass(frozen=True)
class Clip:
    """A video file, or a folder and its pictures."""

    path: Path
    pictures: tuple[Path, ...] = ()

    @property
    def files(self) -> list[Path]:
        return list(self.pictures or [self.path])

    def file(self, number: int) -> Path:
        return self.pictures[number] if self.pictures else self.path

    def frames(self) -> Iterator[NDArray[np.uint8]]:
        return map(read_photo, self.pictures) if self.pictures else video_frames(self.path)


def _found(root: Path, rig: Rig) -> list[Path]:
    if not root.exists():
        raise InputError(f"Expected a file or a folder at {root}, but there is none.")
    if not root.is_dir():
        return [root]
    if (root / "images").is_dir() and (root / "masks").is_dir():
        raise InputError(f"{root} is a labelled folder, and its masks are no pictures to learn from. Give its images/.")
    ledgers = Ledgers()
    return [path for path in list_media(root) if path not in rig.files and not ledgers.is_prediction(path)]


def find_clips(root: Path, rig: Rig) -> list[Clip]:
    """Each video, and each folder of frames. Pictures that lie beside a video are its thumbnails."""
    found = _found(root, rig)
    clips = [Clip(path) for path in found if is_video(path) or path == root]
    with_videos, folders = {clip.path.parent for clip in clips}, defaultdict(list)
    for path in found:
        if path.parent not in with_videos:
            folders[path.parent].append(path)
    if not clips and not folders:
        raise InputError(f"Expected videos or frames in {root}, but found none.")
    return clips + [Clip(folder, tuple(pictures)) for folder, pictures in folders.items()]


def find_photos(root: Path, rig: Rig) -> list[Path]:
    photos = _found(root, rig)
    if videos := list(filter(is_video, photos)):
        raise InputError(f"Expected only photos in {root}, but {videos[0]} is a video. Give videos as `footage`.")
    if not photos:
        raise InputError(f"Expected photos in {root}, but found none.")
    return photos


def frame_size(clip: Clip) -> Size:
    height, width = next(clip.frames()).shape[:2]
    return width, height


def usual_size(photos: list[Path]) -> Size:
    """The commonest among a hundred or so of them."""
    return Counter(map(photo_size, photos[:: len(photos) // 100 + 1])).most_common(1)[0][0]


def _decode(clip: Clip, rig: Rig, size: Size, in_sequence: bool, file: h5py.File) -> None:
    odometer, first = motion.Odometer(), None
    frames = tqdm(clip.frames(), f"Decoding {clip.path.name}", len(clip.pictures) or None, unit="frame", disable=None)
    for number, image in enumerate(frames):
        sample = rig.straightened(image, clip.file(number))
        first = first or sample.size
        if in_sequence:
            _check_shape(clip.file(number), sample.size, clip.file(0), first)
        sample = sample.resized(size) if in_sequence else fitted(sample, size)
        if in_sequence and not odometer.keeps(sample):
            continue
        camera = np.array(astuple(sample.camera)[:4]) if sample.camera else None
        for name, values in (("image", sample.image), ("camera", camera), ("visible", sample.visible)):
            if values is not None:
                _append(file, name, values)
    file["number"], file["motion"] = [kept.number for kept in odometer.kept], [kept.motion for kept in odometer.kept]
    rate = FRAME_RATE if clip.pictures else float(video_rate(clip.path))
    file.attrs.update(seen=odometer.seen, rate=rate, size=first)


def _append(file: h5py.File, name: str, values: NDArray) -> None:
    if name not in file:
        shape, packing = values.shape, "lzf" if name == "visible" else None
        file.create_dataset(
            name, (0, *shape), values.dtype, maxshape=(None, *shape), chunks=(1, *shape), compression=packing
        )
    array = file[name]
    array.resize(len(array) + 1, axis=0)
    array[-1] = values


def _check_shape(path: Path, size: Size, first_path: Path, first: Size) -> None:
    if not same_shape(size, first):
        raise InputError(
            f"{path} is {size[0]}x{size[1]} and {first_path} is {first[0]}x{first[1]}, so they are not from one "
            "camera. Give each camera its own target, and unrelated pictures as `photos`."
        )


def _cached(clip: Clip, rig: Rig, size: Size, in_sequence: bool, cache_dir: Path) -> Path:
    """The file appears only once it is whole. Processes that race each write their own, and all are alike."""
    recipe = FORMAT, stamps(clip.files + rig.files), rig, tuple(size), in_sequence
    path = cache_dir.resolve() / f"footage-{hashlib.sha256(ascii(recipe).encode()).hexdigest()[:16]}.h5"
    if not path.exists():
        try:
            cache_dir.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".decoding-", dir=cache_dir) as folder:
                with h5py.File(partial := Path(folder) / "partial", "w") as file:
                    _decode(clip, rig, size, in_sequence, file)
                partial.replace(path)
        except OSError as error:
            raise InputError(f"Cannot write the frames of {clip.path} into {cache_dir}: {error}.") from None
    return path


def _read(path: Path, name: str, rows: int | slice = slice(None)) -> NDArray:
    """An array or an attribute. No file stays open, so readers can be pickled and forked."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            return file.attrs[name] if name in file.attrs else file[name][rows]
    except (OSError, KeyError) as error:
        raise InputError(f"Cannot read the decoded frames {path}: {error}. Delete it to decode them again.") from None


@dataclass(frozen=True, slots=True)
class _Frame:
    key: str
    source: Path
    cache: Path
    row: int


class Decoded(Reader):
    """Frames in the cache. They are undistorted, and their own size is the training size."""

    def __init__(self, frames: list[_Frame], rig: Rig, size: Size) -> None:
        self._frames, self._rig, self._size = frames, rig, size
        self._around: dict[str, tuple[_Frame, _Frame]] = {}
        self.keys, self.offers = [frame.key for frame in frames], rig.offers()

    def _read(self, name: str, index: int) -> NDArray:
        return _read(self._frames[index].cache, name, self._frames[index].row)

    def files(self, index: int, fields: Collection[Field] = ()) -> list[Path]:
        around = self._around[self.keys[index]] if "neighbours" in fields else ()
        return [frame.source for frame in (self._frames[index], *around)] + self._rig.files * ("visible" in fields)

    def image(self, index: int) -> NDArray[np.uint8]:
        return self._read("image", index)

    def camera(self, index: int) -> Camera:
        fx, fy, cx, cy = self._read("camera", index).tolist()
        return Camera(fx, fy, cx, cy, *self._size)

    def visible(self, index: int) -> NDArray[np.bool_]:
        return self._read("visible", index)

    def neighbours(self, index: int) -> tuple[NDArray[np.uint8], ...]:
        return tuple(_read(frame.cache, "image", frame.row) for frame in self._around[self.keys[index]])

    def neighbour_keys(self, key: str) -> tuple[str, str]:
        before, after = self._around[key]
        return before.key, after.key

    def sample(self, index: int, fields: Collection[Field], size: Size) -> Sample:
        sample = self.original(index, fields)
        return sample if tuple(size) == sample.size else sample.resized(size)


def _name(path: Path, root: Path) -> str:
    """With its suffix, which may be all that tells two files apart."""
    return path.name if path == root else path.relative_to(root).as_posix()


class Photos(Decoded):
    def __init__(self, root: Path, rig: Rig, size: Size, cache_dir: Path) -> None:
        photos = find_photos(root, rig)
        cache = _cached(Clip(root, tuple(photos)), rig, size, False, cache_dir)
        super().__init__([_Frame(_name(path, root), path, cache, row) for row, path in enumerate(photos)], rig, size)


class Footage(Decoded):
    """As stills, every frame that shows something new; as `video`, those with a neighbour on either side."""

    def __init__(self, root: Path, rig: Rig, size: Size, cache_dir: Path, video: bool) -> None:
        if rig.optics is None:
            raise InputError(f"The footage {root} needs a `camera`, such as {{fov: 90, mount_height: 1.4}}.")
        clips = find_clips(root, rig)
        frames: list[_Frame] = []
        around: dict[str, tuple[_Frame, _Frame]] = {}
        self.notes, faults, first = [], [], None
        for clip in clips:
            cache = _cached(clip, rig, size, True, cache_dir)
            found = tuple(_read(cache, "size").tolist())
            _check_shape(clip.file(0), found, clips[0].file(0), first := first or found)
            kept = list(map(motion.Kept, _read(cache, "number").tolist(), _read(cache, "motion").tolist()))
            own = []
            for row, number in enumerate(each.number for each in kept):
                key = _name(clip.file(number), root) + ("" if clip.pictures else f"/{number:06d}")
                own.append(_Frame(key, clip.file(number), cache, row))
            if not video:
                frames += own
                continue
            seen, rate = int(_read(cache, "seen")), float(_read(cache, "rate"))
            chosen = motion.triplets(kept, rate)
            frames += [own[centre] for _, centre, _ in chosen]
            around |= {own[centre].key: (own[before], own[after]) for before, centre, after in chosen}
            if chosen:
                spacing = np.mean([kept[after].number - kept[before].number for before, _, after in chosen]) / 2
                self.notes.append(
                    f"{clip.path}: {len(chosen)} triplets from {seen} frames, neighbours {spacing:.1f} frames away."
                )
            else:
                faults.append(f"{clip.path} has no usable triplet: {_fault(kept, seen, rate)}.")
        if not frames:
            raise InputError("\n".join(faults))
        for fault in faults:
            logging.getLogger(__name__).warning(fault)
        super().__init__(frames, rig, size)
        if video:
            self._around, self.offers = around, self.offers | {"neighbours"}


def _fault(kept: list[motion.Kept], seen: int, rate: float) -> str:
    if seen < 3:
        return f"it has {seen} frame(s). Give single pictures as `photos`"
    if rate * motion.LONGEST < 1:
        return f"its frames are {1 / rate:.1f} s apart, and the limit is {motion.LONGEST} s. Give them as `photos`"
    if sum(np.isinf(each.motion) for each in kept) > seen / 2:
        return "nothing can be followed from one frame to the next. Give unrelated pictures as `photos`"
    return f"it is static over its {seen} frames, and SfM needs a camera that travels"
