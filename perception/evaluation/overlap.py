"""Which frames of a set count as unseen by a run."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from perception.config.run import Config
from perception.data.entries import dataset_entries
from perception.data.seen import Seen, thumbnails
from perception.evaluation.depth import DepthProtocol
from perception.evaluation.sets import ScoringSet
from perception_datasets import InputError, Reader, World
from perception_datasets.storage.frame_store import StoreReader
from perception_datasets.thumbnails import are_among


class Overlap(NamedTuple):
    frames: list[int]
    """Those to score."""
    left_out: list[str]
    own_footage: int = 0
    """How many of `frames` trained without their truth. Of real images, only depth is scored on such."""
    unknown: tuple[str, ...] = ()

    @property
    def remarks(self) -> list[str]:
        remarks = []
        if self.left_out:
            names = ", ".join(self.left_out[:3]) + ", ..." * (len(self.left_out) > 3)
            remarks.append(f"{len(self.left_out)} image(s) that the run trained on are left out: {names}.")
        if self.own_footage:
            remarks.append(f"{self.own_footage} image(s) are the run's own unlabelled footage, not unseen streets.")
        if self.unknown:
            remarks.append(f"Not compared with {', '.join(self.unknown)}, whose training images are not at hand.")
        return remarks

    def describe(self) -> dict[str, Any]:
        return {"images": len(self.frames), "left_out": self.left_out, "own_footage": self.own_footage}


def find_overlap(chosen: ScoringSet, reader: Reader, config: Config, seen: Seen) -> Overlap:
    labelled, unlabelled = np.zeros((2, len(reader)), bool)
    if chosen.spec.name == "world":
        for entry in (x for x in dataset_entries(config) if x.is_rendered and x.role == "stills"):
            world = entry.dataset.world or World()
            if world.seed == (chosen.spec.world or World()).seed:
                (labelled if entry.domain in config.sources else unlabelled)[: world.frames] = True
    elif (len(seen.labelled) or len(seen.unlabelled)) and not isinstance(reader, StoreReader):
        own = thumbnails(reader, Path(config.cache_dir))
        labelled, unlabelled = are_among(own, seen.labelled), are_among(own, seen.unlabelled)
    keeps_unlabelled = isinstance(chosen.protocol, DepthProtocol) or chosen.spec.name == "world"
    is_out = labelled if keeps_unlabelled else labelled | unlabelled
    if is_out.all():
        raise InputError(f"The run trained on all {len(reader)} images of {chosen.name}, so none is left to score.")
    left_out = [reader.keys[index] for index in np.flatnonzero(is_out).tolist()]
    unknown = () if chosen.spec.name == "world" else seen.unknown
    return Overlap(np.flatnonzero(~is_out).tolist(), left_out, int((unlabelled & ~is_out).sum()), unknown)
