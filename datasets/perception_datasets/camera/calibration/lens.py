"""A calibration's lens model and its distortion coefficients."""

import re
from typing import Literal

from perception_datasets.camera.calibration.entries import Entries, agreed, numbers_of, plain, text_of, words_of

Model = Literal["ordinary", "fisheye", "none"]

_MODELS: dict[str, Model | None] = {
    **dict.fromkeys(("plumbbob", "rationalpolynomial", "rational", "radtan", "radialtangential"), "ordinary"),
    **dict.fromkeys(("opencv", "fullopencv", "radial", "simpleradial", "brown", "brownconrady"), "ordinary"),
    **dict.fromkeys(("equidistant", "equi", "fisheye", "opencvfisheye", "kannalabrandt", "kb4"), "fisheye"),
    **dict.fromkeys(("radialfisheye", "simpleradialfisheye", "simplefisheye", "pinholeequi"), "fisheye"),
    "pinholeradtan": "ordinary",
    # Kalibr calls a fisheye a pinhole too, so these leave the distortion's model open.
    **dict.fromkeys(("pinhole", "simplepinhole", "perspective")),
}
_MODEL_KEYS = ("distortion_model", "distortion_type", "dist_model", "projection_model", "projection_type", "model_type")
_MODEL_OR_MAKE_KEYS = ("camera_model", "lens_model", "calibration_model", "model")
_DESCRIPTION_KEYS = ("camera_type", "lens_type", "lens", "type", "projection")
_MODEL_WORDS = re.compile(
    r"fisheye|omni|spher|equi|ucm|unified|prism|theta|kannala|brown|scaramuzza|division|poly|radtan|rational|opencv"
    r"|pinhole|cylind|ortho|panoram|stereograph|^(ds|fov|mei|kb\d)$"
)
_FLAGS = ("fisheye_model", "fisheye", "is_fisheye", "use_fisheye")
_LISTS = (
    *("distortion_coefficients", "distortion", "dist_coeffs", "dist_coeff", "dist", "d"),
    *("distortion_coeffs", "distortion_coefs", "dist_coefs"),
)
_FISHEYE = ("k1", "k2", "k3", "k4")
_ORDINARY = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "s1", "s2", "s3", "s4", "tau_x", "tau_y")
_AMBIGUOUS = "four coefficients fit two models, so the lens is ambiguous. Add distortion_model: plumb_bob, or fisheye."


def read_lens_model(entries: Entries) -> Model | None:
    """None if the file does not say."""
    said: dict[Model, str] = {}
    for key, name in _model_names(entries):
        if plain(name) not in _MODELS:
            hint = " If that is a product's name, put it under camera_name." * (plain(key) in ("cameramodel", "model"))
            raise ValueError(
                f"{key} is {name[:40]}, but the models that can be applied are OpenCV's: plumb_bob (radtan), "
                f"rational_polynomial and fisheye (equidistant).{hint}"
            )
        if model := _MODELS[plain(name)]:
            said[model] = f"{key} is {name}"
    for key, value in entries.find(*_FLAGS):
        if text_of(value) not in ("1", "1.0", "true", "yes", "on", "0", "0.0", "false", "no", "off"):
            raise ValueError(f"expected true or false under {key}.")
        said["fisheye" if text_of(value) in ("1", "1.0", "true", "yes", "on") else "ordinary"] = f"{key} is {value}"
    if len(said) > 1:
        raise ValueError(f"{', but '.join(said.values())}. Keep the one that is right.")
    if not said and any(plain(key) == "distortionmodel" and value == "none" for key, value in entries.pairs):
        return "none"
    return next(iter(said), None)


def _model_names(entries: Entries) -> list[tuple[str, str]]:
    """Under some keys people also write what they bought, such as GoPro HERO9, or describe it."""
    found = [(key, " ".join(words_of(value))) for key, value in entries.find(*_MODEL_KEYS)]
    for key, value in entries.find(*_MODEL_OR_MAKE_KEYS):
        name = " ".join(words_of(value))
        is_make = re.search(r"[\d ]", name) and not name.isdigit()
        if _MODEL_WORDS.search(plain(name)) or not is_make:
            found.append((key, name))
    described = [(key, value) for key, value in entries.pairs if plain(key) in map(plain, _DESCRIPTION_KEYS)]
    return found + [(key, x) for key, x in described if isinstance(x, str) and _MODEL_WORDS.match(plain(x))]


def read_distortion(entries: Entries, model: Model | None) -> tuple[float, ...]:
    """In the order of `Camera.distortion`."""
    lists = [(key, _listed(key, numbers_of(key, value), model)) for key, value in entries.find(*_LISTS)]
    named = _named(entries)
    order = _FISHEYE if model == "fisheye" else _ORDINARY
    if foreign := [name for name, value in named.items() if value and name not in order]:
        raise ValueError(f"{foreign[0]} is not 0, but a fisheye has only k1, k2, k3 and k4.")
    if found := agreed([(key, numbers) for key, numbers in lists if numbers]):
        in_list = dict(zip(order, found, strict=False))
        for name, value in named.items():
            agreed([(name, [value]), (lists[0][0], [in_list.get(name, 0)])])
    elif named:
        if model is None and "k4" in named and named.keys() <= set(_FISHEYE) and any(named.values()):
            raise ValueError(f"k1 to k4 come without p1 and p2: {_AMBIGUOUS}")
        found = [named.get(name, 0.0) for name in order]
    if model == "none" and any(found):
        raise ValueError("distortion_model is none, but its coefficients are not 0.")
    usual = 4 if model == "fisheye" else 8
    return tuple(found if any(found[usual:]) else found[:usual])  # tools pad with zeros


def _listed(key: str, numbers: list[float], model: Model | None) -> list[float]:
    if model is None and len(numbers) == 4:
        raise ValueError(f"in {key}, {_AMBIGUOUS}")
    # [-0,3, 0,1] is a valid list, and no calibration comes out in whole numbers.
    if len(numbers) > 4 and any(numbers[1:]) and all(number.is_integer() for number in numbers):
        raise ValueError(f"{key} holds only whole numbers. Write decimals with a point.")
    return numbers


def _named(entries: Entries) -> dict[str, float]:
    found = {}
    for name in _ORDINARY:
        # In a stereo calibration, P1 and P2 are the 3x4 projections of the rectified images.
        given = [(key, value) for key, value in entries.find(name) if name[0] != "p" or len(words_of(value)) != 12]
        if numbers := agreed([(key, numbers_of(key, value, 1)) for key, value in given]):
            found[name] = numbers[0]
    return found
