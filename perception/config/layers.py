"""Laying a file's settings, or the flags, over those of its `base`."""

import re

from perception.config.validation import Settings, merged, section


def laid_over(base: Settings, changes: Settings) -> Settings:
    """Another encoder gets none of the settings that suit only the base's. `base` is changed."""
    old, new = (section(section(settings, "model"), "encoder") for settings in (base, changes))
    _forget_weights(old, new, "name", "weights")
    _forget_weights(section(base, "sfm"), section(changes, "sfm"), "pose_encoder", "pose_weights")
    if "name" in old and "name" in new and _family(old["name"]) != _family(new["name"]):
        for key in ("options", "trained_blocks", "style_sites"):
            old.pop(key, None)
    return merged(base, changes)


def _forget_weights(old: Settings, new: Settings, name: str, weights: str) -> None:
    if name in old and new.get(name, old[name]) != old[name] and old.get(weights) != "random":
        old.pop(weights, None)


def _family(name: object) -> str:
    """The first word of a timm model's name, such as `vit` or `resnet`. Asking timm would take seconds."""
    return re.split(r"[\d_.]", str(name).removeprefix("test_"))[0]
