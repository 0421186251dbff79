"""The short forms in which a config names its user's own files, written out as plain settings.

All that is read from those files goes into the settings, so a saved config loads without them.
"""

import os
import unicodedata
from dataclasses import asdict
from pathlib import Path
from typing import Any

from perception.config import fitting
from perception.config.checks import Settings, merged, validated
from perception.config.run import ROLES
from perception_datasets.camera import Size
from perception_datasets.camera.calibration import read_calibration
from perception_datasets.classes import BUILT_IN_NAMES, OwnClass, class_set
from perception_datasets.custom.footage import find_clips, find_photos, frame_size, usual_size
from perception_datasets.custom.labelled import find_pictures
from perception_datasets.custom.preprocessing import Mask, Optics, Rig
from perception_datasets.custom.tilt import measure_tilt
from perception_datasets.errors import InputError
from perception_datasets.spec import OWN, Dataset


def anchor_paths(settings: Settings, folder: Path) -> None:
    """Make the paths of the user's own files absolute, taking relative ones from `folder`."""
    for place, domain in _domains(settings).items():
        holders = [
            (domain, "footage"),
            (domain, "photos"),
            (domain.get("camera"), "file"),
            (domain.get("mask"), "image"),
        ]
        holders += [(domain[role], "root") for role in ROLES if _part(domain, role).get("name") in OWN]
        for holder, key in holders:
            if isinstance(holder, dict) and (text := holder.get(key)) is not None:
                if not isinstance(text, str | Path) or not str(text).strip():
                    raise InputError(f"{place}: `{key}` takes one path, not {text!r}. Put a number or date in quotes.")
                holder[key] = _located(str(text), folder)


def _located(text: str, folder: Path) -> str:
    # Windows parts folders with a backslash, and macOS spells an accent as two characters.
    spellings = (text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text))
    paths = [os.path.normpath(folder.resolve() / _home(x.replace("\\", "/"))) for x in spellings]
    return next(filter(os.path.exists, paths), paths[0])


def _home(text: str) -> Path:
    """`~clip.mp4` is a file's name, and no user's home."""
    return Path(text).expanduser() if text.startswith("~/") else Path(text)


def write_out(settings: Settings) -> None:
    """Replace every short form in `settings`. What is malformed is left for validation to name."""
    if isinstance(chosen := settings.get("use_targets"), list) and set(map(str, chosen)) <= set(
        _part(settings, "targets")
    ):
        kept = [*map(str, chosen), settings.get("use_as_source")]
        settings["targets"] = {name: domain for name, domain in _part(settings, "targets").items() if name in kept}
    views = {}
    for place, domain in _domains(settings).items():
        if (view := _write_out_domain(domain, place)) and place.startswith("targets."):
            views[place.removeprefix("targets.")] = view

    has_own_classes = isinstance(settings.get("classes"), dict | list)
    if has_own_classes:
        settings["classes"] = _listed(settings["classes"])
    sources, follows = _part(settings, "sources"), False
    for name in list(sources):
        if _part(sources, name).pop("for_targets", False):
            follows, template = True, sources.pop(name)
            for key, world in fitting.worlds(name, template, views).items():
                sources[key] = merged(world, _part(sources, key))
    if follows and not any(_part(settings["targets"], name).get("video") for name in settings["targets"]):
        for stage in _part(settings, "stages"):
            _part(_part(settings["stages"], stage), "weights").pop("sfm", None)
    if has_own_classes or follows:
        _carry_class_weights(settings)


def _part(settings: Settings, key: str) -> Settings:
    return settings[key] if isinstance(settings.get(key), dict) else {}


def _domains(settings: Settings) -> dict[str, Settings]:
    groups = {group: _part(settings, group) for group in ("sources", "targets")}
    return {f"{group}.{name}": _part(domains, name) for group, domains in groups.items() for name in domains}


def _write_out_domain(domain: Settings, place: str) -> fitting.View | None:
    """Returns how the network sees through the domain's camera, if it has one."""
    footage, photos, stills = domain.pop("footage", None), domain.pop("photos", None), domain.get("stills")
    is_short = stills is None or _part(domain, "stills").get("name") in ("footage", "photos")
    if photos and not is_short:
        raise InputError(f"{place} has both `photos` and `stills`. Give one of them.")
    if footage:
        domain["video"] = {"name": "footage", "root": footage}
        if stills is None or _part(domain, "stills").get("name") == "footage":
            domain["stills"] = dict(domain["video"])
    if photos:
        domain["stills"] = {"name": "photos", "root": photos}
    roles = [role for role in ("video", "stills") if _part(domain, role).get("name") in OWN]
    if not roles:
        return None

    camera = _part(domain, "camera")
    if file := camera.pop("file", None):
        if others := [key for key, value in camera.items() if key not in ("mount_height", "tilt") and value]:
            raise InputError(f"{place}.camera has both a `file` and `{others[0]}`. Give one of them.")
        calibrated = read_calibration(Path(file))
        camera |= asdict(calibrated.camera) | {"distortion": calibrated.distortion, "fisheye": calibrated.fisheye}
    optics = validated(Optics | None, domain.get("camera"), f"{place}.camera")
    spec = validated(Dataset, domain[roles[0]], f"{place}.{roles[0]}")
    if spec.name == "footage" and optics is None:
        raise InputError(f"{place} needs its `camera`, such as {{fov: 90, mount_height: 1.4}}: none is assumed.")

    size = validated(Size | None, domain.get("size"), f"{place}.size")
    mask = validated(Mask | None, domain.get("mask"), f"{place}.mask")
    camera_lacks_size = optics and optics.fx and not optics.width
    if size and not (footage or photos or camera_lacks_size):  # as in a saved config, which needs no file
        shape = (optics.width, optics.height) if optics and optics.width else size
    else:
        shape = _shape(spec, Rig(mask=mask))
    pinhole = optics and optics.lens(shape, f"{place}.camera").camera
    if camera_lacks_size:
        camera["width"], camera["height"] = shape
    if footage or photos or size is None:
        domain["size"] = size = size or fitting.training_size(shape, pinhole)
        domain |= {key: value for key, value in fitting.sampling(size).items() if key not in domain}
    if footage and optics.tilt is None:
        rig = Rig(validated(Optics, camera, f"{place}.camera"), mask)
        camera["tilt"] = measure_tilt(find_clips(Path(footage), rig), rig, size)
    return pinhole and fitting.View(pinhole, size, optics.mount_height, camera.get("tilt") or 0.0)


def _shape(spec: Dataset, rig: Rig) -> Size:
    root = Path(str(spec.root))
    if spec.name == "footage":
        return frame_size(find_clips(root, rig)[0])
    return usual_size(find_photos(root, rig) if spec.name == "photos" else [*find_pictures(root / "images").values()])


def _listed(classes: dict | list) -> list[Any]:
    """From a list of names, or from names with what each covers, to the fields of `OwnClass`."""
    if isinstance(classes, list):
        return [entry if isinstance(entry, dict) else {"name": entry} for entry in classes]
    return [
        {
            "name": name,
            **(entry if isinstance(entry, dict) else {"covers": [entry] if isinstance(entry, str) else entry}),
        }
        for name, entry in classes.items()
    ]


def _carry_class_weights(settings: Settings) -> None:
    """A preset weighs built-in classes. Each weight goes to the run's classes that lie within that one."""
    given = settings.get("classes", "7")
    classes = class_set(validated(list[OwnClass] if isinstance(given, list) else str, given, "classes"))

    def ids(name: str, *sets: Any) -> set[int]:
        return {raw for each in sets for raw, meaning in each.meanings["cityscapes"].items() if meaning == name}

    for term in ("source_labels", "source_depth", "coast"):
        weights = _part(_part(settings, term), "class_weights")
        for name in [name for name in weights if name in BUILT_IN_NAMES and name not in classes.names]:
            weight, within = weights.pop(name), ids(name, class_set("7"), class_set("19"))
            for own in classes.names:
                if set() < ids(own, classes) <= within:
                    weights.setdefault(own, weight)
