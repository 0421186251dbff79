"""What lines one side of a road: kerb, verge and pavement, with their furniture and people."""

import math

from perception_datasets.world.assets import furniture, people, plants
from perception_datasets.world.assets.mesh import Label, pick
from perception_datasets.world.scene import barriers
from perception_datasets.world.scene.road import Road
from perception_datasets.world.scene.site import KERB, SHADED, VARIANTS, Maker, Site, Span
from perception_datasets.world.scene.surfaces import concrete, grass, paving
from perception_datasets.world.scene.traffic import group

VERGES = {"city": 0.1, "suburb": 0.3, "avenue": 0.5, "highway": 0.55, "lane": 0.0}
"""How often a strip of grass lines the road."""
LAWNS = {"suburb": 0.15, "avenue": 0.25, "highway": 0.5, "country": 0.3, "motorway": 0.4}
PAVEMENTS = {"city": (1.8, 6.5), "suburb": (1.5, 3.5), "avenue": (2, 5), "highway": (1.3, 2.5)}


class Roadside:
    """The left (`side` -1) or right (+1) of a road. Offsets count outwards from its edge."""

    def __init__(self, site: Site, road: Road, side: int) -> None:
        self.site = site
        self.rng = site.rng
        self.road = road
        self.side = side
        self.verge = self.rng.uniform(1.2, 4) if site.chance(VERGES.get(road.setting, 1)) else 0
        self.pavement = self.rng.uniform(*PAVEMENTS[road.setting]) if road.setting in PAVEMENTS else 0
        self.slope = 2 * road.drop
        """The width of the embankment."""
        self.lawn = self.rng.uniform(3, 16) if site.chance(LAWNS.get(road.setting, 0)) else 0
        """The open ground before the plots begin."""
        self.border = max(self.verge + self.pavement + self.slope, 0.3)
        self.kerb = pick(self.rng, [KERB, KERB, KERB, 0.04])
        self.grass = grass(self.rng, 1)
        self.paving = paving(self.rng, 1)
        self.facing = 0 if side > 0 else math.pi

    def t(self, offset: float) -> float:
        return (self.road.right if self.side > 0 else self.road.left) + self.side * offset

    def build(self, span: Span) -> None:
        """One block, from junction to junction."""
        if self.pavement:
            self._pavement(span)
            self._cycles(span)
            self._people(span)
        elif not self.road.urban:
            self._shoulder(span)
        if self.verge and self.site.chance(0.2 if self.road.urban else 0.7):
            for s in self.site.spaced(max(span[0], 2), min(span[1], 45), 1, 4):
                self.site.put(plants.weeds, s, self.t(self.rng.uniform(0.5, self.verge - 0.5)))
        self._furniture(span)

    def plant(self, maker: Maker, s: float, offset: float, z: float = 0, scale: float = 1) -> None:
        scale *= self.rng.uniform(0.8, 1.2)
        plant = self.site.put(maker, s, self.t(offset), self.rng.uniform(0, 6), z, scale)
        if s < SHADED and offset < 14 and maker is not plants.bare_tree:
            self.site.canopies.append(self.site.footprint(plant.outline * 0.65 * scale, s, self.t(offset), 0, 0.5))

    def _shoulder(self, span: Span) -> None:
        site = self.site
        if self.slope:
            site.strip(self.grass, span, (self.t(0), self.t(self.verge)))
            site.strip(self.grass, span, (self.t(self.verge), self.t(self.border)), (0, -self.road.drop))
        if self.road.setting == "motorway" and site.chance(0.25):
            barriers.concrete_barrier(site, span, self.t(0.1), self.side)
        elif site.chance(0.75 if self.road.setting == "motorway" or self.slope else 0.25):
            barriers.guard_rail(site, span, self.t(0.6), self.side)

    def _pavement(self, span: Span) -> None:
        site = self.site
        t = self.t
        top = (self.kerb, self.kerb)
        stone = concrete(self.rng, Label.SIDEWALK)
        site.strip(stone, span, (t(0), t(0)), (0, self.kerb))
        site.strip(stone, span, (t(0), t(0.18)), top)
        if self.verge:
            site.strip(self.grass, span, (t(0.18), t(self.verge)), top)
        site.strip(self.paving, span, (t(max(self.verge, 0.18)), t(self.border)), top)
        if site.chance(0.16):
            start = self.rng.uniform(span[0], min(span[1], span[0] + 30))
            stretch = (start, min(start + self.rng.uniform(8, 30), span[1]))
            if site.chance(0.75):
                barriers.fence(site, stretch, t(0.3), self.kerb, 1.15)
            else:
                barriers.concrete_barrier(site, stretch, t(0), self.side)
        if site.chance(0.7 if self.verge else 0.2):
            kind = pick(self.rng, self.road.trees[:2])
            for s in site.spaced(*span, 7, 18):
                self.plant(kind, s, max(self.verge / 2, 0.7))

    def _cycles(self, span: Span) -> None:
        """Parked bicycles and motorcycles, alone or in a row."""
        rng = self.rng
        gap = 45 if self.road.setting == "city" else 130
        for start in self.site.spaced(max(span[0], 4), min(span[1] - 3, 30 + self.site.travel), 6, gap):
            maker = pick(rng, [people.bicycle, people.bicycle, people.motorcycle])
            across = self.pavement > 2.2 and self.site.chance(0.65)
            offset = self.verge + (1.1 if across else pick(rng, [0.5, self.pavement - 0.4]))
            for number in range(rng.integers(1, 7 if across else 3)):
                turn = across * math.pi / 2 + pick(rng, [0, math.pi]) + rng.normal(0, 0.1)
                self.site.stand(maker, start + number * (0.95 if across else 2.3), self.t(offset), turn, self.kerb)

    def _people(self, span: Span) -> None:
        rng = self.rng
        gap = pick(rng, [7, 14, 30] if self.road.setting == "city" else [16, 50, 120])
        for s in self.site.spaced(max(span[0], 3), min(span[1], 45 + self.site.travel), 0.8, gap):
            t = self.t(self.verge + rng.uniform(0.4, self.pavement - 0.5))
            if self.site.chance(0.06):
                self.site.stand(people.cyclist, s, t, pick(rng, [0, math.pi]), self.kerb)
            else:
                group(self.site, s, t, pick(rng, [0, math.pi, rng.uniform(0, 6)]), self.kerb)

    def _furniture(self, span: Span) -> None:
        site = self.site
        rng = self.rng
        urban = self.road.urban
        near = (max(span[0], 2), min(span[1], 80))
        variant = int(rng.integers(VARIANTS))
        offset = pick(rng, [0.5, 0.5, max(self.verge + self.pavement - 0.3, 0.3)])
        if site.chance(0.7 if urban else 0.2):
            for s in site.spaced(*span, 17, 30):
                site.street_lamp(s, self.t(offset), self.facing, variant)
        elif site.chance(0.6 if urban else 0.2):
            for s in site.spaced(*span, 17, 30):
                site.put(furniture.utility_pole, s, self.t(offset), self.facing, variant=variant)
        makers = [furniture.road_sign] * 5 + [furniture.direction_board] + [furniture.traffic_light] * urban
        for s in site.spaced(*near, 3, 26 if self.pavement else 70):
            maker = pick(rng, makers)
            offset = rng.uniform(0.3, 1.2) + (maker is furniture.direction_board)
            site.put(maker, s, self.t(offset), rng.normal(0, 0.3), scale=1.4 if self.road.setting == "motorway" else 1)
        for s in site.spaced(near[0], min(near[1], 45), 4, 35) if self.pavement else []:
            thing = site.variant_at(furniture.clutter, s, self.t(0))
            if thing.length < self.pavement - 0.4:
                margin = thing.length / 2 + 0.2
                offset = self.verge + pick(rng, [margin, self.pavement - margin])
                site.stand(thing, s, self.t(offset), -self.side * math.pi / 2, self.kerb)
        if site.chance(0.3 if urban else 0.6):
            gap = 2.2 if urban else 25
            start = rng.uniform(0, 25)
            for s in site.spaced(max(span[0], start), min(near[1], start + 10 * gap), gap, gap * 1.02):
                site.put(furniture.bollard, s, self.t(0.4), variant=variant)
