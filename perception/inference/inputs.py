"""The files that one call predicts for: what is known of each from its header, and the room that its outputs need."""

import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from perception.inference.cameras import FoundCamera
from perception.inference.destination import ENDINGS, FRAMES, VIDEO_ENDINGS, Destination, output_stems
from perception_datasets import InputError, Size
from perception_datasets.io.atomic import disk_of
from perception_datasets.io.identity import fingerprint
from perception_datasets.io.ledger import Origin
from perception_datasets.io.listing import list_media
from perception_datasets.io.photos import photo_size
from perception_datasets.io.video import Video, is_video

IN_METRES = frozenset({"depth", "kitti", "ply", "depth_confidence"})
"""The kinds that need a focal length."""
BYTES_A_PIXEL = {"depth": 4, "confidence": 4, "depth_confidence": 4, "ply": 14, "kitti": 0.7, "labels": 0.03}
BYTES_A_PIXEL |= {"overlay": 0.2, "heatmap": 0.05}
"""Of a street."""
BYTES_A_FRAME = {"maps": 100_000, "panels": 300_000}
"""Of the kinds that do not grow with the frame."""
PANELS_BITS = 300_000
"""The most for each frame of that video, which fills a screen whatever the input's size."""
BIT_RATE_SHARES = {"overlay": 0.7, "heatmap": 0.3}
"""Of the input's own bit rate."""
FEWEST_BITS = 0.02
"""For each pixel of the videos together, below which they would be too coarse to watch."""


@dataclass(frozen=True)
class Input:
    path: Path
    stem: str
    kinds: frozenset[str]
    """What to write."""
    origin: Origin
    size: Size
    """Of its first frame."""
    video: Video | None
    found: FoundCamera | None = None
    """The camera of its first frame, once that has been looked for."""

    @classmethod
    def open(cls, path: Path, stem: str, kinds: frozenset[str], recipe: str, stream: int | None) -> "Input":
        video = Video(path, stream or 0) if is_video(path) else None
        size = video.size if video else photo_size(path)
        suffix = f"_stream{stream}" if video and stream else ""
        return cls(path, stem + suffix, kinds, Origin(fingerprint(path), str(path.absolute()), recipe), size, video)

    @property
    def frames(self) -> int:
        return len(self.video) if self.video else 1

    @property
    def endings(self) -> list[str]:
        """Of its files, less those of a video's single frames."""
        return [ending for kind, ending in (VIDEO_ENDINGS if self.video else ENDINGS).items() if kind in self.kinds]

    def bit_rate(self, kind: str) -> float:
        """The most that a video of this kind may take, in bits a second."""
        assert self.video
        if kind == "panels":
            return PANELS_BITS * min(max(float(self.video.rate), 10), 60)
        least = max(FEWEST_BITS * math.prod(self.size) * float(self.video.rate), 200_000)
        return BIT_RATE_SHARES[kind] * min(max(self.video.bit_rate, least), 1e9)

    def estimated_bytes(self) -> float:
        total = 0.0
        for kind in self.kinds:
            if self.video and kind in (*BIT_RATE_SHARES, "panels"):
                total += self.bit_rate(kind) * self.video.seconds / 8
            else:
                total += self.frames * (BYTES_A_FRAME.get(kind) or BYTES_A_PIXEL[kind] * math.prod(self.size))
        return total


def find_inputs(source: Path, destination: Destination) -> dict[Path, str]:
    """Each file to predict for, and the stem of its outputs."""
    if not source.exists():
        raise InputError(f"Expected an image, a video or a folder at {source}, but there is none.")
    if not source.is_dir():
        return {source: source.stem}
    found = list(list_media(source))
    paths = [path for path in found if not destination.ledgers.is_prediction(path)]
    if len(paths) < len(found):
        print(f"Leaving out {len(found) - len(paths)} files that are earlier predictions")
    if not paths:
        raise InputError(f"Expected images or videos in {source} or below it, but there are none.")
    stems = output_stems([path.relative_to(source) for path in paths])
    folders = {str(Path(stem).parent).casefold() for stem in stems}
    for path, stem in zip(paths, stems, strict=True):
        if is_video(path) and f"{stem}{FRAMES}".casefold() in folders:
            raise InputError(f"The maps of {path} would mix with those of {source / stem}{FRAMES}. Rename either.")
    return dict(zip(paths, stems, strict=True))


def share_out(inputs: Sequence[Input], count: int) -> list[list[Input]]:
    """Among `count` processes, about as many frames each: the longest first, to whichever has fewest."""
    loads, owners = [0] * count, {}
    for each in sorted(inputs, key=lambda each: -each.frames):
        owners[each.stem] = owner = loads.index(min(loads))
        loads[owner] += each.frames
    return [[each for each in inputs if owners[each.stem] == owner] for owner in range(count)]


def check_room(inputs: Sequence[Input], destination: Destination) -> float:
    """The bytes that the outputs will take, if they fit. Earlier ones that they replace give their room back."""
    needed = sum(each.estimated_bytes() for each in inputs)
    folder = destination.folder.resolve()
    free = shutil.disk_usage(next(x for x in (folder, *folder.parents) if x.exists())).free
    if needed > free:
        endings = tuple({ENDINGS[kind] for each in inputs for kind in each.kinds})
        files = (path for each in inputs for path in destination.files(each.stem) if path.name.endswith(endings))
        if needed > free + sum(path.stat().st_size for path in files):
            raise InputError(
                f"The predictions would take about {needed / 1e9:.3g} GB, and the disk at {disk_of(folder)} has "
                f"{free / 1e9:.3g} GB free. Make room, choose another --out, or --save smaller kinds, such as maps."
            )
    return needed
