"""Refusing the entries that nothing has read, but whose names say that they change the geometry."""

import re
from collections.abc import Iterator

from perception_datasets.camera.calibration.entries import BLANK, Entries, Value, words_of

_ELSEWHERE = re.compile(
    r"(^|_)(rect(if\w*)?|undist\w*|new\w*|optimal|valid"  # the rectified image
    r"|err(or)?s?|std\w*|sigmas?|rmse?|cov(ariance)?|var(iance)?|uncertaint\w+|residuals?"  # the fit's quality
    r"|flags?|fix(ed)?|zero|initial|guess|num|count"  # how it was fitted
    r"|\w*board|pattern|target|marker|grid|corners?|ch?aruco|aruco"  # what it was fitted to
    r"|extrinsics?|poses?|imu\d*|lidar|colou?r|exposure|vignett\w+"  # other devices, and brightness
    r"|names?|notes?|comments?|description|date|time|units?|file|path|source)(_|$)"
)
_LENS = re.compile(
    r"dist(?!an|ri)|coef|radial|tangential|prism|fisheye|equirect|latlong|theta|poly|skew|shear|affine"
    r"|^(xi|alpha(_?c)?|beta|omega|lambda|w|kc|(inv_?)?pol|[kpsbd]_?\d+|s[xy]_?\d|tau(_?[xy])?)$"
)
_TANGENTIAL = re.compile(r"^(p|[rt][12])$")
"""With more numbers, these name a projection, a rotation or a translation."""
_INTRINSICS = re.compile(
    r"intrinsic|camera_?mat|^([fc][xy]|fl_[xy])(_?\d|_left|_right)?$|^(k|m|mtx)_?(\d|l|r|left|right)$"
)
_VIEW = re.compile(r"(^|_)(crop\w*|roi|[hv]?flip\w*|mirror\w*|upside_down|[xy]_offset|offset_[xy])(_|$)")
_SCALE = re.compile(
    r"binning|decimat|(down|sub)_?(scale|sampl)|pixel_aspect|^((image|digital)_)?(scale|zoom|resize)(_|$)"
)
_MOUNT = re.compile(
    r"^((cam|camera|mount|mounting)_(height|pitch|roll|tilt)|pitch|roll|tilt)(_(m|deg\w*|rad\w*|angle))?$"
)
_TURN = re.compile(r"^(image_)?(rotat\w+|orientation)$")
_OFF = (*BLANK, "false", "no", "off")


def refuse_unread_geometry(entries: Entries) -> None:
    if faults := list(_faults(entries.unread(), "")):
        advice = faults[0][1]
        names = ", ".join(dict.fromkeys(name[:60] for name, its_advice in faults[:8] if its_advice == advice))
        raise ValueError(f"{names} would change the geometry, and cannot be applied. {advice}")


def _faults(pairs: list[tuple[str, Value]], prefix: str) -> Iterator[tuple[str, str]]:
    """The full name of each such entry, and what to do about it."""
    for key, value in pairs:
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", key).lower()
        if _ELSEWHERE.search(name):
            continue
        if advice := _advice(name, [word.lower() for word in words_of(value)]):
            yield prefix + key, advice
            continue
        for section in value if isinstance(value, list) else [value]:
            if isinstance(section, Entries):
                yield from _faults(section.pairs, f"{prefix}{key}.")


def _advice(name: str, words: list[str]) -> str | None:
    is_projection = re.fullmatch(r"p_?\d*", name) and len(words) == 12
    names_the_usual_order = re.search(r"k1\W*k2\W*(p1\W*p2|k3\W*k4\W*$)", " ".join(words))
    if is_projection or names_the_usual_order or all(word in _OFF or _equals(word, 0) for word in words):
        return None
    if _INTRINSICS.search(name) and (len(words) > 1 or name[0] in "fc"):
        return "Give each camera one matrix, and a section or a file of its own."
    if _LENS.search(name) or (_TANGENTIAL.search(name) and len(words) <= 2):
        return "Give the lens in one of OpenCV's models, under distortion_coefficients and distortion_model."
    if _MOUNT.search(name):
        return "Give mount_height in metres and tilt in degrees downwards, beside the intrinsics. Roll must be 0."
    is_scaled = _SCALE.search(name) and not all(_equals(word, 1) for word in words)
    is_turned = _TURN.search(name) and len(words) == 1 and any(_equals(words[0], x) for x in (-90, 90, 180, 270))
    if _VIEW.search(name) or is_scaled or is_turned:
        return "Give the numbers of the images as they are stored, upright."
    return None


def _equals(word: str, number: float) -> bool:
    try:
        return float(word) == number
    except ValueError:
        return False
