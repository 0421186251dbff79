"""Builds a timm feature extractor with exactly the weights that were asked for."""

import logging
from pathlib import Path
from typing import Any

import timm
from timm.models import get_pretrained_cfg, is_model, is_model_in_modules, load_state_dict

from perception_datasets import InputError

STYLE_SITES = {
    "resnet": ["layer1", "layer2"],
    "convnext": ["stages_0", "stages_1"],
    "mobilenetv3": ["blocks.0", "blocks.1"],
    "efficientnet": ["blocks.0", "blocks.1"],
    "hrnet": ["act2", "layer1"],
    "vision_transformer": ["model.blocks.0", "model.blocks.1"],
}
"""By timm module. The names in `feature_info` cannot serve: some do not exist, and some return lists."""


def default_style_sites(name: str) -> list[str]:
    """Empty for other families, which then swap the style of the input image alone."""
    return next((sites for family, sites in STYLE_SITES.items() if is_model_in_modules(name, [family])), [])


def is_plain_transformer(name: str) -> bool:
    return is_model_in_modules(name, ["vision_transformer", "deit", "eva"])


def build_backbone(name: str, weights: str, options: dict[str, Any]) -> Any:
    if not is_model(name):
        raise InputError(f"timm has no model called {name!r}; `timm.list_pretrained()` lists those it has.")
    if is_plain_transformer(name):
        options = {"dynamic_img_size": True} | options
    if weights not in ("hub", "random"):
        options = options | {"pretrained_cfg_overlay": _checked_file(name, Path(weights).expanduser(), options)}
    logging.getLogger("timm.models._builder").setLevel(logging.ERROR)  # it warns of the classifier that is left out
    try:
        return timm.create_model(name, pretrained=weights != "random", features_only=True, **options)
    except Exception as error:  # timm and the hub client raise many kinds
        hint = " Offline, give the path of a weights file instead of `hub`." if weights == "hub" else ""
        raise InputError(f"timm cannot build {name} with weights {weights!r}: {error!r}.{hint}") from error


def _checked_file(name: str, path: Path, options: dict[str, Any]) -> dict[str, Any]:
    """A timm overlay for the file, once it has loaded strictly into the whole model less its classifier.

    Feature extractors load leniently, and would leave unmatched layers random.
    """
    path = path / "model.safetensors" if path.is_dir() else path  # as the hub's own download lays it out
    if not path.is_file():
        raise InputError(f"No weights file at {path}. Weights are `hub`, `random` or the path of a file or its folder.")
    try:
        classifiers = getattr(get_pretrained_cfg(name), "classifier", None) or ()
        classifiers = (classifiers,) if isinstance(classifiers, str) else classifiers
        state = load_state_dict(str(path), weights_only=True)
        state = {key: value for key, value in state.items() if key.rpartition(".")[0] not in classifiers}
        whole = {key: value for key, value in options.items() if key not in ("out_indices", "feature_location")}
        overlay = {"state_dict": state, "num_classes": 0}
        timm.create_model(name, pretrained=True, num_classes=0, pretrained_cfg_overlay=overlay, **whole)
    except Exception as error:
        raise InputError(f"{path} does not hold the weights of {name}: {str(error)[:400]}") from error
    return overlay
