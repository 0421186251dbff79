"""Reading a camera from OpenCV's FileStorage, ROS's camera_info, or plain YAML or JSON."""

import json
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml

from perception_datasets.camera import Camera
from perception_datasets.io.documents import parse_yaml, read_document
from perception_datasets.io.files import reading

_IS_FISHEYE = {"plumb_bob": False, "rational_polynomial": False, "rational": False, "radtan": False}
_IS_FISHEYE |= {"equidistant": True, "fisheye": True}


def read_calibration(path: Path) -> Camera:
    with reading(path):
        entries = {key.lower().replace("_", ""): value for key, value in _parsed(path).items()}
        fx, fy, cx, cy = _intrinsics(entries)
        width = round(_numbers(entries, "image_width", "width", count=1)[0])
        height = round(_numbers(entries, "image_height", "height", count=1)[0])
        fisheye = _is_fisheye(entries)
        distortion = _distortion(entries, fisheye)
        mount_height, tilt = _optional(entries, "mount_height"), _optional(entries, "tilt")
    return Camera(fx, fy, cx, cy, width, height, distortion, bool(fisheye), mount_height, tilt).checked(str(path))


def _optional(entries: dict[str, Any], name: str) -> float | None:
    is_unknown = entries.get(name.replace("_", "")) in (None, "", "null", "~")  # YAML is read as text
    return None if is_unknown else _numbers(entries, name, count=1)[0]


def _numbers(entries: dict[str, Any], *names: str, count: int | None = None) -> list[float]:
    """Those under the first of `names` that the file has. They must be there if `count` is given."""
    value: Any = next((entries[key] for name in names if (key := name.replace("_", "")) in entries), [])
    value = value["data"] if isinstance(value, dict) else value
    try:
        found = np.array(value.split() if isinstance(value, str) else value, float).ravel().tolist()
    except ValueError:
        raise ValueError(f"expected numbers under {names[0]}, but it holds {value!r}.") from None
    if count is not None and (len(found) != count or not np.isfinite(found).all()):
        raise ValueError(f"expected {count} finite number(s) under {' or '.join(names)}, but found {found}.")
    return found


def _intrinsics(entries: dict[str, Any]) -> list[float]:
    if "fx" in entries:
        return [_numbers(entries, name, count=1)[0] for name in ("fx", "fy", "cx", "cy")]
    fx, skew, cx, _, fy, cy, *last = _numbers(entries, "camera_matrix", "k", "mtx", count=9)
    if last != [0, 0, 1] or abs(skew) > 0.01 * abs(fx):
        raise ValueError("expected camera_matrix to be [fx, 0, cx, 0, fy, cy, 0, 0, 1].")
    return [fx, fy, cx, cy]


def _distortion(entries: dict[str, Any], fisheye: bool | None) -> tuple[float, ...]:
    found = _numbers(entries, "distortion_coefficients", "distortion", "dist_coeffs", "dist_coeff", "dist", "d")
    names = ("k1", "k2", "k3", "k4") if fisheye else ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
    if not found and entries.keys() & names:
        found = [sum(_numbers(entries, name)) for name in names]
    unread = [key for key in entries if "dist" in key and "model" not in key and entries[key]]
    if unread and not found:
        raise ValueError(f"expected its distortion under distortion_coefficients, not {unread[0]}.")
    if fisheye is None and len(found) == 4:
        raise ValueError("four coefficients fit two models. Add distortion_model: plumb_bob, or fisheye.")
    return tuple(found if any(found[len(names) :]) else found[: len(names)])  # tools pad with zeros


def _parsed(path: Path) -> dict[str, Any]:
    text = read_document(path).strip()
    if text.startswith("<"):
        nodes = ElementTree.fromstring(text)
        return {node.tag: node.findtext("data", node.text or "").strip() for node in nodes}
    if path.suffix.lower() == ".json":
        entries = json.loads(text)
    else:  # OpenCV's first line is not YAML, and `rostopic echo` ends with a rule. BaseLoader passes over tags.
        entries = parse_yaml(re.sub(r"(?m)^(%YAML|---).*", "", text), path, yaml.BaseLoader)
    if not isinstance(entries, dict):
        raise ValueError("expected a calibration, with camera_matrix or with fx, fy, cx and cy.")
    return entries


def _is_fisheye(entries: dict[str, Any]) -> bool | None:
    """None if the file does not say."""
    if model := str(entries.get("distortionmodel", "")).lower():
        if model not in _IS_FISHEYE:
            raise ValueError(f"distortion_model is {model}, but the models are {', '.join(_IS_FISHEYE)}.")
        return _IS_FISHEYE[model]
    flag = entries.get("fisheyemodel", entries.get("fisheye"))
    return None if flag is None else str(flag).lower() in ("1", "true", "yes")
