"""What stands in, across and beyond the road: islands, junctions, bridges, gantries and the horizon."""

import math

import numpy as np

from perception_datasets.world.assets import furniture, plants
from perception_datasets.world.assets.buildings import building
from perception_datasets.world.assets.mesh import TEXTURE, Label, Material, pick, vary
from perception_datasets.world.assets.shapes import box, panel, placed, quads, tube
from perception_datasets.world.assets.textures import texture
from perception_datasets.world.scene import barriers
from perception_datasets.world.scene.road import Road
from perception_datasets.world.scene.site import END, KERB, START, VARIANTS, Site, Span, model
from perception_datasets.world.scene.surfaces import concrete, grass, paving


def median(site: Site, road: Road, t: float) -> None:
    """An island or a barrier in place of a lane, between the two directions of traffic."""
    if road.urban:
        for start, stop in road.blocks:
            if stop - start > 8:
                _island(site, (start + 3, stop - 3), t)
        return
    span = (START, END)
    site.claim(sum(span) / 2, t, END - START, 2.4)
    if site.chance(0.5):
        barriers.concrete_barrier(site, span, t + 0.6, -1)
        return
    site.strip(grass(site.rng, 7), span, (t - 1.3, t + 1.3))
    for side in (-1, 1):
        barriers.guard_rail(site, span, t + side, -side)
    for s in site.spaced(0, 100, 2, 7) if site.chance(0.3) else []:
        site.put(plants.bush, s, t, scale=0.7)


def _island(site: Site, span: Span, t: float) -> None:
    rng = site.rng
    kerb = concrete(rng, Label.SIDEWALK)
    half = rng.uniform(0.6, 1.3)
    site.claim(sum(span) / 2, t, span[1] - span[0], 2 * half)
    site.strip(pick(rng, [grass, grass, paving])(rng), span, (t - half, t + half), (KERB, KERB))
    site.add(box((0, 0, 0), (2 * half, 0.3, KERB + 0.01), kerb), span[0], t)
    for side in (-1, 1):
        site.strip(kerb, span, (t + side * half, t + side * half), (0, KERB))
    for s in (span[0] + 1, span[1] - 1):
        site.put(pick(rng, [furniture.road_sign, furniture.traffic_light, furniture.bollard]), s, t)
    maker = pick(rng, [furniture.street_lamp, furniture.road_sign, plants.tree, plants.bush])
    for s in site.spaced(span[0] + 4, span[1], 8, 22):
        site.put(maker, s, t)
    if site.chance(0.25):
        barriers.fence(site, (span[0] + 2, min(span[1], span[0] + 60)), t + 0.3, KERB, rng.uniform(1, 1.4))


def junction(site: Site, road: Road, span: Span) -> None:
    rng = site.rng
    site.patches(road.surface, sum(span) / 2, 0, span[1] - span[0] + 0.4, 110)
    if road.setting != "lane":
        _side_pavements(site, road, span)
    signals = road.setting != "lane" and site.chance(0.75)
    post = furniture.traffic_light if signals else furniture.road_sign
    for s in (span[0] - 1.5, span[1] + 1.5):
        site.put(post, s, road.right + 0.6)
        site.put(post, s, road.left - 0.6, pick(rng, [0, 0, math.pi]))
    if signals and (road.american or site.chance(0.3)):
        _mast(site, road, span[1] + 0.8 if road.american else span[0] - 0.8)


def _side_pavements(site: Site, road: Road, span: Span) -> None:
    """Along the crossing road, and across the end of one that goes no further."""
    slabs = paving(site.rng)
    stretches = [(road.left - 40, road.left), (road.right, road.right + 40)]
    far_stretches = stretches if road.end == END else [(road.left - 40, road.right + 40)]
    for s, pavements in ((span[0] + 0.8, stretches), (span[1] - 0.8, far_stretches)):
        for left, right in pavements:
            site.add(box((0, 0, 0), (right - left, 2, KERB + 0.005), slabs), s, (left + right) / 2)


def _mast(site: Site, road: Road, s: float) -> None:
    """An arm over the road, with a traffic light for each lane of the camera's direction."""
    rng = site.rng
    metal = Material(vary(rng, furniture.METALS), texture(rng, "plain"), Label.POLE)
    case = Material(vary(rng, [(30, 34, 32), (30, 34, 32), (190, 150, 30)]), metal.texture, Label.LIGHT)
    foot = road.right + 1
    lanes = road.lanes[road.oncoming :]
    height = rng.uniform(5.4, 6.3)
    face = texture(rng, "signal")
    parts = [
        tube((foot, 0, 0), (foot, 0, height + 1), (0.17, 0.12), metal, 6),
        tube((foot, 0, height - 0.3), (lanes[0] - 0.5, 0, height), (0.12, 0.06), metal),
        panel(foot - 1.8, -0.15, height - 0.5, 1.8, 0.5, Material((150, 150, 150), texture(rng, "board"), Label.SIGN)),
    ]
    for t in lanes:
        head = box((t, -0.2, height - 0.7), (0.45, 0.25, 1.2), case)
        head[0, :, TEXTURE] = face
        parts.append(head)
    site.add(np.concatenate(parts), s, 0)


def gantry(site: Site, road: Road) -> None:
    """Signs over the camera's carriageway."""
    rng = site.rng
    s = rng.uniform(15, 70)
    if site.chance(0.5):
        site.put(furniture.gantry_sign, s, road.right + 1)
        return
    metal = Material(vary(rng, furniture.METALS[:4]), texture(rng, "plain"), Label.POLE)
    left = road.left - 1 if road.median is None else road.median
    right = road.right + 1.2
    parts = [box((t, 0, 0), (0.4, 0.4, 7), metal) for t in (left, right)]
    parts += [tube((left, 0, z), (right, 0, z), (0.1, 0.1), metal) for z in (6, 6.9)]
    for t in np.arange(right - 3.8, left + 2, -5.2).tolist():
        board = Material((150, 150, 150), texture(rng, "board"), Label.SIGN)
        parts.append(panel(t, -0.3, 5.3, rng.uniform(3, 4.9), rng.uniform(1.8, 3.2), board))
    site.add(np.concatenate(parts), s, 0)


def overpass(site: Site, road: Road) -> None:
    rng = site.rng
    material = concrete(rng, Label.BUILDING)
    s = rng.uniform(15, 80)
    piers = [box((t, 0, -road.drop), (1.2, 8, 5 + road.drop), material) for t in (road.left - 2.5, road.right + 2.5)]
    site.add(np.concatenate([box((0, 0, 5), (240, 9, 1.8), material), *piers]), s, 0)
    site.canopies.append(site.footprint(np.array([(-30, -5), (30, -5), (30, 5), (-30, 5)]), s, 0, 0, 0.7))


def horizon(site: Site, road: Road) -> None:
    """Whatever closes the view: a row across the road's end, distant woods, towers and hills."""
    rng = site.rng
    built = {"city": 0.9, "suburb": 0.5, "lane": 0.5, "avenue": 0.3, "highway": 0.2}.get(road.setting, 0.03)
    for t in np.arange(-48.0, 49, 12).tolist():
        if site.chance(built):
            site.add(building(rng, 12, int(rng.integers(2, 6)), road.setting == "city"), road.end + 3, t)
        elif road.end < END or site.chance(0.7):
            for offset in (-3, 3):
                tree = pick(rng, [*road.trees, plants.thicket])
                site.put(tree, road.end + rng.uniform(4, 12), t + offset, scale=1.2 * road.maturity)
    for angle in site.spaced(-1.3, 1.3, 0.02, pick(rng, [0.08, 0.2])):
        reach = rng.uniform(170, 260)
        position = (reach * math.sin(angle), reach * math.cos(angle), site.level)
        site.parts.append(placed(model(plants.copse, int(rng.integers(VARIANTS // 3))).mesh, position, -angle))
    for t in site.spaced(-60, 60, 20, 60) if road.urban and site.chance(0.15) else []:
        site.add(building(rng, rng.uniform(15, 35), int(rng.integers(8, 22)), False), rng.uniform(110, 190), t)
    if site.chance(0.45):
        angles = np.linspace(-math.pi, math.pi, 97)
        waves = np.sin(angles[:, None] * (2, 5, 11, 23) + rng.uniform(0, 6, 4)) @ (1, 0.5, 0.2, 0.07)
        crest = np.stack([700 * np.sin(angles), 700 * np.cos(angles), (2 + waves) * rng.uniform(5, 22)], 1)
        foot = crest * (1, 1, 0) + (0, 0, site.level)
        wooded = Material((58, 80, 58), texture(rng, "thicket"), Label.VEGETATION, 150)
        site.parts.append(quads(np.stack([foot[:-1], foot[1:], crest[1:], crest[:-1]], 1), wooded))
