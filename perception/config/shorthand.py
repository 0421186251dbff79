"""The short forms of a config, written out as plain settings. What is malformed is left for validation to name.

use_targets: [day, dusk]     keep only these of the targets
footage: PATH                a domain's `video` and `stills`
photos: PATH                 a domain's `stills`
camera: {file: PATH}         the numbers in a calibration file
classes: {name: [covers]}    a list of `OwnClass`
add_classes: [name]          the same, appended to `classes`
table: "7"                   a labelled folder's ids are the indices of that class set, or `cityscapes`' label ids
"""

import os
import unicodedata
from pathlib import Path
from typing import Any

from perception.config.run import ROLES, Config
from perception.config.validation import Settings, section, validated
from perception_datasets import CUSTOM, ClassSet, InputError, class_set
from perception_datasets.camera.calibration import read_calibration
from perception_datasets.classes import BUILT_IN_CONTENTS, RAW_IDS, OwnClass

VALIDATION_SEED = 1000
"""Of a world that is scored. With the default seed it would show the streets that train."""


def domain_settings(settings: Settings) -> dict[str, Settings]:
    """By their place in the config, such as `targets.day`."""
    groups = {group: section(settings, group) for group in ("sources", "targets")}
    return {f"{group}.{name}": section(domains, name) for group, domains in groups.items() for name in domains}


def anchor_paths(settings: Settings, folder: Path) -> None:
    """Make the paths of the user's own files absolute, taking relative ones from `folder`."""
    if isinstance(teacher := settings.get("teacher"), str | Path):
        located = _located(str(teacher), folder)
        is_named = str(teacher).startswith("hf:") or (teacher == "base" and not Path(located, "config.yaml").exists())
        settings["teacher"] = teacher if is_named else located
    for place, domain in domain_settings(settings).items():
        holders = [
            (domain, "footage"),
            (domain, "photos"),
            (domain.get("camera"), "file"),
            (domain.get("mask"), "image"),
        ]
        holders += [(domain[role], "root") for role in ROLES if section(domain, role).get("name") in CUSTOM]
        for holder, key in holders:
            if isinstance(holder, dict) and (text := holder.get(key)) is not None:
                if not isinstance(text, str | Path) or not str(text).strip():
                    raise InputError(f"{place}: `{key}` takes one path, not {text!r}. Put a number or date in quotes.")
                holder[key] = _located(str(text), folder)


def _located(text: str, folder: Path) -> str:
    # Windows parts folders with a backslash, and macOS spells an accent as two characters.
    text = text.replace("\\", "/")
    text = str(Path(text).expanduser()) if text.startswith("~/") else text  # ~clip.mp4 is no user's home
    spellings = (text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text))
    paths = [os.path.normpath(folder.resolve() / spelling) for spelling in spellings]
    return next(filter(os.path.exists, paths), paths[0])


def expand_shorthand(settings: Settings) -> None:
    _select_targets(settings)
    for place, domain in domain_settings(settings).items():
        _expand_files(domain, place)
        _expand_calibration(section(domain, "camera"), place)
        for dataset in (section(domain, "val_labels"), section(domain, "val_depth")):
            if dataset.get("name") == "world" and isinstance(dataset.get("world") or {}, dict):
                dataset["world"] = {"seed": VALIDATION_SEED} | (dataset.get("world") or {})
        for role in ROLES:
            _expand_table(section(domain, role), f"{place}.{role}")
    add_classes(settings)
    has_own_classes = isinstance(settings.get("classes"), dict | list)
    if has_own_classes:
        settings["classes"] = listed_classes(settings["classes"])
    is_for_targets = any(domain.get("for_targets") for domain in domain_settings(settings).values())
    _carry_class_weights(settings, drop_rest=has_own_classes or is_for_targets or bool(settings.get("init_from")))


def _select_targets(settings: Settings) -> None:
    chosen = validated(list[str] | None, settings.pop("use_targets", None), "use_targets")
    targets = section(settings, "targets")
    if chosen is None:
        return
    if unknown := set(chosen) - set(targets):
        raise InputError(f"use_targets names {sorted(unknown)}, but the targets are {list(targets)}.")
    kept = [*chosen, str(settings.get("use_as_source"))]
    settings["targets"] = {name: targets[name] for name in kept if name in targets}


def _expand_files(domain: Settings, place: str) -> None:
    """`footage` and `photos` stay in `domain` until it is fitted to them."""
    stills = None if domain.get("stills") is None else section(domain, "stills").get("name", "")
    if footage := domain.get("footage"):
        domain["video"] = {"name": "footage", "root": footage}
        if stills in (None, "footage"):
            domain["stills"] = {"name": "footage", "root": footage}
    if photos := domain.get("photos"):
        if stills not in (None, "footage", "photos"):
            raise InputError(f"{place} has both `photos` and `stills`. Give one of them.")
        domain["stills"] = {"name": "photos", "root": photos}


def _expand_calibration(camera: Settings, place: str) -> None:
    if file := camera.pop("file", None):
        if others := [key for key, value in camera.items() if key not in ("mount_height", "tilt") and value]:
            raise InputError(f"{place}.camera has both a `file` and `{others[0]}`. Give one of them.")
        mount = {key: camera[key] for key in ("mount_height", "tilt") if camera.get(key) is not None}
        camera |= {key: value for key, value in vars(read_calibration(Path(file))).items() if value is not None} | mount


def listed_classes(classes: dict | list) -> list[Any]:
    if isinstance(classes, list):
        return [entry if isinstance(entry, dict) else {"name": entry} for entry in classes]
    listed = []
    for name, entry in classes.items():
        covers = [entry] if isinstance(entry, str) else entry
        listed.append({"name": name} | (entry if isinstance(entry, dict) else {"covers": covers}))
    return listed


def run_classes(settings: Settings) -> ClassSet:
    given = settings.get("classes", Config.classes)
    if isinstance(given, dict | list):
        return class_set(validated(list[OwnClass], listed_classes(given), "classes"))
    return class_set(validated(str, given, "classes"))


def add_classes(settings: Settings) -> None:
    """Appends `add_classes` to `classes`. One that is there already keeps its place."""
    added = validated(dict | list | str | None, settings.pop("add_classes", None), "add_classes")
    if not added:
        return
    given = settings.get("classes")
    present = listed_classes(given if isinstance(given, dict | list) else list(run_classes(settings).names))
    entries = [*present, *listed_classes([added] if isinstance(added, str) else added)]
    settings["classes"] = list({str(entry.get("name")): entry for entry in entries}.values())


def _expand_table(dataset: Settings, place: str) -> None:
    if not isinstance(name := dataset.get("table"), str | int):
        return
    if name == "cityscapes":
        labels = class_set("19").meanings[name]
        dataset["table"] = {str(raw): labels.get(raw, "ignore") for raw in RAW_IDS[name]}
    elif str(name) in ("7", "16", "19"):
        dataset["table"] = {str(index): label for index, label in enumerate(class_set(str(name)).names)}
    else:
        raise InputError(f"{place}.table maps ids or colours to classes, or is 7, 16, 19 or cityscapes. Not {name!r}.")


def _carry_class_weights(settings: Settings, drop_rest: bool) -> None:
    """A preset weighs built-in classes. Each weight goes to the run's classes that lie within that one."""
    classes = run_classes(settings)
    for term in ("source_labels", "source_depth", "coast"):
        weights = section(section(settings, term), "class_weights")
        for name in [name for name in weights if name in BUILT_IN_CONTENTS and name not in classes.names]:
            within = [
                own for own, x in zip(classes.names, classes.contents, strict=True) if x <= BUILT_IN_CONTENTS[name]
            ]
            for own in within:
                weights.setdefault(own, weights[name])
            if within or drop_rest:
                del weights[name]
