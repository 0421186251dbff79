"""The streams of a run: for each domain, its stills and its video."""

from dataclasses import dataclass, field

from perception.config.run import Config, Domain
from perception.data.check import quick_check
from perception.data.entries import dataset_entries, training_fields
from perception.data.packs import open_entry
from perception_datasets import Field, Reader
from perception_datasets.storage.frame_store import StoredFrame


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

    @property
    def name(self) -> str:
        return f"{self.domain}.video" if self.is_video else self.domain

    @property
    def is_primary(self) -> bool:
        """Whether it stands for its domain in terms that need no video."""
        return not self.is_video or self.settings.stills is None

    @property
    def batch(self) -> int:
        return (self.is_video and self.settings.video_batch) or self.settings.batch

    @property
    def offers(self) -> frozenset[Field]:
        return training_fields(self.reader, self.is_source)


def open_streams(config: Config) -> list[Stream]:
    streams = []
    for entry in dataset_entries(config):
        if entry.trains:
            reader = open_entry(entry)
            quick_check(entry, reader)
            is_source = entry.domain in config.sources
            streams.append(Stream(entry.domain, entry.settings, is_source, entry.role == "video", reader))
    return streams
