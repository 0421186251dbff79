"""The datasets that a config names, each in the role that it plays."""

from dataclasses import dataclass
from pathlib import Path

from perception.config.load import data_root
from perception.config.run import ROLES, Config, Domain, Role
from perception_datasets import CUSTOM, DatasetSpec, Field, Reader, class_set
from perception_datasets.catalogue import open_dataset
from perception_datasets.spec import dataset_root


def training_fields(reader: Reader, is_source: bool) -> frozenset[Field]:
    """All that training may read. A target's labels and depth are never among it."""
    return reader.offers if is_source else reader.offers - {"labels", "depth"}


@dataclass(frozen=True, eq=False)
class DatasetEntry:
    """One dataset of one domain, such as `kitti.video` or `kitti.val_labels`."""

    config: Config
    domain: str
    role: Role

    @property
    def name(self) -> str:
        return f"{self.domain}.{self.role}"

    @property
    def settings(self) -> Domain:
        return self.config.domains[self.domain]

    @property
    def dataset(self) -> DatasetSpec:
        return getattr(self.settings, self.role)

    @property
    def root(self) -> Path:
        return dataset_root(self.dataset, data_root(self.config))

    @property
    def trains(self) -> bool:
        return self.role in ("stills", "video")

    @property
    def is_rendered(self) -> bool:
        """The virtual world has no files to miss, and is kept in HDF5 already."""
        return self.dataset.name == "world"

    @property
    def is_custom(self) -> bool:
        return self.dataset.name in CUSTOM

    def fields(self, reader: Reader) -> frozenset[Field]:
        """What is read besides the images. For a target in training, never labels or depth."""
        if self.role == "val_labels":
            return frozenset({"labels"})
        if self.role == "val_depth":
            return frozenset({"camera", "depth"})
        return training_fields(reader, is_source=self.domain in self.config.sources)

    def open(self, download: bool = True) -> Reader:
        return open_dataset(
            self.dataset,
            data_root=data_root(self.config),
            cache_dir=Path(self.config.cache_dir),
            classes=class_set(self.config.classes),
            size=self.settings.size,
            video=self.role == "video",
            download=download,
            preprocess=self.settings.preprocess,
            selection=self.settings.selection,
        )


def dataset_entries(config: Config) -> list[DatasetEntry]:
    """A paused domain has only those that are scored."""
    every = (DatasetEntry(config, domain, role) for domain in config.sources | config.targets for role in ROLES)
    return [entry for entry in every if entry.dataset is not None and not (entry.trains and entry.settings.paused)]
