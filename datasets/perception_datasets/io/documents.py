"""YAML that people write, within limits that keep a small file from becoming a huge one."""

from pathlib import Path
from typing import Any

import yaml

from perception_datasets import InputError
from perception_datasets.io.files import read_text, reading

MAX_BYTES = 1 << 20
MAX_VALUES = 20_000
"""Keys and values, with each alias counted as all that it stands for."""
MAX_DEPTH = 30


def read_document(path: Path) -> str:
    with reading(path):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is too large for a file of settings: the limit is {MAX_BYTES >> 20} MiB.")
    return read_text(path)


def parse_yaml(text: str, origin: object, loader: type[yaml.SafeLoader | yaml.BaseLoader] = yaml.SafeLoader) -> Any:
    try:
        _check_extent(text)
        return yaml.load(text, loader)
    except (yaml.YAMLError, ValueError) as error:
        hint = "\nIn double quotes a backslash escapes: put a Windows path in single quotes." * ("escape" in str(error))
        message = str(error).replace('in "<unicode string>", ', "at ")
        raise InputError(f"{origin} cannot be read as YAML: {message}{hint}") from None


def _check_extent(text: str) -> None:
    """Goes by the parser's events, so nothing is built before it is known to be small."""
    count = 0
    anchored: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.BaseLoader):
        if isinstance(event, yaml.AliasEvent):
            is_inside_itself = any(anchor == event.anchor for anchor, _ in opened)
            count += MAX_VALUES if is_inside_itself else anchored.get(event.anchor, 1)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            anchored[anchor] = count - before
        count += isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent)
        if count > MAX_VALUES or len(opened) > MAX_DEPTH:
            raise ValueError(f"the limits are {MAX_VALUES:,} values, aliases expanded, and {MAX_DEPTH} levels.")
