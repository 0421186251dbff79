"""Which frames a command scores: those that the run names, a public benchmark's, or a folder's."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

from perception.config.load import data_root
from perception.config.run import MIN_SIDE, Config, Domain
from perception.evaluation.depth import DEPTH_PROTOCOLS, DepthProtocol, usual_protocol
from perception.evaluation.segmentation import LabelProtocol
from perception_datasets import CUSTOM, DatasetSpec, InputError, Reader, Size, class_set
from perception_datasets.catalogue import dataset_classes, open_dataset
from perception_datasets.custom.scored import ScoredFolder, folder_classes

KITTI = ("kitti_raw", "kitti_improved")
DEPTH_SPLITS = {"kitti_raw": "eigen", "kitti_improved": "eigen_benchmark", "cityscapes": "test"}
"""By dataset, the split on which depth is published."""
LABEL_SETS = {
    "cityscapes": DatasetSpec("cityscapes", "val"),
    "idd": DatasetSpec("idd", "val"),
    "mapillary": DatasetSpec("mapillary", "val"),
    "bdd100k": DatasetSpec("bdd100k", "val"),
    "kitti": DatasetSpec("kitti_semantics", "training"),
    "camvid": DatasetSpec("camvid", "test"),
    "camvid_day": DatasetSpec("camvid", "test_day"),
    "camvid_dusk": DatasetSpec("camvid", "test_dusk"),
}
"""What a target's name means when no run defines it."""
Protocol = TypeVar("Protocol", LabelProtocol, DepthProtocol)


@dataclass(frozen=True)
class ScoringSet(Generic[Protocol]):
    name: str
    spec: DatasetSpec
    protocol: Protocol
    domain: Domain | None = None
    """That of the run, which has the network's input size, and the camera of a user's own folder."""

    def in_own_classes(self) -> "ScoringSet[Protocol]":
        """Labels that are coarser than the protocol's classes are scored in their own."""
        if not isinstance(self.protocol, LabelProtocol):
            return self
        spec, classes = self.spec, self.protocol.classes
        own = folder_classes(Path(str(spec.root)), classes) if spec.name == "folder" else dataset_classes(spec, classes)
        return self if own is classes else replace(self, protocol=replace(self.protocol, classes=own, is_coarser=True))

    @property
    def size(self) -> Size | None:
        return self.domain.size if self.domain else None

    def open(self, config: Config | None, root: Path | None = None) -> Reader:
        """Below the data `root`, or else the run's."""
        classes = self.protocol.classes if isinstance(self.protocol, LabelProtocol) else None
        if self.spec.name == "folder":
            return ScoredFolder(Path(str(self.spec.root)), classes)
        return open_dataset(
            self.spec,
            data_root=root or data_root(config),
            cache_dir=Path((config or Config).cache_dir),
            classes=classes or class_set("7"),
            size=self.size or (MIN_SIDE, MIN_SIDE),  # matters only to worlds and footage, which have a domain
            preprocess=self.domain.preprocess if self.domain else None,
        )


def folder_sets(folders: Sequence[Path], protocol: Protocol) -> list[ScoringSet[Protocol]]:
    """Each is named by its path below the folder that holds them all."""
    paths = list(dict.fromkeys(Path(os.path.abspath(folder)) for folder in folders))  # noqa: PTH100 (keeps links' names)
    above = os.path.commonpath([path.parent for path in paths])
    specs = {str(path.relative_to(above)): DatasetSpec("folder", root=str(path)) for path in paths}
    return [ScoringSet(name, spec, protocol).in_own_classes() for name, spec in specs.items()]


def label_sets(
    config: Config | None, protocol: LabelProtocol, names: Sequence[str] = (), split: str | None = None
) -> list[ScoringSet]:
    """The sets of the domains or benchmarks in `names`; without names, of every target that has one."""
    domains = _domains(config)
    names = names or [name for name in (config.targets if config else ()) if domains[name].val_labels]
    if not names:
        reason = "No target of this run has `val_labels`" if config else "--predictions comes without a run"
        raise InputError(
            f"{reason}, so name what to score: --folder DIR, or --targets with any of {', '.join(LABEL_SETS)}."
        )
    sets = []
    for name in dict.fromkeys(names):
        domain = domains.get(name)
        spec = (domain and domain.val_labels) or LABEL_SETS.get(name)
        if spec is None:
            known = dict.fromkeys([*(key for key in domains if domains[key].val_labels), *LABEL_SETS])
            raise InputError(f"There are no labels to score {name!r} on. Choose from {', '.join(known)}.")
        # A reader's own default is its training split.
        usual = next((other.split for other in LABEL_SETS.values() if other.name == spec.name), None)
        if spec.name not in CUSTOM:
            spec = replace(spec, split=split or spec.split or usual)
        elif split:
            raise InputError(f"{name} is scored on the folder {spec.root}, which has no splits. Leave out --split.")
        sets.append(ScoringSet(name, spec, protocol, domain).in_own_classes())
    return sets


def own_depth_sets(config: Config | None) -> list[ScoringSet]:
    """The `val_depth` of every domain that has one."""
    sets = []
    for name, domain in _domains(config).items():
        if spec := domain.val_depth:
            spec = replace(spec, split=spec.split or DEPTH_SPLITS.get(spec.name))
            sets.append(ScoringSet(name, spec, usual_protocol(spec.name), domain))
    return sets


def depth_benchmark(config: Config | None, protocol_name: str | None, split: str | None) -> ScoringSet:
    """KITTI, unless the protocol is another dataset's. What is not given is the run's, or else standard."""
    protocol = DEPTH_PROTOCOLS.get(protocol_name or "")
    if protocol is None and split in ("eigen", "eigen_benchmark"):
        protocol = DEPTH_PROTOCOLS["eigen" if split == "eigen" else "eigen-improved"]
    for own in own_depth_sets(config):
        if own.spec.name in ([protocol.dataset] if protocol else KITTI):
            spec = replace(own.spec, split=split or own.spec.split)
            return replace(own, spec=spec, protocol=protocol or own.protocol)

    protocol = protocol or DEPTH_PROTOCOLS["eigen"]
    dataset = str(protocol.dataset)
    spec, family = DatasetSpec(dataset, split or DEPTH_SPLITS[dataset]), KITTI if dataset in KITTI else (dataset,)
    for name, domain in _domains(config).items():  # one that reads this dataset knows its folder and size
        for known in (domain.val_depth, domain.video, domain.stills):
            if known and known.name in family:
                return ScoringSet(name, replace(spec, root=known.root), protocol, domain)
    return ScoringSet("kitti" if dataset in KITTI else dataset, spec, protocol)


def _domains(config: Config | None) -> dict[str, Domain]:
    return config.domains if config else {}
