"""The streams of a run: for each domain, its stills and its video."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from numpy.typing import NDArray

from perception.config.run import Config, Domain
from perception.data.check import quick_check, shared_streets
from perception.data.entries import DatasetEntry, dataset_entries, training_fields
from perception.data.packs import open_entry
from perception_datasets import Field, InputError, Reader
from perception_datasets.io.atomic import DiskFull
from perception_datasets.storage.frame_store import StoredFrame


class Arrays(Protocol):
    """One frame's, by name, as a `StoredFrame` has them."""

    def read(self, name: str) -> NDArray: ...


@dataclass(frozen=True, eq=False)
class Stream:
    """One domain's stills, or its video. Each stream makes its own forward and backward pass in a step."""

    domain: str
    settings: Domain
    is_source: bool
    is_video: bool
    reader: Reader
    features: list[StoredFrame] = field(default_factory=list)
    """By frame, where a frozen encoder's features are cached; empty if they are not."""
    geometry: Sequence[Arrays] = field(default_factory=list)
    """By frame, the `points` and `poses` of a video that has been reconstructed; otherwise empty."""
    is_taught: bool = False
    """Whether these are a target's frames once more, with a teacher's labels and depth."""

    @property
    def name(self) -> str:
        if self.is_taught:
            return f"{self.domain}.taught"
        return f"{self.domain}.video" if self.is_video else self.domain

    @property
    def is_primary(self) -> bool:
        """Whether it stands for its domain in terms that need no video."""
        return not self.is_taught and (not self.is_video or self.settings.stills is None)

    @property
    def is_augmented(self) -> bool:
        own = self.settings
        is_reframed = not self.is_video and (own.scale != (1, 1) or own.crop not in (None, own.size))
        return own.flip or own.jitter > 0 or is_reframed

    @property
    def batch(self) -> int:
        return (self.is_video and self.settings.video_batch) or self.settings.batch

    @property
    def offers(self) -> frozenset[Field]:
        return training_fields(self.reader, self.is_source or self.is_taught)


def open_streams(config: Config, is_new: bool = True, is_quiet: bool = False) -> list[Stream]:
    """What needs only listing is opened before what is decoded, and that before what is rendered.

    The faults of each of these rounds are named together. A run that is not new goes on with the worlds that it has.
    """
    for name in () if is_quiet else (name for name, domain in config.domains.items() if domain.paused):
        print(f"warning: {name} is paused, since its files are gone. It is kept, but does not train.", file=sys.stderr)
    entries = [entry for entry in dataset_entries(config) if entry.trains]
    faults, readers = list(shared_streets(config)) if is_new else [], {}
    for cost in range(3):
        for entry in (entry for entry in entries if _cost(entry) == cost):
            try:
                readers[entry] = open_entry(entry)
                quick_check(entry, readers[entry])
            except DiskFull:
                raise
            except InputError as error:
                faults.append(str(error))
        if faults:
            raise InputError("\n".join(dict.fromkeys(faults)))
        warnings = (text for entry in readers if _cost(entry) == cost for text in readers[entry].warnings)
        for text in () if is_quiet else dict.fromkeys(warnings):
            print(f"warning: {text}", file=sys.stderr)
    return [Stream(x.domain, x.settings, x.domain in config.sources, x.role == "video", readers[x]) for x in entries]


def _cost(entry: DatasetEntry) -> int:
    return 2 if entry.is_rendered else int(entry.dataset.name in ("footage", "photos"))
