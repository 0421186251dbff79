"""Laying a file's settings, or the flags, over those of its `base`."""

import re

from perception.config.validation import Settings, merged, section

SOURCE_STEPS = 1000


def laid_over(base: Settings, changes: Settings) -> Settings:
    """Another encoder gets none of the settings that suit only the base's. `base` is changed."""
    old, new = (section(section(settings, "model"), "encoder") for settings in (base, changes))
    _forget_weights(old, new, "name", "weights")
    _forget_weights(section(base, "sfm"), section(changes, "sfm"), "pose_encoder", "pose_weights")
    if base.get("init_from") == "base" and new.get("name", old.get("name")) != old.get("name"):
        _leave_the_base(base)
    if "name" in old and "name" in new and _family(old["name"]) != _family(new["name"]):
        for key in ("options", "trained_blocks", "style_sites"):
            old.pop(key, None)
    return merged(base, changes)


def _leave_the_base(settings: Settings) -> None:
    """Its decoders fit no other encoder. New ones take their place, and learn in the stage `source`."""
    del settings["init_from"]
    for key in ("pyramid", "depth", "head_classes"):
        settings["model"].pop(key, None)
    if (source := section(section(settings, "stages"), "source")).get("steps") == 0:
        source["steps"] = SOURCE_STEPS


def _forget_weights(old: Settings, new: Settings, name: str, weights: str) -> None:
    if name in old and new.get(name, old[name]) != old[name] and old.get(weights) != "random":
        old.pop(weights, None)


def _family(name: object) -> str:
    """The first word of a timm model's name, such as `vit` or `resnet`. Asking timm would take seconds."""
    return re.split(r"[\d_.]", str(name).removeprefix("test_"))[0]
