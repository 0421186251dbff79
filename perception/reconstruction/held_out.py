"""The reconstructed frames that did not train. The run folder keeps them, and its report scores depth on them."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perception.data.streams import Stream
from perception_datasets import evenly_spaced
from perception_datasets.io.atomic import writing
from perception_datasets.storage.frame_store import FrameStore, StoredFrame, StoreReader, create_store, sample_rows

FOLDER = "held_out"
MOST = 24
"""Frames that are kept of each target."""


class Outcome(NamedTuple):
    """Of reconstructing one video."""

    video: Stream
    held_out: list[StoredFrame]
    trained: int
    warnings: list[str]


def save_held_out(run: Path, outcome: Outcome) -> None:
    video, frames, trained, warnings = outcome
    with writing(run / FOLDER):
        (run / FOLDER).mkdir(exist_ok=True)
    keys = []
    with create_store(run / FOLDER / f"{video.domain}.h5") as store:
        for frame in (frames[number] for number in evenly_spaced(len(frames), MOST)):
            index = int(frame.read("frames")[0])
            sample = video.reader.sample(index, {"camera"}, video.settings.size)
            store.append(sample_rows(replace(sample, depth=frame.read("points"))), packed=True)
            keys.append(video.reader.keys[index])
        notes = {"keys": keys, "size": video.settings.size, "trained": trained, "warnings": warnings}
        store.file.attrs["notes"] = json.dumps(notes)


class HeldOut(StoreReader):
    """Its `depth` is the triangulated points. It may have no frames."""

    offers = frozenset({"camera", "depth"})

    def __init__(self, path: Path) -> None:
        self.store = FrameStore(path, "Delete it for a report without these frames.")
        notes = json.loads(self.store.attributes["notes"])
        self.keys, self.size, self.warnings = notes["keys"], tuple(notes["size"]), notes["warnings"]
        self.trained: int = notes["trained"]
        """How many other frames had points, and trained."""

    def frame(self, index: int) -> StoredFrame:
        return StoredFrame(self.store, index)

    def neighbour_frames(self, index: int) -> Sequence[StoredFrame]:
        return ()

    def depth(self, index: int) -> NDArray[np.float32]:
        return super().depth(index).astype(np.float32)


def held_out_frames(run: Path) -> dict[str, HeldOut]:
    """By target."""
    return {path.stem: HeldOut(path) for path in sorted((run / FOLDER).glob("[!.]*.h5"))}
