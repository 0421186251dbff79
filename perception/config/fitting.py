"""Completing a config for a user's own camera: sizes, crops, and a virtual world that is seen as that camera would.

These are pure functions of the settings and of a `Survey` of the files. What they derive goes into the settings,
so a saved config loads without the files.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

from perception.config.input_size import size_at_focal, whole_patches
from perception.config.model import InputConfig
from perception.config.shorthand import domain_settings
from perception.config.validation import Settings, merged, section, validated
from perception_datasets import CUSTOM, Camera, DatasetSpec, InputError, Size, World
from perception_datasets.camera.spec import CameraSpec
from perception_datasets.custom.preprocessing import Mask
from perception_datasets.custom.selection import Selection

STREET_MINI = InputConfig(focal=335, areas=(90_000, 200_000), uncalibrated_area=90_000)
"""For a network that states no `input` of its own."""
CROP_AREA, CROP_ROWS, WORLD_CROP_AREA = 80_000, 336, 70_000
MARGIN = 1.1
"""A world is rendered this much larger than its target, so that zooming covers the target's scale."""


class Survey(NamedTuple):
    """What only a look at a domain's files can tell."""

    frame_size: Size
    tilt: float | None = None


@dataclass(frozen=True)
class CustomDomain:
    """What the settings say of a domain that reads the user's own files."""

    place: str
    dataset: DatasetSpec
    camera: CameraSpec | None
    mask: Mask | None
    size: Size | None
    is_short: bool
    """Whether it was given as `footage` or `photos`. A saved config never is."""
    needs_tilt: bool
    rule: InputConfig
    selection: Selection

    @property
    def needs_survey(self) -> bool:
        return self.is_short or self.size is None or bool(self.camera and self.camera.lacks_size)

    def training_size(self, frame_size: Size) -> Size:
        camera = self.camera.resolve(frame_size, f"{self.place}.camera") if self.camera else None
        return self.size or size_at_focal(self.rule, frame_size, camera)


def custom_domains(settings: Settings) -> Iterator[CustomDomain]:
    rule = validated(InputConfig | None, section(settings, "model").get("input"), "model.input")
    for place, domain in domain_settings(settings).items():
        role = next((role for role in ("video", "stills") if section(domain, role).get("name") in CUSTOM), None)
        if role is None:
            continue
        dataset = validated(DatasetSpec, domain[role], f"{place}.{role}")
        camera = validated(CameraSpec | None, domain.get("camera"), f"{place}.camera")
        if dataset.name == "footage" and camera is None:
            raise InputError(f"{place} needs its `camera`, such as {{fov: 90, mount_height: 1.4}}: none is assumed.")
        yield CustomDomain(
            place,
            dataset,
            camera,
            mask=validated(Mask | None, domain.get("mask"), f"{place}.mask"),
            size=validated(Size | None, domain.get("size"), f"{place}.size"),
            is_short=bool(domain.get("footage") or domain.get("photos")),
            needs_tilt=bool(domain.get("footage")) and camera.tilt is None,
            rule=rule or STREET_MINI,
            selection=validated(
                Selection, {"frames": domain.get("footage_frames"), "stream": domain.get("video_stream")}, place
            ),
        )


def fit_to_cameras(settings: Settings, surveys: Mapping[str, Survey]) -> None:
    """Fill in what `settings` leave to be derived. `surveys` are by place, such as `targets.day`."""
    domains, cameras = domain_settings(settings), {}
    for custom in custom_domains(settings):
        if custom.needs_survey and custom.place not in surveys:
            raise InputError(f"{custom.place} takes its sizes from its files, which have not been surveyed.")
        camera = _fit_domain(domains[custom.place], custom, surveys.get(custom.place), bool(settings.get("teacher")))
        if camera and custom.place.startswith("targets."):
            cameras[custom.place.removeprefix("targets.")] = camera
    for domain in domains.values():
        domain.pop("footage", None)
        domain.pop("photos", None)

    sources, targets = section(settings, "sources"), section(settings, "targets")
    for name in [name for name in sources if section(sources, name).pop("for_targets", False)]:
        for key, world in _worlds(name, sources.pop(name), cameras, targets).items():
            sources[key] = merged(world, section(sources, key))
        if not any(section(targets, target).get("video") for target in targets):
            for stage in section(settings, "stages"):
                for loss in ("sfm", "points"):
                    section(section(settings["stages"], stage), "weights").pop(loss, None)


def _fit_domain(domain: Settings, custom: CustomDomain, survey: Survey | None, is_student: bool) -> Camera | None:
    """Returns the domain's camera, if it has one, at the size of its files."""
    if survey and (custom.is_short or custom.size is None):
        domain["size"] = width, height = custom.training_size(survey.frame_size)
        if not (is_student and custom.place.startswith("targets.")):
            rows = min(height, CROP_ROWS)
            domain.setdefault("crop", (min(width, whole_patches(CROP_AREA / rows)), rows))
            domain.setdefault("batch", 1)
            domain.setdefault("jitter", 0)  # with no flip either, a frozen encoder sees each frame of the video once
            domain.setdefault("flip", False)
    if (spec := custom.camera) is None:
        return None
    if survey:
        spec = spec.sized(survey.frame_size)
        spec = replace(spec, tilt=survey.tilt) if custom.needs_tilt else spec
        domain["camera"] = asdict(spec)
        domain["frame_size"] = survey.frame_size
    frame_size = survey.frame_size if survey else spec.size or custom.size
    assert frame_size
    return spec.resolve(frame_size, f"{custom.place}.camera")


def _worlds(name: str, template: Settings, cameras: dict[str, Camera], targets: Settings) -> dict[str, Settings]:
    """One source like `template` for each distinct camera among the targets. They share its frames."""
    world = _template_world(name, template)
    if not cameras:
        raise InputError(
            "The virtual world is rendered for a target's camera, and no target has one. Write a YAML file with "
            "`base: footage` and, for example,\n"
            "targets:\n  day: {footage: clips/day.mp4, camera: {fov: 90, mount_height: 1.4}}"
        )
    sizes = {target: validated(Size, targets[target]["size"], f"targets.{target}.size") for target in cameras}
    distinct: dict[tuple, str] = {}
    for target, camera in cameras.items():
        if camera.mount_height is None:
            raise InputError(
                f"targets.{target}.camera needs `mount_height`, in metres above the road: it sets the scale."
            )
        intrinsics = camera.resized(sizes[target]).matrix(float).round()
        distinct.setdefault((*intrinsics.flat, sizes[target], camera.mount_height, camera.tilt), target)

    size = validated(Size | None, template.get("size"), f"sources.{name}.size")
    given = {key: value for key, value in template.items() if value is not None}
    sources = {}
    for number, target in enumerate(distinct.values()):
        camera = cameras[target]
        own = asdict(world) | {
            "frames": math.ceil(world.frames / len(distinct)),
            "seed": world.seed + number,
            "camera": asdict(replace(camera.undistorted(), mount_height=None, tilt=None)),
            "mount_height": camera.mount_height,
            "tilt": camera.tilt,
        }
        source = _world_sampling(size, sizes[target]) | given | {"stills": {"name": "world", "world": own}}
        sources[name if len(distinct) == 1 else f"{name}_{target}"] = source
    return sources


def teach_cameras(settings: Settings) -> None:
    """Where worlds are rendered for particular cameras, add one for each target whose camera none of them has.

    A saved config names its worlds one by one, so a target that is added to it would be taught other metres.
    """
    sources, targets = section(settings, "sources"), section(settings, "targets")
    for custom in custom_domains(settings):
        name, spec = custom.place.removeprefix("targets."), custom.camera
        worlds = {key: x for key in sources if (x := section(section(sources[key], "stills"), "world")).get("camera")}
        if (
            not (worlds and name in targets and spec and spec.mount_height and custom.size)
            or f"world_{name}" in sources
        ):
            continue
        camera = spec.resolve(targets[name].get("frame_size") or spec.size or custom.size)
        if not any(_teaches(validated(World, world, f"sources.{key}"), camera) for key, world in worlds.items()):
            first = next(iter(worlds))
            world = {
                key: worlds[first][key] for key in worlds[first].keys() - {"fov", "camera", "mount_height", "tilt"}
            }
            world["seed"] = max(each.get("seed", 0) for each in worlds.values()) + 1
            template = (
                sources[first]
                | dict.fromkeys(("size", "crop", "scale"))
                | {"stills": {"name": "world", "world": world}}
            )
            sources |= _worlds(f"world_{name}", template, {name: camera}, targets)


def _teaches(world: World, camera: Camera) -> bool:
    """Within what the world's own bumps, zoom and crops cover."""
    assert world.camera and camera.mount_height
    height = world.camera.mount_height or world.mount_height
    tilt = world.tilt if world.camera.tilt is None else world.camera.tilt
    is_tilted_alike = tilt is None or camera.tilt is None or abs(tilt - camera.tilt) <= 1.5
    return is_tilted_alike and abs(height / camera.mount_height - 1) <= 0.02 and abs(world.camera.fov - camera.fov) <= 3


def _template_world(name: str, template: Settings) -> World:
    stills = validated(DatasetSpec, template.get("stills"), f"sources.{name}.stills")
    if stills.name != "world":
        raise InputError(f"sources.{name} has `for_targets`, so its stills must be the virtual world.")
    for key in ("fov", "camera", "mount_height", "tilt"):
        if section(template["stills"], "world").get(key):
            raise InputError(f"sources.{name} takes its {key} from the targets. Set it in their `camera`.")
    return stills.world or World()


def _world_sampling(size: Size | None, target_size: Size) -> Settings:
    width, height = size or (whole_patches(MARGIN * side) for side in target_size)
    # As high as the target's whole frame: depth is read partly from the row, and lower crops shift its scale.
    rows = min(target_size[1], height)
    least = math.ceil(100 * rows / height) / 100
    columns = min(max(whole_patches(WORLD_CROP_AREA / rows), 160), int(width * least))
    return {"size": (width, height), "crop": (columns, rows), "scale": (least, round(1.2 * least, 2))}
