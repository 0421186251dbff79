"""Finding the clips and photos in a user's folder."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from perception_datasets import InputError, Size
from perception_datasets.io.ledger import Ledgers
from perception_datasets.io.listing import list_media
from perception_datasets.io.photos import photo_size, read_photo
from perception_datasets.io.video import is_video, video_frames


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


def _media(root: Path, masks: Collection[Path]) -> list[Path]:
    """The videos and pictures below `root`, less the `masks` and our own predictions."""
    if not root.exists():
        raise InputError(f"Expected a file or a folder at {root}, but there is none.")
    if not root.is_dir():
        return [root]
    if (root / "images").is_dir() and (root / "masks").is_dir():
        raise InputError(f"{root} is a labelled folder, and its masks are no pictures to learn from. Give its images/.")
    ledgers = Ledgers()
    return [path for path in list_media(root) if path not in masks and not ledgers.is_prediction(path)]


def find_clips(root: Path, masks: Collection[Path]) -> list[Clip]:
    """Each video, and each folder of frames. Pictures that lie beside a video are its thumbnails."""
    found = _media(root, masks)
    clips = [Clip(path) for path in found if is_video(path) or path == root]
    with_videos, folders = {clip.path.parent for clip in clips}, defaultdict(list)
    for path in found:
        if path.parent not in with_videos:
            folders[path.parent].append(path)
    if not clips and not folders:
        raise InputError(f"Expected videos or frames in {root}, but found none.")
    return clips + [Clip(folder, tuple(pictures)) for folder, pictures in folders.items()]


def find_photos(root: Path, masks: Collection[Path]) -> list[Path]:
    photos = _media(root, masks)
    if videos := list(filter(is_video, photos)):
        raise InputError(f"Expected only photos in {root}, but {videos[0]} is a video. Give videos as `footage`.")
    if not photos:
        raise InputError(f"Expected photos in {root}, but found none.")
    return photos


def usual_size(photos: list[Path]) -> Size:
    """The commonest among a hundred or so of them."""
    return Counter(map(photo_size, photos[:: len(photos) // 100 + 1])).most_common(1)[0][0]
