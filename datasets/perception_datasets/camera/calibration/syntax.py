"""YAML, XML and JSON as entries, with the liberties that OpenCV and ROS take in them."""

import json
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import yaml

from perception_datasets.camera.calibration.entries import Entries, Value
from perception_datasets.io.documents import MAX_DEPTH, parse_yaml

_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep."
_JSON_EXTRAS = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)|(-?\.(?:Nan|Inf))', re.DOTALL)
"""A string, a comment, or one of OpenCV's numbers that are not finite."""


class _PairLoader(yaml.BaseLoader):
    """Passes over tags, as its base does, and keeps both values of a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        return tuple(self.construct_pairs(node, deep=True))


def parse_entries(text: str, path: Path) -> Entries:
    try:
        if text.lstrip().startswith("<"):
            tree = _from_xml(ElementTree.fromstring(text.lstrip()))
        else:
            tree = _from_json(text) if path.suffix.lower() == ".json" else _from_yaml(text, path)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except OverflowError:  # PyYAML lets this through
        raise ValueError("it has a \\U escape that is no character.") from None
    entries = _value(tree, 0)
    if not isinstance(entries, Entries):
        raise ValueError("expected a calibration, with camera_matrix or with fx, fy, cx and cy.")
    return entries


def _from_xml(node: ElementTree.Element) -> object:
    if len(node) == 0:
        return (node.text or "").strip().strip('"')
    if node[0].tag == "_":  # how OpenCV writes a list
        return [_from_xml(child) for child in node]
    return tuple((child.tag, _from_xml(child)) for child in node)


def _from_json(text: str) -> object:
    # A comment leaves its line ends behind, so that an error names the right line.
    strict = _JSON_EXTRAS.sub(lambda found: found[1] or ("NaN" if found[2] else "\n" * found[0].count("\n")), text)
    try:
        return json.loads(strict, object_pairs_hook=tuple, parse_int=str, parse_float=str, parse_constant=str)
    except json.JSONDecodeError as error:
        is_at_comma = re.search(r"\d,\d", strict[max(error.pos - 2, 0) : error.pos + 2])
        hint = " Write decimals with a point." if is_at_comma else ""
        raise ValueError(f"it is not valid JSON: {error}.{hint}") from None


def _from_yaml(text: str, path: Path) -> object:
    if re.search(r"(?m)^ +\S", text) and (tab := re.search(r"(?m)^ *\t[ \t]*[^\s#].*:", text)):
        line = text.count("\n", 0, tab.start()) + 1
        raise ValueError(f"line {line} is indented with a tab, and others with spaces. Use spaces throughout.")
    # OpenCV's first line is not YAML, nor is its \' in a string, and `rostopic echo` ends with a rule.
    text = re.sub(r"(?m)^ *(%YAML|---).*", "", text.expandtabs())
    return parse_yaml(re.sub(r"(\\\\)|\\(?=')", r"\1", text), path, _PairLoader)


def _value(tree: object, depth: int) -> Value:
    """The parsers give a mapping as a tuple of pairs."""
    if depth > MAX_DEPTH:
        raise ValueError(_TOO_DEEP)
    if isinstance(tree, list):
        return [_value(item, depth + 1) for item in tree]
    if not isinstance(tree, tuple):
        return str(tree)
    return Entries((str(key), _value(item, depth + 1)) for key, item in tree)
