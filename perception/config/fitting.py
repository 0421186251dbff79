"""Sizes and crops that suit a user's camera, and the virtual worlds that are rendered for it.

For KITTI's camera these are the settings of the preset `street-mini`, where they were measured.
"""

import math
from dataclasses import asdict, astuple, dataclass

from perception.config.checks import Settings, validated
from perception.config.run import MIN_SIDE
from perception_datasets.camera import Camera, Size
from perception_datasets.errors import InputError
from perception_datasets.spec import Dataset, World

FOCAL = 335
"""Pixels at the training size, as far as `AREAS` allows."""
AREAS = (90_000, 200_000)
"""The fewest and the most pixels in a frame."""
CROP_AREA, WORLD_CROP_AREA = 224 * 176, 256 * 176
MARGIN = 1.1
"""A world is rendered this much larger than its target, so that zooming covers the target's scale."""


@dataclass(frozen=True)
class View:
    camera: Camera
    """At the footage's own size."""
    size: Size
    """At which it trains."""
    mount_height: float | None
    tilt: float


def _side(pixels: float) -> int:
    """Whole patches of a transformer."""
    return max(MIN_SIDE, 16 * round(pixels / 16))


def training_size(shape: Size, camera: Camera | None) -> Size:
    width, height = shape
    stretch = camera.fx / camera.fy if camera else 1  # to square pixels
    area = width * height * stretch
    wanted = area * (FOCAL / camera.fx) ** 2 if camera else 0
    zoom = math.sqrt(min(max(wanted, AREAS[0]), AREAS[1]) / area)
    return _side(width * zoom), _side(height * stretch * zoom)


def sampling(size: Size) -> Settings:
    height = min(size[1], 208)
    return {"crop": (min(size[0], _side(CROP_AREA / height)), height), "scale": (1.0, 1.2), "batch": 1}


def worlds(name: str, template: Settings, views: dict[str, View]) -> dict[str, Settings]:
    """One source like `template` for each distinct camera among the targets. They share its frames."""
    stills = validated(Dataset, template.get("stills"), f"sources.{name}.stills")
    if stills.name != "world":
        raise InputError(f"sources.{name} has `for_targets`, so its stills must be the virtual world.")
    if own := [
        key for key in ("fov", "camera", "mount_height", "tilt") if (template["stills"].get("world") or {}).get(key)
    ]:
        raise InputError(f"sources.{name} takes its {own[0]} from the targets. Set it in their `camera`.")
    if not views:
        raise InputError(
            "The virtual world is rendered for a target's camera, and no target has one. Write a YAML file with "
            "`base: footage` and, for example,\n"
            "targets:\n  day: {footage: clips/day.mp4, camera: {fov: 90, mount_height: 1.4}}"
        )
    distinct: dict[tuple, str] = {}
    for target, view in views.items():
        if view.mount_height is None:
            raise InputError(
                f"targets.{target}.camera needs `mount_height`, in metres above the road: it sets the scale."
            )
        distinct.setdefault(
            (*map(round, astuple(view.camera.resized(view.size))), view.mount_height, view.tilt), target
        )

    budget, sources = stills.world or World(), {}
    for number, target in enumerate(distinct.values()):
        view = views[target]
        world = {"frames": math.ceil(budget.frames / len(distinct)), "seed": budget.seed + number}
        world |= {"camera": asdict(view.camera), "mount_height": view.mount_height, "tilt": view.tilt}
        world = asdict(budget) | world
        size = validated(Size | None, template.get("size"), f"sources.{name}.size")
        width, height = size or (_side(MARGIN * side) for side in view.size)
        # As high as the target's whole frame: depth is read partly from the row, and lower crops shift its scale.
        rows = min(view.size[1], height)
        least = math.ceil(100 * rows / height) / 100
        columns = min(max(_side(WORLD_CROP_AREA / rows), 160), int(width * least))
        derived = {"size": (width, height), "crop": (columns, rows), "scale": (least, round(1.2 * least, 2))}
        given = {key: value for key, value in template.items() if value is not None}
        key = name if len(distinct) == 1 else f"{name}_{target}"
        sources[key] = derived | given | {"stills": {"name": "world", "world": world}}
    return sources
