"""Which frames a command scores: those that the run names, or a public benchmark's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from perception.config.run import MIN_SIDE, Config, Domain
from perception.evaluation.depth import PROTOCOLS, DepthProtocol, usual_protocol
from perception.ranks import Ranks
from perception_datasets.camera import Size
from perception_datasets.catalogue import open_dataset
from perception_datasets.classes import ClassSet
from perception_datasets.custom.preprocessing import Rig
from perception_datasets.errors import InputError
from perception_datasets.public.layout import LayoutReader
from perception_datasets.reader import Reader
from perception_datasets.sample import Field
from perception_datasets.spec import OWN, Dataset

KITTI = ("kitti_raw", "kitti_improved")
DEPTH_SPLITS = {"kitti_raw": "eigen", "kitti_improved": "eigen_benchmark", "cityscapes": "test"}
"""By dataset, the split on which depth is published."""
LABEL_SETS = {
    "cityscapes": Dataset("cityscapes", "val"),
    "idd": Dataset("idd", "val"),
    "mapillary": Dataset("mapillary", "val"),
    "bdd100k": Dataset("bdd100k", "val"),
    "kitti": Dataset("kitti_semantics", "training"),
    "camvid": Dataset("camvid", "test"),
    "camvid_day": Dataset("camvid", "test_day"),
    "camvid_dusk": Dataset("camvid", "test_dusk"),
}
"""What a target's name means when no run defines it."""


@dataclass(frozen=True)
class ScoringSet:
    name: str
    spec: Dataset
    size: Size | None = None
    """The network's input: its domain's size, or None for a dataset that the run has not met."""
    rig: Rig | None = None
    """Its domain's, for a labelled folder of the user's own."""

    def open(self, data_root: Path, cache_dir: Path, classes: ClassSet, ranks: Ranks) -> Reader:
        """The main rank goes first, so that a world is rendered, or a list downloaded, only once."""
        size = self.size or (MIN_SIDE, MIN_SIDE)  # matters only to worlds and footage, which have a domain
        for my_turn in (ranks.is_main, not ranks.is_main):
            with ranks.together():
                if my_turn:
                    reader = open_dataset(
                        self.spec, data_root=data_root, cache_dir=cache_dir, classes=classes, size=size, rig=self.rig
                    )
        return reader


def require(reader: Reader, field: Field) -> None:
    if field not in reader.offers:
        if isinstance(reader, LayoutReader) and field in reader.holds:
            reader.path(0, field)  # an archive is missing, and this says which file and where to get it
        raise InputError(f"Scoring needs each frame's {field}, and {reader.keys[0]} comes without.")


def label_sets(config: Config | None, names: Sequence[str], split: str | None = None) -> list[ScoringSet]:
    """The sets of the domains or benchmarks in `names`; without names, of every target that has one."""
    domains = _domains(config)
    names = names or [name for name in (config.targets if config else ()) if domains[name].val_labels]
    if not names:
        reason = "No target of this run has `val_labels`" if config else "--predictions comes without a run"
        raise InputError(f"{reason}, so name what to score: --targets with any of {', '.join(LABEL_SETS)}.")
    sets = []
    for name in dict.fromkeys(names):
        domain = domains.get(name)
        spec = (domain and domain.val_labels) or LABEL_SETS.get(name)
        if spec is None:
            known = dict.fromkeys([*(key for key in domains if domains[key].val_labels), *LABEL_SETS])
            raise InputError(f"There are no labels to score {name!r} on. Choose from {', '.join(known)}.")
        # A reader's own default is its training split.
        usual = next((other.split for other in LABEL_SETS.values() if other.name == spec.name), None)
        if spec.name not in OWN:
            spec = replace(spec, split=split or spec.split or usual)
        elif split:
            raise InputError(f"{name} is scored on the folder {spec.root}, which has no splits. Leave out --split.")
        sets.append(ScoringSet(name, spec, domain.size, domain.rig) if domain else ScoringSet(name, spec))
    return sets


def own_depth_sets(config: Config | None) -> list[tuple[ScoringSet, DepthProtocol]]:
    """The `val_depth` of every domain that has one."""
    sets = []
    for name, domain in _domains(config).items():
        if spec := domain.val_depth:
            spec = replace(spec, split=spec.split or DEPTH_SPLITS.get(spec.name))
            sets.append((ScoringSet(name, spec, domain.size), usual_protocol(spec.name)))
    return sets


def depth_benchmark(
    config: Config | None, protocol_name: str | None, split: str | None
) -> tuple[ScoringSet, DepthProtocol]:
    """KITTI, unless the protocol is another dataset's. What is not given is the run's, or else standard."""
    protocol = PROTOCOLS.get(protocol_name or "")
    if protocol is None and split in ("eigen", "eigen_benchmark"):
        protocol = PROTOCOLS["eigen" if split == "eigen" else "eigen-improved"]
    for own, usual in own_depth_sets(config):
        if own.spec.name in ([protocol.dataset] if protocol else KITTI):
            return replace(own, spec=replace(own.spec, split=split or own.spec.split)), protocol or usual

    protocol = protocol or PROTOCOLS["eigen"]
    dataset = str(protocol.dataset)
    spec, family = Dataset(dataset, split or DEPTH_SPLITS[dataset]), KITTI if dataset in KITTI else (dataset,)
    for name, domain in _domains(config).items():  # one that reads this dataset knows its folder and size
        for known in (domain.val_depth, domain.video, domain.stills):
            if known and known.name in family:
                return ScoringSet(name, replace(spec, root=known.root), domain.size), protocol
    return ScoringSet("kitti" if dataset in KITTI else dataset, spec), protocol


def _domains(config: Config | None) -> dict[str, Domain]:
    return config.targets | config.sources if config else {}
