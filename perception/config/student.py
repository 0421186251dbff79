"""What a student's config takes from its teacher's, and how it samples the frames that the teacher has labelled."""

from contextlib import suppress
from pathlib import Path

from perception.config.continuing import keep_earlier
from perception.config.validation import Settings, merged, section

CROP = (256, 256)
ZOOM = (0.8, 1.2)
SAMPLING = {"rare_crops": 0.5, "jitter": 0.2, "flip": True}
CROPS = 6
"""In a step, over all targets."""


def has_targets(settings: Settings) -> bool:
    """Whether any names its data. Others only change those that come from the teacher."""
    targets = section(settings, "targets")
    return any(section(targets, name).get(key) for name in targets for key in ("footage", "photos", "stills", "video"))


def follow_teacher(settings: Settings, teacher: Settings, data_root: Path) -> None:
    """Take the `teacher`'s targets, as it saved them, and its labelled folders."""
    changes = section(settings, "targets")
    targets = section(teacher, "targets")
    for target in targets.values():
        for key in ("batch", "crop", "scale", *SAMPLING):
            target.pop(key, None)
    settings["targets"] = merged(targets, changes)
    if not any(target.get("camera") for target in targets.values()):  # there is none to render a world for
        settings["sources"] = section(teacher, "sources")
    keep_earlier(settings, teacher, data_root)


def fit_student(settings: Settings) -> None:
    """Fills in the sampling of each target, once its size is known. Labels that are given can bear much variety."""
    targets = [x for x in section(settings, "targets").values() if isinstance(x, dict)]
    for target in targets:
        target.setdefault("batch", max(round(CROPS / len(targets)), 2))
        for key, value in SAMPLING.items():
            target.setdefault(key, value)
        with suppress(KeyError, TypeError, ValueError, ZeroDivisionError):  # validation names what is malformed
            size = target["size"]
            crop = target.setdefault("crop", [min(pair) for pair in zip(CROP, size, strict=True)]) or size
            target.setdefault("scale", (max(ZOOM[0], crop[0] / size[0], crop[1] / size[1]), ZOOM[1]))
