"""One random street: its lanes, junctions, marks, traffic and horizon, and the camera's way along it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from perception_datasets.world.assets import furniture, people, plants, vehicles
from perception_datasets.world.assets.buildings import building
from perception_datasets.world.assets.mesh import Label, Material, Mesh, pick, vary
from perception_datasets.world.assets.shapes import SQUARE, assemble, box, placed, quads
from perception_datasets.world.assets.textures import texture
from perception_datasets.world.scene.roadside import Roadside, grass, guard_rail, paving
from perception_datasets.world.scene.site import END, KERB, START, Maker, Site, model

SETTINGS = ["city"] * 7 + ["suburb"] * 5 + ["avenue"] * 5 + ["country"] * 3 + ["motorway"]
LANES = {"avenue": [2, 3, 4, 5], "motorway": [3, 4, 5], "city": [1, 2, 2, 2, 3, 4]}
CARS: list[Maker] = [*[vehicles.car] * 8, vehicles.van]
TRAFFIC: list[Maker] = [*CARS * 2, vehicles.van, vehicles.lorry, vehicles.bus, people.motorcyclist]
QUEUE: list[Maker] = [*CARS, vehicles.van, *[vehicles.lorry] * 4, vehicles.bus]
LEVEL = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
"""From a level camera that looks along the road to the world."""


@dataclass(frozen=True)
class Street:
    mesh: Mesh
    footprints: list[tuple[NDArray, float]]
    poses: NDArray[np.float64]
    """From the camera to the world for each frame, (frames, 4, 4)."""


def _marks(site: Site, lanes: list[float], width: float, blocks: list[tuple[float, float]], road: Material) -> None:
    rng, left, right = site.rng, lanes[0] - width / 2, lanes[-1] + width / 2
    for s in site.spaced(0, 50, 3, 25):
        repair = road._replace(colour=vary(rng, [road.colour], 0.22), layer=3)
        site.patches(repair, s, rng.uniform(left + 1, right - 1), rng.uniform(0.6, 8), rng.uniform(0.5, 2))
    if site.chance(0.5):
        worn = road._replace(colour=vary(rng, [road.colour], 0.08), layer=4)
        for t in (lane + side for lane in lanes for side in (-0.5, 1.1)):
            site.strip(worn, (0, 60), (t - 0.6, t))
    if site.chance(0.2):
        return
    white = Material(vary(rng, [(215, 215, 210)]), road.texture, Label.ROAD, 2, 5)
    line, dash = rng.uniform(0.1, 0.18), pick(rng, [1.5, 3, 3, 4])
    for t in lanes[1:]:
        if site.chance(0.2):
            site.strip(white, (START, END), (t - width / 2, t - width / 2 + line))
        else:
            site.patches(white, np.arange(-rng.uniform(0, 9), END, dash * 2.6), t - width / 2, dash, line)
    kerbside = white._replace(colour=(205, 175, 70)) if site.chance(0.2) else white
    for block in blocks if site.chance(0.6) else []:
        for t in (left + 0.15, right - 0.3):
            site.strip(kerbside, block, (t, t + line))
    if site.chance(0.35):
        arrows = white._replace(texture=texture(rng, "arrow"), repeat=0)
        site.patches(arrows, rng.uniform(7, 30), lanes, 4.5, 1)
    if site.chance(0.12):
        site.patches(white, np.arange(8) * 1.6 + rng.uniform(4, 20), pick(rng, lanes), 0.4, width * 0.7, 2)
    for _, stop in blocks[:-1]:
        if site.chance(0.3):
            site.patches(white, stop - 2, np.arange(left + 0.5, right, 1), 3, 0.5)
        else:
            site.patches(white, stop - 4, 0, 0.4, width)
            for s in (stop - 2.5, stop):
                site.patches(white, s, np.arange(left + 0.3, right, 0.8), 0.2, 0.5)


def _island(site: Site, span: tuple[float, float], t: float, urban: bool) -> None:
    """A raised strip in place of a lane, between the two directions of traffic."""
    rng, top, kerb = site.rng, pick(site.rng, [grass, grass, paving])(site), paving(site)
    site.claim(sum(span) / 2, t, span[1] - span[0], 2)
    site.strip(top, span, (t - 1, t + 1), (KERB, KERB))
    site.add(box((0, 0, 0), (2, 0.3, KERB + 0.01), kerb), span[0], t)
    for side in (-1, 1):
        site.strip(kerb, span, (t + side, t + side), (0, KERB))
    site.put(pick(rng, [furniture.road_sign, furniture.traffic_light, furniture.bollard]), span[0] + 1, t)
    maker = pick(rng, [furniture.street_lamp, furniture.road_sign, plants.tree] if urban else [plants.bush])
    for s in site.spaced(span[0] + 4, span[1], 8, 22):
        site.put(maker, s, t)
    if not urban:
        guard_rail(site, span, t + 0.8, -1)


def _overpass(site: Site, left: float, right: float) -> None:
    rng, middle = site.rng, (left + right) / 2
    concrete = Material(vary(rng, [(160, 158, 150)], 0.3), texture(rng, "plain"), Label.BUILDING, 4)
    piers = [box((t - middle, 0, 0), (1.2, 8, 5), concrete) for t in (left - 2.5, right + 2.5)]
    site.add(np.concatenate([box((0, 0, 5), (240, 9, 1.8), concrete), *piers]), rng.uniform(20, 80), middle)


def _traffic(site: Site, lanes: list[float], width: float, end: float, urban: bool, queues: float) -> None:
    rng, gap = site.rng, pick(site.rng, [25, 70, 140, 300])
    if urban:
        for s in site.spaced(5, 45, 2, pick(rng, [25, 60, 200])):
            if site.chance(0.5):
                t, turn = pick(rng, [(lanes[0] - 0.3 * width, math.pi), (lanes[-1] + 0.35 * width, 0), (0, 0)])
                site.stand(people.cyclist, s, t, turn + rng.normal(0, 0.15), shade=0.3)
            else:
                t = rng.uniform(lanes[0] - 1, lanes[-1] + 1)
                site.stand(people.pedestrian, s, t, rng.uniform(0, 6), shade=0.3)
    # In a queue, tall vehicles stand so near that they hide the road beneath them, the usual cue to their distance.
    gap, makers = (9, QUEUE) if queues and site.chance(queues) else (gap, TRAFFIC)
    for t in lanes:
        turn = math.pi if t < min(-0.1, (lanes[0] + lanes[-1]) / 2) else 0
        for s in site.spaced(0 if t else site.travel + 7, min(end - 5, 110), 6, gap):
            site.stand(pick(rng, makers), s, t + rng.normal(0, 0.2), turn + rng.normal(0, 0.02))


def _junction(site: Site, span: tuple[float, float], left: float, right: float, road: Material) -> None:
    rng = site.rng
    site.patches(road, sum(span) / 2, 0, span[1] - span[0] + 0.4, 110)
    post = pick(rng, [furniture.traffic_light, furniture.traffic_light, furniture.road_sign])
    for s in (span[0] - 1.5, span[1] + 1.5):
        site.put(post, s, right + 0.6)
        site.put(post, s, left - 0.6, pick(rng, [0, math.pi]))
    for share, turn in ((0.27, -math.pi / 2), (0.73, math.pi / 2)):
        s = span[0] + share * (span[1] - span[0])
        for t in site.spaced(-35, 35, 6, 45):
            site.stand(pick(rng, [*TRAFFIC, people.cyclist]), s, t, turn + rng.normal(0, 0.2))


def _horizon(site: Site, setting: str, end: float, trees: list[Maker]) -> None:
    """Whatever closes the view: a row across the road's end, distant woods and houses, and hills."""
    rng, built = site.rng, {"city": 0.9, "suburb": 0.5, "avenue": 0.3}.get(setting, 0.03)
    for t in range(-48, 49, 12):
        if site.chance(built):
            site.add(building(rng, 12, int(rng.integers(2, 6)), setting == "city"), end + 3, t)
        else:
            for offset in (-3, 3):
                site.put(pick(rng, [*trees, plants.thicket]), end + rng.uniform(4, 12), t + offset, scale=1.2)
    for angle in site.spaced(-1.3, 1.3, 0.02, pick(rng, [0.08, 0.2])):
        reach = rng.uniform(170, 260)
        position = reach * math.sin(angle), reach * math.cos(angle), 0
        site.parts.append(placed(model(plants.copse, int(rng.integers(20)))[0], position, -angle))
    if site.chance(0.5):
        angles = np.linspace(-math.pi, math.pi, 97)
        waves = np.sin(angles[:, None] * (2, 5, 11, 23) + rng.uniform(0, 6, 4)) @ (1, 0.5, 0.2, 0.07)
        crest = np.stack([700 * np.sin(angles), 700 * np.cos(angles), (2 + waves) * rng.uniform(5, 22)], 1)
        foot = crest * (1, 1, 0)
        wooded = Material((58, 80, 58), texture(rng, "thicket"), Label.VEGETATION, 150)
        site.parts.append(quads(np.stack([foot[:-1], foot[1:], crest[1:], crest[:-1]], 1), wooded))


def _poses(site: Site, distances: NDArray, height: float, tilt: float) -> NDArray[np.float64]:
    rng = site.rng
    # Degrees of pitch, roll and yaw: how the camera is mounted, plus a slow sway.
    mount = rng.normal((-tilt, 0, 0), (0.6, 0.7, 14 if site.chance(0.2) else 2))
    sway = np.sin(distances[:, None] * rng.uniform(0.1, 0.5, 3) + rng.uniform(0, 6, 3)) * (0.25, 0.25, 1.5)
    angles = np.radians(mount + sway)
    angles[:, 2] += distances * site.curvature
    poses = np.tile(np.eye(4), (len(distances), 1, 1))
    poses[:, :3, :3] = Rotation.from_euler("xyz", angles).as_matrix() @ LEVEL
    poses[:, :3, 3] = site.point(distances, 0.45 * np.sin(distances * 0.08 + rng.uniform(0, 6)), height)
    return poses


def build_street(rng: Generator, frames: int, mount_height: float, tilt: float, queues: float) -> Street:
    """A street where nothing moves, and `frames` steps of 0.3 to 1.3 m along a lane kept clear for them."""
    distances = np.arange(frames) * rng.uniform(0.3, 1.3)
    radius = pick(rng, [rng.uniform(70, 160), rng.uniform(160, 600), 5000]) * pick(rng, [-1, 1])
    site, setting = Site(rng, 1 / radius, distances[-1]), pick(rng, SETTINGS)
    urban = setting in ("city", "suburb", "avenue")
    trees: list[Maker] = [plants.tree, plants.tree, plants.tree, plants.conifer]
    if site.chance(0.18):
        trees[:3] = [plants.bare_tree] * 3

    count = pick(rng, LANES.get(setting, [1, 2, 2, 2]))
    width, own = rng.uniform(2.8, 3.6) + (count == 1), rng.integers(count // 2, count)
    lanes = [float((i - own) * width) for i in range(count)]
    bays = [pick(rng, [0] * 7 + [2.1] * 6 + [4.8] if setting != "avenue" else [0, 0, 2.1]) * urban for _ in range(2)]
    left, right = lanes[0] - width / 2 - bays[0], lanes[-1] + width / 2 + bays[1]

    end, blocks, crossing = END, [(START, END)], None
    if urban and site.chance(0.5):
        start = rng.uniform(0, 45)
        crossing = start, start + rng.uniform(7, 18)
        if start > site.travel + 5 and site.chance(0.3):
            end = crossing[1]
        blocks = [(START, start), (crossing[1], end + 3)]

    level = rng.uniform(85, 150)
    road = Material(vary(rng, [(level, level, level)], 0.08), texture(rng, "asphalt"), Label.ROAD, rng.uniform(3, 5), 2)
    ground = paving(site) if setting == "city" else grass(site)
    site.parts.append(quads(np.pad((SQUARE - 0.5) * 3000, ((0, 0), (0, 1))), ground))
    site.strip(road, (START, end), (left, right))
    _marks(site, lanes, width, blocks, road)
    if own >= 2 and site.chance(0.6):
        start, stop = blocks[-1] if end == END else blocks[0]
        _island(site, (start + rng.uniform(0, min(25, stop - start - 5)), stop), lanes[1], urban)
    if setting != "city" and site.chance(0.05):
        _overpass(site, left, right)
    if crossing:
        _junction(site, crossing, left, right, road)
    for side, edge, bay in ((-1, left, bays[0]), (1, right, bays[1])):
        roadside, full = Roadside(site, setting, side, edge, trees, road), rng.uniform(0.2, 1)
        for block in blocks:
            roadside.build(block)
            pitch, turn = (2.6, math.pi / 2) if bay > 3 else (5.4, roadside.facing)
            for s in site.spaced(max(block[0] + 3, -3), min(block[1] - 3, 80), pitch, pitch * 1.15) if bay else []:
                if site.chance(full):
                    site.stand(pick(rng, CARS), s, edge - side * (bay / 2 - 0.05), turn + rng.normal(0, 0.025))
    _traffic(site, lanes, width, end, urban, queues)
    _horizon(site, setting, end, trees)
    return Street(assemble(site.parts), site.footprints, _poses(site, distances, mount_height, tilt))
