"""The class sets, and what each dataset's raw label ids mean in them."""

from collections.abc import Mapping, Sequence
from colorsys import hsv_to_rgb
from dataclasses import dataclass, field, replace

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
    contents: tuple[frozenset[str], ...] = field(repr=False, compare=False)
    """Which of the 19 classes each class holds. A new class holds none of them, and has a mark of its own instead."""
    wholes: Mapping[str, frozenset[str]] = field(default_factory=dict, repr=False, compare=False)
    """By the name of a new class, the contents of the class that it is part of."""

    def __len__(self) -> int:
        return len(self.names)

    def index(self, name: str) -> int:
        return self.names.index(name)

    def is_new(self, index: int) -> bool:
        return self.contents[index].isdisjoint(_FINE_COLOURS)

    def table(self, dataset: str) -> NDArray[np.uint8]:
        """The class index of each raw id of a built-in `dataset`."""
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

    def owner(self, content: frozenset[str] | None) -> int | None:
        """The class that holds all of `content`, if there is one."""
        return next((index for index, own in enumerate(self.contents) if content and content <= own), None)

    def groups(self, coarser: "ClassSet") -> list[list[int]]:
        """For each class of `coarser`, the indices of those that it covers in this set.

        A new class that `coarser` lacks goes with the class that it is part of, or with none.
        """
        groups: list[list[int]] = [[] for _ in coarser.names]
        for index, (name, content) in enumerate(zip(self.names, self.contents, strict=True)):
            owner = coarser.owner(content)
            if owner is None and any(content & other for other in coarser.contents):
                raise InputError(f"The class set {coarser.name!r} divides {name}, which the heads predict as one.")
            owner = coarser.owner(self.wholes.get(name)) if owner is None else owner
            if owner is not None:
                groups[owner].append(index)
        if lacking := [name for name, group in zip(coarser.names, groups, strict=True) if not group]:
            raise InputError(f"The class {lacking[0]} covers none of the set {self.name!r}, which the heads predict.")
        return groups

    def with_new_classes(self, other: "ClassSet") -> "ClassSet":
        """This set, followed by the new classes of `other`."""
        new = [index for index in range(len(other)) if other.is_new(index)]
        return replace(
            self,
            names=(*self.names, *(other.names[index] for index in new)),
            colours=(*self.colours, *(other.colours[index] for index in new)),
            contents=(*self.contents, *(other.contents[index] for index in new)),
            wholes=other.wholes,
        )

    def cityscapes_ids(self) -> NDArray[np.uint8]:
        """The Cityscapes label id of each class, (K,), as its test server expects them."""
        ids = dict(zip(_FINE_COLOURS, _CITYSCAPES_IDS, strict=True))
        if not set(self.names) <= set(ids):
            raise InputError(f"The classes of set {self.name!r} have no Cityscapes label ids; 16 and 19 do.")
        return np.array([ids[name] for name in self.names], np.uint8)


def _contents(names: Sequence[str], cityscapes: Mapping[int, str | None]) -> tuple[frozenset[str], ...]:
    owners = {fine: cityscapes.get(raw) for fine, raw in zip(_FINE_COLOURS, _CITYSCAPES_IDS, strict=True)}
    return tuple(frozenset([fine for fine in owners if owners[fine] == name] or [f"new {name}"]) for name in names)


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
    contents = _contents(names, meanings["cityscapes"])
    return ClassSet(name, names, tuple(colours[label] for label in names), meanings, contents)


_CLASS_SETS = {
    classes.name: classes
    for classes in (
        _built("7", _COARSE_COLOURS, _COARSE),
        _built("7-mtda", _COARSE_COLOURS, _COARSE, changes=_MTDA_CHANGES),
        _built("16", _FINE_COLOURS, _FINE, without=("terrain", "truck", "train")),
        _built("19", _FINE_COLOURS, _FINE),
    )
}


BUILT_IN_CONTENTS = {
    name: content
    for level in (_CLASS_SETS["7"], _CLASS_SETS["19"])
    for name, content in zip(level.names, level.contents, strict=True)
}
BUILT_IN_NAMES = tuple(BUILT_IN_CONTENTS)
"""What a class of one's own may cover: the names of the 7-class and the 19-class set."""


@dataclass
class OwnClass:
    name: str
    covers: list[str] | None = None
    """The built-in classes whose pixels teach it, in the virtual world and in public datasets.

    By default the one of the same name, if there is one.
    """
    colour: tuple[int, int, int] | None = None
    """RGB, for pictures. By default that of the first class that it covers."""
    part_of: str | None = None
    """For a new class, which covers none: the class that it is carved out of, and that other datasets label it as."""

    def __post_init__(self) -> None:
        if self.covers is None:
            self.covers = [self.name] if self.name in BUILT_IN_NAMES else []
        if unknown := [name for name in self.covers if name not in BUILT_IN_NAMES]:
            raise ValueError(
                f"{self.name} covers {unknown[0]}, but the built-in classes are {', '.join(BUILT_IN_NAMES)}"
            )
        if self.part_of and self.covers:
            raise ValueError(f"{self.name} covers {self.covers[0]}, and `part_of` is for a class that covers none")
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
                raise InputError(
                    f"The classes {owners[covered]} and {own.name} both cover {covered}. "
                    f"To carve a new class out of it, write `{own.name}: {{part_of: {covered}}}`."
                )
        usual = [(_COARSE_COLOURS | _FINE_COLOURS)[covered] for covered in own.covers or ()]
        red, green, blue = (round(255 * x) for x in hsv_to_rgb((0.1 + 0.382 * index) % 1, 0.7, 1))
        colours.append(own.colour or next((x for x in usual if x not in colours), (red, green, blue)))

    meanings: dict[str, dict[int, str | None]] = {}
    for dataset in _FINE if owners.keys() - _COARSE_COLOURS.keys() else _COARSE:
        meanings[dataset] = {}
        for level in ("7", "19"):  # the finer comes last, so `car` is taken out of `vehicle`
            known = _CLASS_SETS[level].meanings.get(dataset, {})
            meanings[dataset] |= {raw: owners[name] for raw, name in known.items() if name in owners}
    result = ClassSet("own", names, tuple(colours), meanings, _contents(names, meanings["cityscapes"]))
    return replace(result, wholes={own.name: _whole(result, own.name, own.part_of) for own in classes if own.part_of})


def _whole(classes: ClassSet, name: str, part_of: str) -> frozenset[str]:
    content = (BUILT_IN_CONTENTS | dict(zip(classes.names, classes.contents, strict=True))).get(part_of, frozenset())
    if (owner := classes.owner(content)) is None or classes.is_new(owner):
        known = [other for index, other in enumerate(classes.names) if not classes.is_new(index)]
        raise InputError(f"{name} is `part_of` {part_of}, which must lie within one of {', '.join(known)}.")
    return content


def class_set(classes: str | Sequence[OwnClass]) -> ClassSet:
    """A built-in set by its name, or a set of one's own."""
    if not isinstance(classes, str):
        return _own(classes)
    if classes not in _CLASS_SETS:
        raise InputError(f"There is no class set {classes!r}. Choose from {list(_CLASS_SETS)}, or list your own.")
    return _CLASS_SETS[classes]
