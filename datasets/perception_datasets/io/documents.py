"""YAML that people write, within limits that keep a small file from becoming a huge one."""

import re
import unicodedata
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from perception_datasets import InputError
from perception_datasets.io.files import read_text, reading

MAX_BYTES = 1 << 20
MAX_VALUES = 20_000
"""Keys and values, with each alias counted as all that it stands for."""
MAX_DEPTH = 30

_BLANK = "\u00a0\u00ad\u2000-\u200f\u202a-\u202f\u205f\u2060\u3000\ufeff"
"""Spaces and invisible characters, which YAML takes for letters."""
_PUNCTUATION = "\u2013\u2014\u2018-\u201f\u2212\uff03\uff0c\uff1a\uff3b\uff3d\uff5b\uff5d"
"""Dashes, curly quotes and full-width forms, likewise."""
_PASTED = re.compile(f"[\t{_BLANK}{_PUNCTUATION}]")
_AS_SYNTAX = re.compile(
    f"^[{_BLANK}{_PUNCTUATION}]|[{_BLANK}]$|(?<=:)[{_BLANK}]|(?<=^-)[{_BLANK}]|[{_BLANK}](?=#)"
    "|^[a-zA-Z0-9_.]+[\uff0c\uff1a\u00ad\u200b\u2060\ufeff]"
)
"""Ends at a pasted character that stands for YAML's own. Inside a name or a path, one is meant."""


def read_document(path: Path) -> str:
    with reading(path):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is too large for a file of settings: the limit is {MAX_BYTES >> 20} MiB.")
    return read_text(path)


def parse_yaml(text: str, origin: object, loader: type[yaml.SafeLoader | yaml.BaseLoader] = yaml.SafeLoader) -> Any:
    try:
        _check_extent(text)
        _check_typing(text)
        return yaml.load(text, loader)
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{origin} cannot be read as YAML: {_explained(error, text)}") from None


def _explained(error: Exception, text: str) -> str:
    """In one line."""
    if not (isinstance(error, yaml.MarkedYAMLError) and error.problem_mark):
        return " ".join(str(error).replace('in "<unicode string>", ', "at ").split())
    mark, start = error.problem_mark, error.context_mark or error.problem_mark
    context = f" ({error.context} from line {start.line + 1})" if error.context_mark else ""
    message = f"line {mark.line + 1}, column {mark.column + 1}: {error.problem}{context}."
    if "escape" in message:
        return f"{message} In double quotes a backslash escapes: put a Windows path in single quotes."
    # The parser may notice a line late.
    for number, line in list(enumerate(text.splitlines(), 1))[max(mark.line - 1, 0) : mark.line + 1]:
        if pasted := _PASTED.search(re.sub("(^| )#.*", "", line)):
            return f"{message} Line {number} has {_described(pasted[0])}: type it again as plain text."
    return message


def _described(character: str) -> str:
    return "a tab" if character == "\t" else f"the character {unicodedata.name(character)} (U+{ord(character):04X})"


def _check_typing(text: str) -> None:
    """Refuses what is valid YAML, but not what it looks like."""
    for event, following in pairwise(yaml.parse(text, yaml.BaseLoader)):
        if not (isinstance(event, yaml.ScalarEvent) and event.style is None and event.start_mark and event.end_mark):
            continue
        start, end = event.start_mark.index, event.end_mark.index
        if pasted := _AS_SYNTAX.search(text[start:end]):
            line = text.count("\n", 0, start + pasted.end()) + 1
            raise ValueError(
                f"line {line} has {_described(pasted[0][-1])}. Type it again as plain text, or quote it if it is meant."
            )
        # {fov: 81,4} has a second key, 4, with no value.
        is_bare_key = isinstance(following, yaml.ScalarEvent) and following.value == "" and text[end : end + 1] != ":"
        if is_bare_key and event.value[:1].isdigit() and (whole := re.search(r":\s+([-+]?\d+),$", text[:start])):
            number = f"{whole[1]},{event.value}"
            raise ValueError(
                f"line {event.start_mark.line + 1} has a decimal comma in {number}. Write {number.replace(',', '.')}."
            )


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
