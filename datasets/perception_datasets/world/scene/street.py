"""One random street, and the camera's way along it."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from perception_datasets.world.assets.mesh import NORMAL, POSITION, Mesh, pick
from perception_datasets.world.assets.shapes import SQUARE, assemble, quads
from perception_datasets.world.scene import structures, traffic
from perception_datasets.world.scene.marks import mark_road
from perception_datasets.world.scene.plots import Plots
from perception_datasets.world.scene.relief import Relief
from perception_datasets.world.scene.road import SETTINGS, Road, plan_road
from perception_datasets.world.scene.roadside import Roadside
from perception_datasets.world.scene.site import START, Footprint, Lamp, Site
from perception_datasets.world.scene.surfaces import grass, paving

LEVEL = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
"""From a level camera that looks along the road to the world."""
HILLY = 0.35
QUIET = 0.17
"""The share of streets where no traffic is put close to the camera on purpose."""
LEFT_HAND = 0.25
"""The share of streets outside America where traffic keeps to the left."""


@dataclass(frozen=True)
class Street:
    mesh: Mesh
    footprints: list[Footprint]
    poses: NDArray[np.float64]
    """From the camera to the world for each frame, (frames, 4, 4)."""
    canopies: list[Footprint] = field(default_factory=list)
    lamps: list[Lamp] = field(default_factory=list)
    """Their heights count from the ground beneath them."""
    relief: Relief | None = None

    def mirrored(self) -> "Street":
        mesh = self.mesh.take([1, 0, 3, 2], 1)  # Winds the other way, and a triangle still repeats its last corner.
        mesh[..., POSITION.start] *= -1
        mesh[..., NORMAL.start] *= -1
        flip = np.diag([-1.0, 1, 1, 1])
        return replace(
            self,
            mesh=mesh,
            footprints=[Footprint(outline * (-1, 1), shade) for outline, shade in self.footprints],
            canopies=[Footprint(outline * (-1, 1), shade) for outline, shade in self.canopies],
            lamps=[Lamp(position * (-1, 1, 1), kind) for position, kind in self.lamps],
            poses=flip @ self.poses @ flip,
        )


def _poses(site: Site, distances: NDArray, height: float, tilt: float) -> NDArray[np.float64]:
    rng = site.rng
    # Degrees of pitch, roll and yaw: how the camera is mounted, plus a slow sway.
    mount = rng.normal((-tilt, 0, 0), (0.6, 0.7, 14 if site.chance(0.2) else 2))
    mount[2] = np.clip(mount[2], -22, 22)
    sway = np.sin(distances[:, None] * rng.uniform(0.1, 0.5, 3) + rng.uniform(0, 6, 3)) * (0.25, 0.25, 1.5)
    pitch, roll, yaw = np.radians(mount + sway).T
    angles = np.column_stack([roll, pitch, yaw + distances * site.curvature])
    poses = np.tile(np.eye(4), (len(distances), 1, 1))
    poses[:, :3, :3] = Rotation.from_euler("yxz", angles).as_matrix() @ LEVEL
    poses[:, :3, 3] = site.point(distances, 0.45 * np.sin(distances * 0.08 + rng.uniform(0, 6)), height)
    return poses


def _build_road(site: Site, road: Road, queues: float) -> None:
    site.strip(road.surface, (START, road.end), (road.left, road.right))
    mark_road(site, road)
    if road.median is not None:
        structures.median(site, road, road.median)
    if site.chance({"motorway": 0.2, "city": 0.02, "lane": 0}.get(road.setting, 0.04)):
        structures.overpass(site, road)
    if site.chance({"motorway": 0.5, "highway": 0.12, "avenue": 0.12}.get(road.setting, 0)):
        structures.gantry(site, road)
    if not site.chance(QUIET):
        traffic.near_traffic(site, road)
    if road.crossing:
        structures.junction(site, road, road.crossing)
        traffic.cross_traffic(site, road, road.crossing)
    for side in (-1, 1):
        traffic.parked(site, road, side)
    traffic.far_traffic(site, road, queued=site.chance(queues))


def _build_surroundings(site: Site, road: Road) -> None:
    roadsides = [Roadside(site, road, side) for side in (-1, 1)]
    for roadside in roadsides:
        for block in road.blocks:
            roadside.build(block)
    site.level = -road.drop
    ground = paving(site.rng) if road.setting == "city" else grass(site.rng)
    site.parts.append(quads(np.column_stack([(SQUARE - 0.5) * 3000, [site.level] * 4]), ground))
    for roadside in roadsides:
        for block in road.blocks:
            Plots(roadside).build(block)
    structures.horizon(site, road)


def build_street(rng: Generator, frames: int, mount_height: float, tilt: float, queues: float) -> Street:
    """A street where nothing moves, and `frames` steps of 0.3 to 1.3 m along a level lane kept clear for them."""
    distances = np.arange(frames) * rng.uniform(0.3, 1.3)
    setting = pick(rng, SETTINGS)
    radius = pick(rng, [rng.uniform(70, 160), rng.uniform(160, 600), 5000, 5000]) * pick(rng, [-1, 1])
    site = Site(rng, 1 / radius / (3 if setting in ("motorway", "highway") else 1), distances[-1])
    poses = _poses(site, distances, mount_height, tilt)
    road = plan_road(site, setting)
    _build_road(site, road, queues)
    _build_surroundings(site, road)
    mesh = assemble(site.parts)
    relief = Relief.draw(rng, site.travel + rng.uniform(6, 25)) if site.chance(HILLY) else None
    street = Street(relief.bend(mesh) if relief else mesh, site.footprints, poses, site.canopies, site.lamps, relief)
    return street.mirrored() if not road.american and site.chance(LEFT_HAND) else street
