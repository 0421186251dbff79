"""From a preset or YAML file, and overrides, to a checked `Config`; and back. No image or video is opened."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from pydantic import TypeAdapter, ValidationError

from perception.config.continuing import keep_earlier
from perception.config.fitting import Survey, fit_to_cameras, teach_cameras
from perception.config.labelled import fit_labelled_sources
from perception.config.layers import laid_over
from perception.config.migration import migrate
from perception.config.run import Config
from perception.config.shared import find_shared, read_shared
from perception.config.shorthand import anchor_paths, expand_shorthand
from perception.config.student import fit_student, follow_teacher, has_targets
from perception.config.validation import Settings, explained
from perception_datasets import InputError
from perception_datasets.io.documents import parse_yaml, read_document

FORMAT = 1
"""The version of run folders: their config.yaml and their safetensors files."""
PRESETS = Path(str(files("perception") / "presets"))
NAMED_GROUPS = ("sources", "targets", "stages")
SAVED = "config.yaml"
"""The config in a run folder."""
_CONTINUES = "_continues"
"""Marks settings whose `init_from` a user gave. A saved config already holds all that it kept of that run."""

_SCHEMA = TypeAdapter(Config)
_plain = partial(_SCHEMA.dump_python, mode="json")


class _UniqueKeys(yaml.SafeLoader):
    """Plain YAML keeps the last of two equal keys, which would drop a pasted domain without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        counts = Counter(str(key.value) for key, _ in node.value)
        for key, _ in node.value:
            if counts[str(key.value)] > 1:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` appears twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def load_config(preset_or_file: str | Path, overrides: Mapping[str, Any] | None = None) -> Config:
    """A config that states its sizes, as presets and saved runs do. For any other, see `data.survey`."""
    return build_config(load_settings(preset_or_file, overrides), {}, preset_or_file)


def load_settings(preset_or_file: str | Path, overrides: Mapping[str, Any] | None = None) -> Settings:
    """Not yet validated. `overrides` maps dotted keys, such as `targets.kitti.batch`, to values."""
    settings = _overridden(_read(str(preset_or_file), Path(), ()), overrides or {})
    anchor_paths(settings, Path())
    if settings.pop(_CONTINUES, False) or "init_from" in (overrides or {}):
        earlier = Path(str(settings.get("init_from"))).expanduser() / SAVED
        if earlier.is_file():
            keep_earlier(settings, _read(str(earlier), Path(), ()), _located_data(settings.get("data_root")))
    if "teacher" in settings:
        _take_from_teacher(settings)
    for group in NAMED_GROUPS:
        if isinstance(settings.get(group), dict):  # null removes an entry that the base brought
            settings[group] = {name: entry for name, entry in settings[group].items() if entry is not None}
    expand_shorthand(settings)
    return settings


def _take_from_teacher(settings: Settings) -> None:
    """What a student's preset leaves null. A saved config leaves nothing so, and never needs its teacher to load."""
    teacher, lacks_targets = settings["teacher"], not has_targets(settings)
    if not (lacks_targets or settings.get("classes", "") is None):
        return
    if teacher is None:
        if settings.get("targets", {}) is None or settings.get("classes", "") is None:
            raise InputError("A student needs a teacher. Give --teacher RUN, or --teacher base.")
        return
    if (Path(str(teacher)) / SAVED).is_file():
        saved = _read(str(Path(str(teacher)) / SAVED), Path(), ())
    elif lacks_targets:
        raise InputError(
            f"The teacher {teacher} is not a run folder whose targets the student can take. For base or a shared "
            "model, write a YAML file with `base: footage-student` and `targets`, as for adapting."
        )
    else:
        shared = find_shared(str(teacher))
        saved = _plain(read_shared(shared).config()) if shared else {"classes": "19"}
    settings["classes"] = settings.get("classes") or saved.get("classes", Config.classes)
    if lacks_targets:
        settings["data_root"] = settings.get("data_root") or saved.get("data_root")
        follow_teacher(settings, saved, _located_data(settings["data_root"]))


def stated_settings(preset_or_file: str | Path, overrides: Mapping[str, Any]) -> Settings:
    """Those that the user's own files and flags give, without what comes from presets and saved runs."""
    return _overridden(_read(str(preset_or_file), Path(), (), only_stated=True), overrides)


def _overridden(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    # The encoder's name goes first, since it may clear the settings that the other flags then give.
    for dotted, value in sorted(overrides.items(), key=lambda item: not item[0].endswith((".name", "_encoder"))):
        for key in reversed(dotted.split(".")):
            value = {key: value}
        settings = laid_over(settings, _copied(value))
    return settings


def build_config(settings: Settings, surveys: Mapping[str, Survey], origin: str | Path, teach: bool = False) -> Config:
    """With `teach`, a target whose camera no world has gets a world of its own."""
    settings = _copied(settings)
    fit_labelled_sources(settings, surveys)
    fit_to_cameras(settings, surveys)
    if settings.get("teacher"):
        fit_student(settings)
    if teach:
        teach_cameras(settings)
    try:
        return _SCHEMA.validate_python(settings)
    except ValidationError as error:
        raise InputError("\n".join([f"Bad settings in {origin}:", *explained(error)])) from None


def data_root(config: Config | None) -> Path:
    return _located_data(config and config.data_root)


def _located_data(given: object) -> Path:
    return Path(str(given or os.environ.get("PERCEPTION_DATA") or "data")).expanduser().absolute()


def to_yaml(config: Config) -> str:
    return yaml.safe_dump({"format": FORMAT, **_plain(config)}, sort_keys=False, allow_unicode=True)


def dotted_settings(config: Config) -> dict[str, Any]:
    return dict(_leaves(_plain(config)))


def differences(old: Config, new: Config) -> dict[str, tuple[Any, Any]]:
    """The dotted keys whose values differ, with both values."""
    before, after = dotted_settings(old), dotted_settings(new)
    for group in NAMED_GROUPS:  # their order matters too
        before[group], after[group] = list(getattr(old, group)), list(getattr(new, group))
    pairs = {key: (before.get(key), after.get(key)) for key in before | after}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def _read(name: str, folder: Path, children: tuple[Path, ...], only_stated: bool = False) -> Settings:
    """The settings of a preset, or of a file in `folder`, laid over those of its `base`.

    Those of a run folder are its config, starting from its network.
    """
    path = PRESETS / f"{name}.yaml" if name in preset_names() else folder / Path(name).expanduser()
    if (path / SAVED).is_file():
        return _read(SAVED, path, children, only_stated) | {"init_from": str(path.resolve()), _CONTINUES: True}
    if not path.is_file():
        raise InputError(
            f"{path} is neither a file nor a preset, nor a run folder. Presets: {', '.join(preset_names())}."
        )
    if path.resolve() in children:
        raise InputError(f"{path} is its own `base`.")
    settings = _copied(parse_yaml(read_document(path), path, _UniqueKeys))
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold `key: value` settings.")
    if only_stated and (name in preset_names() or "format" in settings):
        return {}
    if "format" in settings:  # only a saved config has it
        migrate(settings)
    elif "init_from" in settings:
        settings[_CONTINUES] = True
    if (version := settings.pop("format", FORMAT)) != FORMAT:
        raise InputError(f"{path} has format {version}, and this release reads format {FORMAT}. Upgrade.")
    for group in NAMED_GROUPS:  # YAML reads the name 2024 as a number, and a flag as text
        if isinstance(settings.get(group), dict):
            settings[group] = {str(name): entry for name, entry in settings[group].items()}
    if base := settings.pop("base", None):
        inherited = _read(str(base).replace("\\", "/"), path.parent, (*children, path.resolve()), only_stated)
        settings = laid_over(inherited, settings)
    anchor_paths(settings, path.parent)
    return settings


def _copied(value: Any) -> Any:
    """Unlike a deep copy, it parts what a YAML alias has joined, so that each can be changed alone."""
    return {key: _copied(each) for key, each in value.items()} if isinstance(value, dict) else value


def _leaves(settings: Settings, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
