"""A class set as a user names it outside a config: by its built-in name, or as a YAML file."""

from pathlib import Path

from perception.config.shorthand import listed_classes
from perception.config.validation import validated
from perception_datasets import ClassSet, InputError, class_set
from perception_datasets.classes import OwnClass
from perception_datasets.io.documents import parse_yaml, read_document


def load_classes(name_or_file: str | int | Path) -> ClassSet:
    """The file holds what a config's `classes` would, with or without that key above it."""
    path = Path(str(name_or_file)).expanduser()
    if not (path.suffix or path.is_file()):
        return class_set(str(name_or_file))
    classes = parse_yaml(read_document(path), path)
    classes = classes.get("classes", classes) if isinstance(classes, dict) else classes
    if not isinstance(classes, dict | list):
        raise InputError(f"{path} must list classes and the built-in ones that each covers, as in `drivable: [road]`.")
    return class_set(validated(list[OwnClass], listed_classes(classes), str(path)))
