"""What lines one side of a road: kerb, verge, pavement, then plots of land."""

import math

import numpy as np

from perception_datasets.world.assets import furniture, people, plants, vehicles
from perception_datasets.world.assets.buildings import BRICKS, RENDERS, building
from perception_datasets.world.assets.mesh import Label, Material, pick, vary
from perception_datasets.world.assets.shapes import box
from perception_datasets.world.assets.textures import texture
from perception_datasets.world.scene.site import KERB, VARIANTS, Maker, Site

Span = tuple[float, float]
GRASS = [(92, 120, 52), (78, 108, 52), (118, 130, 62), (140, 130, 82), (100, 112, 62), (108, 92, 66)]
PAVING = [(150, 148, 144), (165, 158, 146), (120, 120, 122), (145, 122, 110), (105, 104, 104)]
PLOTS = {
    "city": ["terrace"] * 12 + ["houses", "park", "car_park"],
    "suburb": ["houses"] * 6 + ["terrace", "terrace", "park", "wood", "car_park"],
    "avenue": ["park", "park", "wood", "wood", "houses", "terrace", "car_park", "field"],
    "country": ["wood"] * 4 + ["field"] * 3 + ["park", "houses"],
    "motorway": ["wood", "wood", "field"],
}


def grass(site: Site, layer: int = 0) -> Material:
    return Material(vary(site.rng, GRASS), texture(site.rng, "grass"), Label.TERRAIN, 4, layer)


def paving(site: Site, layer: int = 0) -> Material:
    surface = texture(site.rng, pick(site.rng, ["paving", "paving", "asphalt"]))
    return Material(vary(site.rng, PAVING), surface, Label.SIDEWALK, 2.5, layer)


def guard_rail(site: Site, span: Span, t: float, side: int) -> None:
    steel = Material(vary(site.rng, [(165, 168, 170)]), texture(site.rng, "plain"), Label.FENCE, 3)
    ridge = t - side * 0.07
    site.strip(steel, span, (t, ridge), (0.42, 0.58))
    site.strip(steel, span, (ridge, t), (0.58, 0.75))
    post = box((side * 0.06, 0, 0), (0.1, 0.1, 0.7), steel)
    for s in range(math.ceil(span[0]), min(int(span[1]), 60), 4):
        site.add(post, s, t)


class Roadside:
    """The left (`side` -1) or right (+1) of a road. Offsets count outwards from its `edge`."""

    def __init__(self, site: Site, setting: str, side: int, edge: float, trees: list[Maker], road: Material) -> None:
        self.site, self.rng, self.setting, self.side, self.edge = site, site.rng, setting, side, edge
        self.trees, self.road = trees, road
        self.urban = setting in ("city", "suburb", "avenue")
        green = {"city": 0.1, "suburb": 0.3, "avenue": 0.8}.get(setting, 1)
        self.verge = self.rng.uniform(1.2, 4) if site.chance(green) else 0
        self.pavement = self.rng.uniform(1.5, 5 if setting == "city" else 2.8) if self.urban else 0
        self.border = self.verge + self.pavement
        self.grass, self.paving = grass(site, 1), paving(site, 1)
        self.facing = 0 if side > 0 else math.pi

    def t(self, offset: float) -> float:
        return self.edge + self.side * offset

    def build(self, span: Span) -> None:
        """One block, from junction to junction."""
        if self.urban:
            self._pavement(span)
            self._people(span)
        elif self.site.chance(0.8 if self.setting == "motorway" else 0.3):
            guard_rail(self.site, span, self.t(0.6), self.side)
        if self.verge and self.site.chance(0.2 if self.urban else 0.7):
            for s in self.site.spaced(max(span[0], 2), min(span[1], 45), 1, 4):
                self.site.put(plants.weeds, s, self.t(self.rng.uniform(0.5, self.verge - 0.5)))
        self._furniture(span)
        start = span[0]
        while start < span[1] - 6:
            end = min(start + self.rng.uniform(25, 70), span[1])
            getattr(self, pick(self.rng, PLOTS[self.setting]))((start, end))
            start = end

    def _pavement(self, span: Span) -> None:
        site, t, top = self.site, self.t, (KERB, KERB)
        stone = self.paving._replace(colour=vary(self.rng, [(170, 168, 162)]), repeat=5)
        site.strip(stone, span, (t(0), t(0)), (0, KERB))
        site.strip(stone, span, (t(0), t(0.18)), top)
        if self.verge:
            site.strip(self.grass, span, (t(0.18), t(self.verge)), top)
        site.strip(self.paving, span, (t(max(self.verge, 0.18)), t(self.border)), top)
        if site.chance(0.12):
            start = self.rng.uniform(span[0], min(span[1], span[0] + 35))
            railing = Material(vary(self.rng, furniture.METALS), texture(self.rng, "fence"), Label.FENCE)
            site.strip(railing, (start, min(start + 16, span[1])), (t(0.3), t(0.3)), (KERB, 1.15), step=2)
        if site.chance(0.75 if self.verge else 0.15):
            kind = pick(self.rng, self.trees[:2])
            for s in site.spaced(*span, 7, 18):
                self._plant(kind, s, max(self.verge / 2, 0.7))

    def _people(self, span: Span) -> None:
        site, rng = self.site, self.rng
        gap = pick(rng, [4, 7, 14] if self.setting == "city" else [9, 25, 60])
        for s in site.spaced(max(span[0], 3), min(span[1], 55 + site.travel), 0.6, 2 * gap):
            t = self.t(self.verge + rng.uniform(0.3, self.pavement - 0.3))
            turn = pick(rng, [0, math.pi, rng.uniform(0, 6)])
            maker = people.bicycle if site.chance(0.1) else people.pedestrian
            site.stand(maker, s, t, turn, KERB, 0.3)
            if site.chance(0.3):
                site.stand(maker, s + rng.uniform(-0.3, 0.3), t - self.side * 0.7, turn, KERB, 0.3)

    def _furniture(self, span: Span) -> None:
        site, rng = self.site, self.rng
        near = span[0], min(span[1], 90)
        if site.chance(0.8 if self.urban else 0.25):
            maker = pick(rng, [furniture.street_lamp] * 4 + [furniture.utility_pole])
            variant = int(rng.integers(VARIANTS))
            offset = pick(rng, [0.5, 0.5, self.border - 0.3])
            for s in site.spaced(*span, 17, 30):
                site.put(maker, s, self.t(offset), self.facing, variant=variant)
        makers = [furniture.road_sign] * 5 + [furniture.direction_board] + [furniture.traffic_light] * self.urban
        for s in site.spaced(*near, 4, 40 if self.urban else 90):
            maker = pick(rng, makers)
            offset = rng.uniform(0.4, 1.4) + (maker is furniture.direction_board)
            site.put(maker, s, self.t(offset), rng.normal(0, 0.3))
        if site.chance(0.3 if self.urban else 0.7):
            variant, gap, start = int(rng.integers(VARIANTS)), 2.2 if self.urban else 25, rng.uniform(0, 25)
            for s in site.spaced(max(span[0], start), min(near[1], start + 10 * gap), gap, gap * 1.02):
                site.put(furniture.bollard, s, self.t(0.4), variant=variant)

    def _plant(self, maker: Maker, s: float, offset: float, z: float = 0, scale: float = 1) -> None:
        self.site.put(maker, s, self.t(offset), self.rng.uniform(0, 6), z, scale * self.rng.uniform(0.8, 1.2))

    def _boundary(self, span: Span) -> None:
        site, rng, t = self.site, self.rng, self.t(self.border + 0.05)
        kind, base = pick(rng, ["hedge", "hedge", "wall", "fence", "fence", "both", "open"]), 0.0
        if kind == "hedge":
            variant = int(rng.integers(VARIANTS))
            for s in np.arange(span[0] + 2, span[1] - 1, 3.9):
                site.put(plants.hedge, s, self.t(self.border + 0.45), variant=variant)
        if kind in ("wall", "both"):
            base = rng.uniform(0.7, 2.2) if kind == "wall" else 0.5
            stone = Material(vary(rng, BRICKS + RENDERS[2:4]), texture(rng, "masonry"), Label.WALL, 2)
            site.strip(stone, span, (t, t), (0, base))
            site.strip(stone, span, (t, t + self.side * 0.3), (base, base))
        if kind in ("fence", "both"):
            colour = vary(rng, [*furniture.METALS, (110, 80, 55), (80, 60, 45), (230, 230, 230)])
            bars = Material(colour, texture(rng, "fence"), Label.FENCE)
            site.strip(bars, span, (t, t), (base, rng.uniform(1.1, 2)), step=2)

    def _build(self, s: float, offset: float, width: float, floors: int, shops: bool) -> None:
        house = building(self.rng, width, floors, shops)
        self.site.add(house, s + width / 2, self.t(offset), -self.side * math.pi / 2)

    def terrace(self, span: Span) -> None:
        city, rng = self.setting == "city", self.rng
        setback = 0 if self.site.chance(0.75 if city else 0.3) else rng.uniform(1.5, 5)
        floors = rng.integers(2, 5)
        if setback:
            self._boundary(span)
        s = span[0]
        while s < span[1] - 3:
            width = min(rng.uniform(6, 18) * (1 + (s > 70)), span[1] - s)
            shops = not setback and self.site.chance(0.7 if city else 0.2)
            self._build(s, self.border + setback + rng.uniform(0, 0.4), width, int(floors + rng.integers(2)), shops)
            s += width

    def houses(self, span: Span) -> None:
        rng, s = self.rng, span[0]
        while s < span[1] - 8:
            width, gap, garden = rng.uniform(7, 13), rng.uniform(3, 9), rng.uniform(2, 9)
            self._build(s, self.border + garden, width, int(rng.integers(1, 4)), False)
            if s < 90:
                self._boundary((s, min(s + width + gap - 3, span[1])))
                for _ in range(rng.integers(4)):
                    self._plant(plants.bush, s + rng.uniform(0, width), self.border + rng.uniform(1.2, garden))
                if self.site.chance(0.3):
                    self.site.stand(vehicles.car, s + width + 1.5, self.t(self.border + 3), math.pi / 2)
            if self.site.chance(0.7):
                self._plant(pick(rng, self.trees), s + width + gap / 2, self.border + rng.uniform(2, 12))
            s += width + gap

    def park(self, span: Span) -> None:
        self._boundary(span)
        self.site.strip(self.grass, span, (self.t(self.border), self.t(40)))
        for s in self.site.spaced(*span, 2, 8):
            self._plant(pick(self.rng, [*self.trees, plants.bush]), s, self.border + self.rng.uniform(2, 25))

    def _bank(self, span: Span, height: float, width: float) -> None:
        """Rising ground, built in steps so that its ends taper."""
        for share, inset in ((0.35, 0), (0.7, 3), (1, 6)):
            part, crest = (span[0] + inset, span[1] - inset), self.border + share * width
            if part[1] > part[0]:
                self.site.strip(self.grass, part, (self.t(self.border), self.t(crest)), (0, share * height))

    def wood(self, span: Span) -> None:
        rng, margin = self.rng, self.border + self.rng.uniform(1.5, 5)
        if not self.urban and self.site.chance(0.4):
            self._bank(span, rng.uniform(1, 3.5), margin - self.border + 3)
        for s in self.site.spaced(span[0], min(span[1], 60), 1.5, 5):
            self._plant(plants.bush, s, margin + rng.uniform(-0.5, 1), scale=1.2)
        for s in self.site.spaced(*span, 3, 6):
            self._plant(pick(rng, [*self.trees, plants.thicket]), s, margin + rng.uniform(1.5, 4))
        for s in self.site.spaced(*span, 5, 9):
            self._plant(plants.thicket, s, margin + rng.uniform(7, 11), scale=1.5)

    def field(self, span: Span) -> None:
        self.site.strip(grass(self.site, 1), span, (self.t(self.border + 1), self.t(50)))
        if self.site.chance(0.3):
            self._boundary(span)
        for s in self.site.spaced(*span, 5, 30):
            self._plant(pick(self.rng, [*self.trees, plants.bush]), s, self.border + self.rng.uniform(1, 45))

    def car_park(self, span: Span) -> None:
        self.site.strip(self.road, span, (self.t(self.border), self.t(self.border + 18)))
        for offset in (3, 12):
            for s in self.site.spaced(span[0] + 1, min(span[1], 70), 2.5, 2.8):
                if self.site.chance(0.7):
                    turn = pick(self.rng, [-1, 1]) * math.pi / 2
                    self.site.stand(vehicles.car, s, self.t(self.border + offset), turn)
        self._build(span[0], self.border + 19, span[1] - span[0], int(self.rng.integers(1, 5)), True)
