"""The class sets, and what each dataset's raw label ids mean in them."""

from collections.abc import Mapping, Sequence
from colorsys import hsv_to_rgb
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from perception_datasets.errors import InputError

IGNORE = 255
"""The label of a pixel that belongs to no class."""

Ids = int | Sequence[int]
"""The raw ids that make up one class."""


VKITTI_NAMES = (
    "Terrain", "Sky", "Tree", "Vegetation", "Building", "Road", "GuardRail", "TrafficSign",
    "TrafficLight", "Pole", "Misc", "Truck", "Car", "Van", "Undefined",
)  # fmt: skip
"""Virtual KITTI names its classes but does not number them. A position in this list is its raw id here."""

RAW_IDS: dict[str, Sequence[int]] = {
    "cityscapes": range(34),
    "gta5": range(35),
    "synthia": range(23),
    "idd": range(40),
    "mapillary": range(66),
    "bdd100k": (*range(19), 255),
    "vkitti": range(len(VKITTI_NAMES)),
    "camvid": range(12),
}
"""Every id that a dataset's makers define. Any other in a label file is an error."""

# Each table below has one entry per class, in the order of the class names.
# fmt: off
_FINE_COLOURS = {
    "road": (128, 64, 128), "sidewalk": (244, 35, 232), "building": (70, 70, 70), "wall": (102, 102, 156),
    "fence": (190, 153, 153), "pole": (153, 153, 153), "traffic light": (250, 170, 30),
    "traffic sign": (220, 220, 0), "vegetation": (107, 142, 35), "terrain": (152, 251, 152),
    "sky": (70, 130, 180), "person": (220, 20, 60), "rider": (255, 0, 0), "car": (0, 0, 142),
    "truck": (0, 0, 70), "bus": (0, 60, 100), "train": (0, 80, 100), "motorcycle": (0, 0, 230),
    "bicycle": (119, 11, 32),
}
_CITYSCAPES_IDS = (7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33)
_FINE: dict[str, Sequence[Ids]] = {
    "cityscapes": _CITYSCAPES_IDS,
    "gta5": _CITYSCAPES_IDS,
    "synthia": (3, 4, 2, 21, 5, 7, 15, 9, 6, 16, 1, 10, 17, 8, 18, 19, 20, 12, 11),
    "idd": (0, 3, 29, 20, 21, 26, 25, 24, 32, 5, 33, 6, 8, 12, 13, 14, 17, 9, 10),
    "mapillary": (13, 15, 17, 6, 3, 45, 48, (49, 50), 30, 29, 27, 19, (20, 21, 22), 55, 61, 54, 58, 57, 52),
    "bdd100k": range(19),
    "vkitti": (5, (), 4, (), (), 9, 8, 7, (2, 3), 0, 1, (), (), (12, 13), 11, (), (), (), ()),
}

_COARSE_COLOURS = {
    "flat": (128, 64, 128), "construction": (70, 70, 70), "object": (220, 220, 0), "nature": (107, 142, 35),
    "sky": (70, 130, 180), "human": (220, 20, 60), "vehicle": (0, 0, 142),
}
_CATEGORIES: tuple[Ids, ...] = (
    (7, 8), (11, 12, 13), (17, 19, 20), (21, 22), 23, (24, 25), (26, 27, 28, 31, 32, 33),
)
_COARSE: dict[str, tuple[Ids, ...]] = {
    "cityscapes": _CATEGORIES,
    "gta5": _CATEGORIES,
    "synthia": ((3, 4), (2, 5, 21), (7, 9, 15), (6, 16), 1, (10, 17), (8, 11, 12, 18, 19, 20)),
    "idd": ((0, 2, 3), (19, 20, 21, 29), range(23, 27), (5, 32), 33, (6, 8), range(9, 19)),
    "mapillary": (
        (*range(7, 16), 23, 24), (*range(2, 7), 16, 17, 18), range(43, 51), (29, 30), 27, range(19, 23),
        range(52, 63),
    ),
    "bdd100k": ((0, 1), (2, 3, 4), (5, 6, 7), (8, 9), 10, (11, 12), range(13, 19)),
    "vkitti": (5, 4, (7, 8, 9), (0, 2, 3), 1, (), (11, 12, 13)),
    "camvid": ((3, 4), (1, 7), (2, 6), 5, 0, (9, 10), 8),
}

# Where the releases of MTAF and CoaST depart from the above: terrain is flat in three datasets and
# ignored in IDD, and Cityscapes' caravans and trailers count.
_MTDA_CHANGES: dict[str, dict[int, str | None]] = {
    "cityscapes": {29: "vehicle", 30: "vehicle"},
    "gta5": {22: "flat"},
    "synthia": {16: "flat"},
    "idd": {5: None},
    "mapillary": {29: "flat"},
}
# fmt: on


@dataclass(frozen=True)
class ClassSet:
    name: str
    names: tuple[str, ...]
    colours: tuple[tuple[int, int, int], ...]
    """RGB, one per class."""
    meanings: Mapping[str, Mapping[int, str | None]] = field(repr=False, compare=False)
    """By dataset, the class name of each raw id. An id with none of `names` is ignored."""

    def __len__(self) -> int:
        return len(self.names)

    def table(self, dataset: str | Mapping[int, str]) -> NDArray[np.uint8]:
        """The class index of each raw id of a built-in `dataset`, or of ids with their class names."""
        if not isinstance(dataset, str):
            ids = range(max(255, *dataset) + 1)
            return np.array([self.index(dataset[raw]) if raw in dataset else IGNORE for raw in ids], np.uint8)
        if dataset not in self.meanings:
            usable = [name for name, other in _CLASS_SETS.items() if dataset in other.meanings]
            raise InputError(
                f"The labels of {dataset} cannot give the class set {self.name!r}, as they do not tell "
                f"its classes apart. Use one of {usable}."
            )
        table = np.full(256, IGNORE, np.uint8)
        for raw, name in self.meanings[dataset].items():
            if name in self.names:
                table[raw] = self.names.index(name)
        return table

    def index(self, name: str) -> int:
        """Of the class `name`, or of the one that covers that built-in class; `IGNORE` if none does."""
        if name in self.names:
            return self.names.index(name)
        if name != "ignore" and name not in BUILT_IN_NAMES:
            known = dict.fromkeys([*self.names, *BUILT_IN_NAMES, "ignore"])
            raise InputError(f"There is no class {name!r}. Choose from {', '.join(known)}.")
        indices = set(self.table("cityscapes")[list(built_in_ids(name))].tolist())
        if len(indices) > 1:
            raise InputError(f"Labels of {name!r} cannot give the class set {self.name!r}, which divides that class.")
        return indices.pop() if indices else IGNORE

    def groups(self, coarser: "ClassSet") -> list[list[int]]:
        """For each class of `coarser`, the indices of those that it covers in this set, which has Cityscapes' ids."""
        owners = coarser.table("cityscapes")[self.cityscapes_ids()]
        groups = [np.flatnonzero(owners == index).tolist() for index in range(len(coarser))]
        if lacking := [name for name, group in zip(coarser.names, groups, strict=True) if not group]:
            raise InputError(f"The class {lacking[0]} covers none of the set {self.name!r}, which the heads predict.")
        return groups

    def cityscapes_ids(self) -> NDArray[np.uint8]:
        """The Cityscapes label id of each class, (K,), as its test server expects them."""
        ids = dict(zip(_FINE_COLOURS, _CITYSCAPES_IDS, strict=True))
        if not set(self.names) <= set(ids):
            raise InputError(f"The classes of set {self.name!r} have no Cityscapes label ids; 16 and 19 do.")
        return np.array([ids[name] for name in self.names], np.uint8)


def _built(
    name: str,
    colours: Mapping[str, tuple[int, int, int]],
    tables: Mapping[str, Sequence[Ids]],
    without: tuple[str, ...] = (),
    changes: Mapping[str, Mapping[int, str | None]] | None = None,
) -> ClassSet:
    meanings: dict[str, dict[int, str | None]] = {dataset: {} for dataset in tables}
    for dataset, table in tables.items():
        for label, ids in zip(colours, table, strict=True):
            meanings[dataset].update(dict.fromkeys((ids,) if isinstance(ids, int) else ids, label))
        meanings[dataset].update((changes or {}).get(dataset, {}))
    names = tuple(label for label in colours if label not in without)
    return ClassSet(name, names, tuple(colours[label] for label in names), meanings)


_CLASS_SETS = {
    classes.name: classes
    for classes in (
        _built("7", _COARSE_COLOURS, _COARSE),
        _built("7-mtda", _COARSE_COLOURS, _COARSE, changes=_MTDA_CHANGES),
        _built("16", _FINE_COLOURS, _FINE, without=("terrain", "truck", "train")),
        _built("19", _FINE_COLOURS, _FINE),
    )
}


BUILT_IN_NAMES = tuple(_COARSE_COLOURS | _FINE_COLOURS)
"""What a class of one's own may cover: the names of the 7-class and the 19-class set."""


def built_in_ids(name: str) -> set[int]:
    """The Cityscapes label ids that make up one of `BUILT_IN_NAMES`."""
    tables = (_CLASS_SETS[level].meanings["cityscapes"] for level in ("7", "19"))
    return {raw for table in tables for raw, meaning in table.items() if meaning == name}


@dataclass
class OwnClass:
    name: str
    covers: list[str] | None = None
    """The built-in classes whose pixels teach it, in the virtual world and in public datasets.

    By default the one of the same name, if there is one.
    """
    colour: tuple[int, int, int] | None = None
    """RGB, for pictures. By default that of the first class that it covers."""

    def __post_init__(self) -> None:
        if self.covers is None:
            self.covers = [self.name] if self.name in BUILT_IN_NAMES else []
        if unknown := [name for name in self.covers if name not in BUILT_IN_NAMES]:
            raise ValueError(
                f"{self.name} covers {unknown[0]}, but the built-in classes are {', '.join(BUILT_IN_NAMES)}"
            )
        if not all(0 <= value <= 255 for value in self.colour or ()):
            raise ValueError(f"the colour of {self.name} needs values from 0 to 255")


def _own(classes: Sequence[OwnClass]) -> ClassSet:
    names = tuple(own.name for own in classes)
    if not 2 <= len(set(names)) == len(names) < IGNORE or "ignore" in names:
        raise InputError(f"`classes` needs 2 to {IGNORE - 1} different names, none of them `ignore`.")
    owners: dict[str, str] = {}
    colours: list[tuple[int, int, int]] = []
    for index, own in enumerate(classes):
        for covered in own.covers or ():
            if owners.setdefault(covered, own.name) != own.name:
                raise InputError(f"The classes {owners[covered]} and {own.name} both cover {covered}.")
        usual = [(_COARSE_COLOURS | _FINE_COLOURS)[covered] for covered in own.covers or ()]
        red, green, blue = (round(255 * x) for x in hsv_to_rgb((0.1 + 0.382 * index) % 1, 0.7, 1))
        colours.append(own.colour or next((x for x in usual if x not in colours), (red, green, blue)))

    meanings: dict[str, dict[int, str | None]] = {}
    for dataset in _FINE if owners.keys() - _COARSE_COLOURS.keys() else _COARSE:
        meanings[dataset] = {}
        for level in ("7", "19"):  # the finer comes last, so `car` is taken out of `vehicle`
            known = _CLASS_SETS[level].meanings.get(dataset, {})
            meanings[dataset] |= {raw: owners[name] for raw, name in known.items() if name in owners}
    return ClassSet("own", names, tuple(colours), meanings)


def class_set(classes: str | Sequence[OwnClass]) -> ClassSet:
    """A built-in set by its name, or a set of one's own."""
    if not isinstance(classes, str):
        return _own(classes)
    if classes not in _CLASS_SETS:
        raise InputError(f"There is no class set {classes!r}. Choose from {list(_CLASS_SETS)}, or list your own.")
    return _CLASS_SETS[classes]
