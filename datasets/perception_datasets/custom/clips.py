"""Finding the clips and photos in a user's folder."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

from perception_datasets import InputError, Size, same_shape, size_of, size_text
from perception_datasets.cores import usable_cores
from perception_datasets.io.containers import StreamChoice
from perception_datasets.io.identity import stamps
from perception_datasets.io.ledger import Ledgers
from perception_datasets.io.listing import list_media
from perception_datasets.io.photos import photo_size, read_photo
from perception_datasets.io.video import Frame, Video, is_video


class FrameFolder:
    """A folder of pictures, read like a `Video`."""

    rate, streams = 30, 1
    """The rate is taken for granted. It only sets how many frames a span of seconds holds."""

    def __init__(self, path: Path, pictures: Sequence[Path]) -> None:
        self.path, self.pictures = path, pictures
        self.faults: set[str] = set()
        self.seconds = len(pictures) / self.rate
        if (first := next(self.frames(), None)) is None:
            raise InputError(f"{path} {min(self.faults)}.")
        self.size = first.size

    def __len__(self) -> int:
        return len(self.pictures)

    def frames(self, start: float = 0, slack: float = 0) -> Iterator[Frame]:
        follows_gap = False
        for number in range(round(start * self.rate), len(self.pictures)):
            try:
                image = read_photo(self.pictures[number])
            except InputError as error:
                self.faults.add(f"has a frame that is left out. {str(error).rstrip('.')}")
                follows_gap = True
                continue
            yield Frame(number / self.rate, number / self.rate, size_of(image), follows_gap, image.view)
            follows_gap = False


Clip = Video | FrameFolder


def find_media(root: Path, masks: Collection[Path]) -> list[Path]:
    """The videos and pictures below `root`, less the `masks` and our own predictions."""
    if not root.exists():
        raise InputError(f"Expected a file or a folder at {root}, but there is none.")
    if not root.is_dir():
        return [root]
    if (root / "images").is_dir() and (root / "masks").is_dir():
        raise InputError(f"{root} is a labelled folder, and its masks are no pictures to learn from. Give its images/.")
    ledgers = Ledgers()
    return [path for path in list_media(root) if path not in masks and not ledgers.is_prediction(path)]


def clip_files(root: Path, masks: Collection[Path]) -> dict[Path, list[Path]]:
    """Of each video, and of each folder of frames. Pictures that lie beside a video are its thumbnails."""
    found = find_media(root, masks)
    videos = {path: [path] for path in found if is_video(path) or path == root}
    with_videos, folders = {path.parent for path in videos}, defaultdict(list)
    for path in found:
        if path.parent not in with_videos:
            folders[path.parent].append(path)
    if not videos and not folders:
        raise InputError(f"Expected videos or frames in {root}, but found none.")
    return videos | folders


def open_clips(root: Path, masks: Collection[Path], stream: StreamChoice) -> tuple[list[Clip], list[str]]:
    """Those that have a frame, of which there must be one; and what is wrong with each of the others."""

    def opened(path: Path, files: list[Path]) -> Clip | str:
        try:
            return _video(path, stream, stamps(files)) if files == [path] else FrameFolder(path, files)
        except InputError as error:
            return str(error)

    found = clip_files(root, masks)
    with ThreadPoolExecutor(usable_cores()) as pool:
        results = list(pool.map(opened, found, found.values()))
    clips, faults = [x for x in results if not isinstance(x, str)], [x for x in results if isinstance(x, str)]
    if not clips:
        raise InputError("\n".join(faults))
    if others := [clip for clip in clips if not same_shape(clip.size, clips[0].size)]:
        shapes = [f"{clip.path} is {size_text(clip.size)}" for clip in others]
        raise InputError("\n".join([*faults, other_cameras(shapes, clips[0].path, clips[0].size)]))
    return clips, faults


@cache
def _video(path: Path, stream: StreamChoice, _stamps: object) -> Video:
    """Opening one decodes a few frames, and a run opens each of a card's hundreds several times."""
    return Video(path, stream)


def other_cameras(shapes: Sequence[str], first: Path, size: Size) -> str:
    return (
        f"{', '.join(shapes)} and {first} is {size_text(size)}, so they are not from one camera. "
        "Give each camera its own target, and unrelated pictures as `photos`."
    )


def find_photos(root: Path, masks: Collection[Path]) -> list[Path]:
    photos = find_media(root, masks)
    if videos := list(filter(is_video, photos)):
        raise InputError(f"Expected only photos in {root}, but {videos[0]} is a video. Give videos as `footage`.")
    if not photos:
        raise InputError(f"Expected photos in {root}, but found none.")
    return photos


def usual_size(photos: list[Path]) -> Size:
    """The commonest among a hundred or so of them."""
    sizes: Counter[Size] = Counter()
    for photo in photos[:: len(photos) // 100 + 1]:
        with suppress(InputError):  # it is named with all the others, when they are decoded
            sizes[photo_size(photo)] += 1
    return sizes.most_common(1)[0][0] if sizes else photo_size(photos[0])
