"""From the settings of a world to its streets, and from a street to its frames."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from perception_datasets import Camera, InputError, Sample, Size, World
from perception_datasets.world.rendering.looks import LOOKS, Weather
from perception_datasets.world.rendering.renderer import Renderer
from perception_datasets.world.scene.street import build_street

DRIVE = 12
"""Triplet centres in one drive, which has one more frame at either end."""


@dataclass(frozen=True)
class RenderPlan:
    """Everything that decides the pixels."""

    frames: int
    seed: int
    looks: tuple[str, ...]
    camera: Camera
    """At the rendered size, with its mounting height and tilt."""
    queues: float
    video: bool

    @property
    def lengths(self) -> list[int]:
        """The number of frames rendered of each street."""
        if not self.video:
            return [1] * self.frames
        return [min(DRIVE, self.frames - start) + 2 for start in range(0, self.frames, DRIVE)]

    def render(self, number: int) -> list[tuple[Sample, NDArray]]:
        """One street's frames and poses. Each street has its own seed, so the order of rendering does not matter."""
        layout, light, grain = np.random.default_rng([self.seed, self.video, number]).spawn(3)
        assert self.camera.mount_height is not None and self.camera.tilt is not None
        street = build_street(layout, self.lengths[number], self.camera.mount_height, self.camera.tilt, self.queues)
        weather = Weather.draw(light, self.looks)
        renderer = Renderer(street, weather)
        views = [renderer.view(self.camera, pose) for pose in street.poses]
        gain = weather.meter(views[len(views) // 2].radiance)
        return [
            (Sample(weather.develop(radiance, gain, grain), self.camera, labels, depth), pose)
            for (radiance, labels, depth), pose in zip(views, street.poses, strict=True)
        ]


def plan_world(world: World, size: Size, video: bool) -> RenderPlan:
    if min(size) < 1:
        raise InputError(f"The world's image size is {size}, but a width and a height are positive.")
    camera = world.camera or Camera.from_fov(world.fov, size)
    mount_height = world.mount_height if camera.mount_height is None else camera.mount_height
    tilt = world.tilt if camera.tilt is None else camera.tilt
    camera = replace(camera, mount_height=float(mount_height), tilt=float(tilt)).checked("world").resized(size)
    if camera.distorts:
        raise InputError("world.camera has a distortion, but the world is rendered for a pinhole.")
    if world.frames < 1:
        raise InputError(f"world.frames is {world.frames}, but a world has at least one frame.")
    if world.seed < 0:
        raise InputError(f"world.seed is {world.seed}, but a seed is not negative.")
    if not 0 <= world.queues <= 1:
        raise InputError(f"world.queues is {world.queues}, but a share lies between 0 and 1.")
    if unknown := [name for name in world.looks if name not in LOOKS]:
        raise InputError(f"world.looks has {unknown}, but the looks are {', '.join(LOOKS)}.")
    looks = tuple(name for name in LOOKS if name in world.looks or not world.looks)
    return RenderPlan(world.frames, world.seed, looks, camera, float(world.queues), video)
