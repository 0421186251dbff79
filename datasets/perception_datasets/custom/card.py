"""A user's footage as one whole, such as a memory card: its clips, and the stretches of them that are used."""

import json
import math
from dataclasses import replace
from pathlib import Path

from perception_datasets import InputError, Size
from perception_datasets.custom.clips import FrameFolder, open_clips
from perception_datasets.custom.preprocessing import Preprocessor
from perception_datasets.custom.selection import Selection
from perception_datasets.custom.stretches import Stretch, choose_stretches
from perception_datasets.custom.tilt import measure_tilt
from perception_datasets.io.atomic import write_atomically
from perception_datasets.io.files import read_json
from perception_datasets.io.identity import fingerprint, stamps
from perception_datasets.io.video import is_video
from perception_datasets.storage.cache import CacheEntry

FORMAT = 3
"""Raise this when frames are decoded, chosen or stored differently."""
BUDGET = 2400
"""Frames: 80 s at 30 a second, and at most 2.8 GB."""


class Card:
    """`cache` is the folder for all that follows from these files and settings. It outlives a move of the files."""

    def __init__(self, root: Path, preprocess: Preprocessor, size: Size, selection: Selection, cache_dir: Path) -> None:
        if preprocess.camera is None:
            raise InputError(f"The footage {root} needs a `camera`, such as {{fov: 90, mount_height: 1.4}}.")
        self.root, self.preprocess, self.size, self.selection = root, preprocess, size, selection
        self.clips, self.faults = open_clips(root, preprocess.files, selection.stream or 0)
        files = [file for x in self.clips for file in (x.pictures if isinstance(x, FrameFolder) else [x.path])]
        self.budget = math.inf if selection.frames == "all" else selection.frames or BUDGET
        lens = replace(preprocess.camera, mount_height=None, tilt=None)
        boxes = preprocess.mask and preprocess.mask.boxes
        contents = [self._identity(file) for file in files], list(map(fingerprint, preprocess.files))
        settings = lens, boxes, tuple(size), self.budget, selection.stream or 0
        self.cache = CacheEntry(cache_dir, "footage", FORMAT, contents, settings)

    def _identity(self, file: Path) -> tuple:
        """A recorder that loops writes clips of one name and length, and often has a wrong clock."""
        _, length, time = stamps([file])[0]
        return file.relative_to(self.root), length, time, is_video(file) and fingerprint(file)

    def stretches(self) -> list[Stretch]:
        path = self.cache.path(".json", "stretches")
        if not path.exists():
            write_atomically(path, json.dumps(choose_stretches(self.clips, self.budget, self.preprocess, self.size)))
        return [Stretch(*values) for values in read_json(path)]

    def tilt(self) -> float | None:
        path = self.cache.path(".json", "tilt")
        if not path.exists():
            write_atomically(path, json.dumps(measure_tilt(self.clips, self.stretches(), self.preprocess, self.size)))
        return read_json(path)
