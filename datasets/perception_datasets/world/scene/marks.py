"""What lies flat on the road: wear, paint and rails."""

import numpy as np

from perception_datasets.world.assets.mesh import Label, Material, pick, vary
from perception_datasets.world.assets.textures import texture
from perception_datasets.world.scene.road import Road
from perception_datasets.world.scene.site import END, START, Site

YELLOW = (215, 170, 55)
TRAM_GAUGE = 1.435


def mark_road(site: Site, road: Road) -> None:
    _wear(site, road)
    _rails(site, road)
    if site.chance({"lane": 0.85, "city": 0.15, "suburb": 0.3, "country": 0.15}.get(road.setting, 0)):
        return
    white = Material(vary(site.rng, [(220, 220, 215), (190, 190, 185)]), road.surface.texture, Label.ROAD, 2, 6)
    _lines(site, road, white)
    _symbols(site, road, white)
    if road.crossing:
        _crossings(site, road, white, road.crossing)


def _wear(site: Site, road: Road) -> None:
    rng = site.rng

    def shaded(spread: float, layer: int) -> Material:
        return road.surface._replace(colour=vary(rng, [road.surface.colour], spread), layer=layer)

    if site.chance(0.5):
        tracks = shaded(0.1, 3)
        for t in (lane + side for lane in road.lanes for side in (-1.1, 0.5) if abs(lane) < 8):
            site.strip(tracks, (0, 60), (t, t + 0.6))
    elif site.chance(0.4):
        t = pick(rng, road.lanes)
        site.strip(shaded(0.25, 3), (0, road.end), (t - road.width / 2, t + road.width / 2))
    for s in site.spaced(0, 50, 3, 25):
        t = rng.uniform(road.left + 1, road.right - 1)
        site.patches(shaded(0.22, 4), s, t, rng.uniform(0.6, 8), rng.uniform(0.5, 2))
    tar = road.surface._replace(colour=tuple(0.6 * c for c in road.surface.colour), layer=5)
    if site.chance(0.3):
        t = rng.uniform(road.left, road.right)
        site.strip(tar, (0, 48), (t, t + 0.05))
        site.patches(tar, site.spaced(3, 40, 4, 14), (road.left + road.right) / 2, 0.07, road.right - road.left)
    if road.urban:
        cover = tar._replace(texture=texture(rng, "paving"), repeat=0.5)
        site.patches(cover, site.spaced(3, 40, 8, 50), rng.uniform(road.left + 0.4, road.right - 0.4), 0.65, 0.65)
    if road.setting in ("city", "avenue") and site.chance(0.12):
        cycleway = road.surface._replace(colour=vary(rng, [(150, 85, 75), (150, 85, 75), (80, 125, 95)]), layer=5)
        edge = road.right - road.bays[1]
        site.strip(cycleway, (START, road.end), (edge - 1.3, edge))


def _rails(site: Site, road: Road) -> None:
    steel = Material(vary(site.rng, [(170, 170, 172), (70, 66, 62)]), texture(site.rng, "glossy"), Label.ROAD, 0, 8)
    groove = road.surface._replace(colour=(40, 38, 36), layer=7)
    for t in (lane + side * TRAM_GAUGE / 2 for lane in road.tramway for side in (-1, 1)):
        site.strip(groove, (START, road.end), (t - 0.07, t + 0.07))
        site.strip(steel, (START, road.end), (t - 0.07, t))


def _lines(site: Site, road: Road, white: Material) -> None:
    rng = site.rng
    yellow = white._replace(colour=vary(rng, [YELLOW]))
    line = rng.uniform(0.1, 0.2)
    dash = pick(rng, [3, 4, 6] if road.setting in ("motorway", "highway") else [1, 1.5, 3, 3, 4])
    dashes = np.arange(-rng.uniform(0, 9), road.end, dash * rng.uniform(2, 4))

    def solid(paint: Material, *offsets: float) -> None:
        for block in road.blocks:
            for t in offsets:
                site.strip(paint, block, (t - line / 2, t + line / 2))

    for number, lane in enumerate(road.lanes[1:], 1):
        t = lane - road.width / 2
        central = number == road.oncoming or road.lanes[number - 1] == road.median
        if central and road.median is not None:
            solid(yellow if road.american else white, t)
        elif central and (road.american or site.chance(0.12)):
            solid(yellow if road.american else white, t - line, t + line)
        elif site.chance(0.18):
            solid(white, t)
        else:
            site.patches(white, dashes[dashes < END], t, dash, line)
    if not road.urban or site.chance(0.55):
        kerbside = yellow if road.urban and not road.american and site.chance(0.3) else white
        solid(kerbside, road.left + road.bays[0] + 0.25, road.right - road.bays[1] - 0.25)


def _symbols(site: Site, road: Road, white: Material) -> None:
    rng = site.rng
    if site.chance(0.35 if road.urban else 0.08):
        arrows = white._replace(texture=texture(rng, "arrow"), repeat=0)
        site.patches(arrows, rng.uniform(7, 30), road.lanes, 4.5, 1)
    if site.chance(0.12):
        site.patches(white, np.arange(8) * 1.6 + rng.uniform(4, 20), pick(rng, road.lanes), 0.4, road.width * 0.7, 2)
    for edge, bay in ((road.left, road.bays[0]), (road.right, -road.bays[1])):
        if bay and road.urban and site.chance(0.4):
            site.patches(white, np.arange(0, 50, 2.6 if abs(bay) > 3 else 5.6), edge + bay / 2, 0.12, abs(bay))


def _crossings(site: Site, road: Road, white: Material, crossing: tuple[float, float]) -> None:
    zebra = site.chance(0.4)
    if not zebra:
        site.patches(white, crossing[0] - 4.5, road.right / 2 - road.width / 4, 0.4, road.right + road.width / 2)
    for s in (crossing[0] - 1.7, crossing[1] + 1.7)[: 1 + (road.end == END)]:
        if zebra:
            site.patches(white, s, np.arange(road.left + 0.5, road.right, 1), 3, 0.5)
            continue
        for border in (s - 1.4, s + 1.4):
            site.patches(
                white, border, np.arange(road.left + 0.4, road.right, 0.8), 0.25, 0.8 if road.american else 0.5
            )
