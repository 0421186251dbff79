"""Labels that are coarser than a run's classes, such as `vehicle` where the run has `car` and `bus`."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from perception_datasets.classes import BUILT_IN_CONTENTS, IGNORE, ClassSet, class_set
from perception_datasets.errors import InputError

OTHER = "other"
"""The label of every class that a dataset does not name."""
OTHER_COLOUR = (90, 90, 90)
Ids = str | Mapping[int, str]
"""A key of `RAW_IDS`, or the label of each raw id."""


def label_members(classes: ClassSet, labels: Iterable[str], built_in: bool = False) -> dict[str, list[int]]:
    """The classes that each of a dataset's `labels` may be.

    A finer label takes its classes out of a coarser one: beside `car`, `vehicle` means the other vehicles.
    The name of one of `classes` means that class, unless the labels are `built_in`.
    """
    labels = list(dict.fromkeys(labels))
    members = {label: _covered(classes, label, built_in) for label in labels}
    taken = {group[0] for group in members.values() if len(group) == 1}
    members = {label: x if len(x) == 1 else [k for k in x if k not in taken] for label, x in members.items()}
    if OTHER in labels and OTHER not in classes.names:
        members[OTHER] = sorted(set(range(len(classes))).difference(*members.values()))
    return members


def _covered(classes: ClassSet, label: str, built_in: bool) -> list[int]:
    if label in classes.names and not built_in:
        return [classes.names.index(label)]
    if label in ("ignore", OTHER):
        return []
    if label not in BUILT_IN_CONTENTS:
        known = dict.fromkeys([*classes.names, *BUILT_IN_CONTENTS, OTHER, "ignore"])
        raise InputError(f"There is no class {label!r}. Choose from {', '.join(known)}.")
    content = BUILT_IN_CONTENTS[label]
    touched = {index: own for index, own in enumerate(classes.contents) if own & content}
    for index, own in touched.items():
        if not (own <= content or content <= own):
            raise InputError(
                f"Labels of {label!r} cannot give the class set {classes.name!r}: they do not tell its class "
                f"{classes.names[index]} from the others, since that lies partly within {label} and partly outside."
            )
    return list(touched)


def label_indices(classes: ClassSet, labels: Iterable[str], built_in: bool = False) -> dict[str, int]:
    """What readers give for each label. For one that may be several classes, the first of those stands for all."""
    return {label: min(x, default=IGNORE) for label, x in label_members(classes, labels, built_in).items()}


def raw_table(classes: ClassSet, ids: Ids) -> NDArray[np.uint8]:
    """The class index of each raw id of a dataset."""
    if isinstance(ids, str) and ids in classes.meanings:
        return classes.table(ids)
    labels = _coarse_labels(ids) if isinstance(ids, str) else ids
    indices = label_indices(classes, labels.values(), built_in=isinstance(ids, str))
    return np.array([indices[labels[raw]] if raw in labels else IGNORE for raw in range(max(255, *labels) + 1)], "u1")


def _coarse_labels(dataset: str) -> dict[int, str]:
    return {raw: label for raw, label in class_set("7").meanings[dataset].items() if label}


def told_apart(classes: ClassSet, ids: Ids) -> ClassSet:
    """`classes` as far as a dataset with these `ids` tells them apart.

    The classes of one label become one class. A new class that no label names is left out, since the dataset
    cannot know it.
    """
    labels: list[str] = []
    if not isinstance(ids, str):
        labels = list(ids.values())
    elif ids not in classes.meanings:
        labels = list(_coarse_labels(ids).values())
    members = label_members(classes, labels, built_in=isinstance(ids, str))
    joined = {label: group for label, group in members.items() if len(group) > 1}
    seven = class_set("7")
    if joined and set(labels) <= {*seven.names, "ignore"}:  # labels in the 7 classes, of which some may not occur
        parts = zip(seven.names, seven.contents, strict=True)
        joined = {name: [k for k, own in enumerate(classes.contents) if own <= whole] for name, whole in parts} | joined

    names = {index: label for label, group in joined.items() if len(group) > 1 for index in group}
    named = {index for group in members.values() for index in group}
    contents: dict[str, frozenset[str]] = {}
    for index, own in enumerate(classes.names):
        if index in named or not classes.is_new(index):
            name = names.setdefault(index, own)
            contents[name] = contents.get(name, frozenset()) | classes.contents[index]
    if tuple(contents.values()) == classes.contents:
        return classes
    for usual in (seven, class_set("19")):
        if set(contents.values()) == set(usual.contents):
            return usual
    colours = dict(zip(seven.names + classes.names, seven.colours + classes.colours, strict=True))
    renamed = {classes.names[index]: name for index, name in names.items()}
    meanings = {key: {raw: renamed.get(str(x)) for raw, x in table.items()} for key, table in classes.meanings.items()}
    return ClassSet(
        "own", tuple(contents), tuple(colours.get(x, OTHER_COLOUR) for x in contents), meanings, (*contents.values(),)
    )
