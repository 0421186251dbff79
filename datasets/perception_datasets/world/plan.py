"""From the settings of a world to its streets, and from a street to its frames."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from perception_datasets import Camera, InputError, Sample, Size, World
from perception_datasets.spec import RandomCamera
from perception_datasets.world.rendering.artefacts import Artefacts
from perception_datasets.world.rendering.looks import LOOKS, USUAL_LOOKS, Weather
from perception_datasets.world.rendering.renderer import Renderer
from perception_datasets.world.rendering.solid import close_gaps
from perception_datasets.world.scene.cameras import check_ranges, draw_camera, draw_tilt, mounted_at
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
    """At the rendered size, with its mounting height and tilt. With `random_camera`, only its size counts."""
    random_camera: RandomCamera | None
    queues: float
    artefacts: float
    video: bool

    @property
    def lengths(self) -> list[int]:
        """The number of frames rendered of each street."""
        if not self.video:
            return [1] * self.frames
        return [min(DRIVE, self.frames - start) + 2 for start in range(0, self.frames, DRIVE)]

    def render(self, number: int) -> list[tuple[Sample, NDArray]]:
        """One street's frames and poses. Each street has its own seed, so the order of rendering does not matter."""
        layout, light, grain, lens, flaws = np.random.default_rng([self.seed, self.video, number]).spawn(5)
        camera = draw_camera(lens, self.random_camera, self.camera.size) if self.random_camera else self.camera
        if camera.tilt is None:
            camera = replace(camera, tilt=draw_tilt(lens, RandomCamera.tilt, camera))
        assert camera.mount_height is not None and camera.tilt is not None
        street = build_street(layout, self.lengths[number], camera.mount_height, camera.tilt, self.queues)
        weather = Weather.draw(light, self.looks)
        flawed = flaws.random() < self.artefacts
        artefacts = Artefacts.draw(flaws, camera, weather.exposure) if flawed else Artefacts(camera)
        renderer = Renderer(street, weather)
        views = [close_gaps(renderer.view(camera, pose), street.mesh, camera, pose) for pose in street.poses]
        gain = weather.meter(views[len(views) // 2].radiance)
        frames: list[tuple[Sample, NDArray]] = []
        for view, pose in zip(views, street.poses, strict=True):
            radiance, labels, depth = artefacts.before_sensor(view, gain)
            image = artefacts.after_sensor(weather.develop(radiance, gain, grain))
            true_camera = mounted_at(camera, pose) if self.random_camera else camera
            frames.append((Sample(image, true_camera, labels, depth), pose))
        return frames


def plan_world(world: World, size: Size, video: bool) -> RenderPlan:
    if min(size) < 1:
        raise InputError(f"The world's image size is {size}, but a width and a height are positive.")
    camera = world.camera or Camera.from_fov(world.fov, size)
    mount_height = world.mount_height if camera.mount_height is None else camera.mount_height
    tilt = world.tilt if camera.tilt is None else camera.tilt
    tilt = None if tilt is None else float(tilt)
    camera = replace(camera, mount_height=float(mount_height), tilt=tilt).checked("world").resized(size)
    if camera.distorts:
        raise InputError("world.camera has a distortion, but the world is rendered for a pinhole.")
    if world.frames < 1:
        raise InputError(f"world.frames is {world.frames}, but a world has at least one frame.")
    if world.seed < 0:
        raise InputError(f"world.seed is {world.seed}, but a seed is not negative.")
    for name, share in (("queues", world.queues), ("artefacts", world.artefacts)):
        if not 0 <= share <= 1:
            raise InputError(f"world.{name} is {share}, but a share lies between 0 and 1.")
    if world.random_camera and world.camera:
        raise InputError("world has both a camera and a random_camera, but it can use only one.")
    ranges = check_ranges(world.random_camera) if world.random_camera else None
    if unknown := [name for name in world.looks if name not in LOOKS]:
        raise InputError(f"world.looks has {unknown}, but the looks are {', '.join(LOOKS)}.")
    looks = tuple(name for name in LOOKS if name in (world.looks or USUAL_LOOKS))
    return RenderPlan(
        world.frames, world.seed, looks, camera, ranges, float(world.queues), float(world.artefacts), video
    )
