"""The plots of land behind a roadside."""

import math

import numpy as np

from perception_datasets.world.assets import furniture, people, plants
from perception_datasets.world.assets.buildings import building
from perception_datasets.world.assets.mesh import pick
from perception_datasets.world.assets.shapes import SQUARE, quads
from perception_datasets.world.scene import barriers
from perception_datasets.world.scene.roadside import Roadside
from perception_datasets.world.scene.site import SHADED, VARIANTS, Maker, Span
from perception_datasets.world.scene.surfaces import grass
from perception_datasets.world.scene.traffic import cars, group

PLOTS = {
    "city": ["terrace"] * 12 + ["houses", "park", "car_park", "square", "square", "yard"],
    "suburb": ["houses"] * 7 + ["terrace", "terrace", "park", "wood", "car_park", "yard", "bank"],
    "avenue": ["park", "park", "wood", "wood", "houses", "terrace", "terrace", "car_park", "field", "bank", "yard"],
    "highway": ["car_park"] * 4 + ["houses", "houses", "park", "park", "wood", "field", "yard", "bank"],
    "lane": ["houses"] * 3 + ["terrace", "terrace", "yard", "wood", "wood", "park"],
    "country": ["wood"] * 4 + ["field"] * 3 + ["park", "houses", "bank", "bank"],
    "motorway": ["wood", "wood", "field", "field", "bank", "bank", "screen"],
}


class Plots:
    """Each public method but `build` makes one kind of plot. Offsets count outwards from the roadside's border."""

    def __init__(self, roadside: Roadside) -> None:
        self.roadside = roadside
        self.site = roadside.site
        self.rng = roadside.rng
        self.road = roadside.road
        self.side = roadside.side

    def build(self, span: Span) -> None:
        if lawn := self.roadside.lawn:
            self.site.strip(self.roadside.grass, span, (self._t(-lawn), self._t(0)))
        start = span[0]
        while start < span[1] - 6:
            end = min(start + self.rng.uniform(25, 70), span[1])
            getattr(self, pick(self.rng, PLOTS[self.road.setting]))((start, end))
            start = end

    def _t(self, offset: float) -> float:
        return self.roadside.t(self.roadside.border + self.roadside.lawn + offset)

    def _plant(self, makers: list[Maker], s: float, offset: float, z: float = 0, scale: float = 1) -> None:
        maker, offset = pick(self.rng, makers), self.roadside.lawn + offset
        if maker is not plants.bush and offset > 3:
            scale = min(scale * self.road.maturity, 2.5)
        self.roadside.plant(maker, s, self.roadside.border + offset, z, scale)

    def _boundary(self, span: Span) -> None:
        site = self.site
        rng = self.rng
        t = self._t(0.05)
        kinds = ["hedge", "hedge", "wall", "wall", "fence", "fence", "boards", "wall and fence", "wall and hedge", ""]
        kind = pick(rng, kinds + [""] * 10 * self.road.american)
        base = 0.0
        if "wall" in kind:
            base = rng.uniform(0.7, 2.2) if kind == "wall" else rng.uniform(0.4, 0.9)
            barriers.wall(site, span, t, self.side, base)
        if "hedge" in kind:
            variant = int(rng.integers(VARIANTS))
            for s in np.arange(span[0] + 2, span[1] - 1, 3.9).tolist():
                site.put(plants.hedge, s, self._t(0.9 if base else 0.45), variant=variant)
        if "fence" in kind:
            barriers.fence(site, span, t, base, base + rng.uniform(0.9, 1.7))
        if kind == "boards":
            barriers.board_fence(site, span, t, rng.uniform(1.2, 2))

    def _house(self, s: float, offset: float, width: float, floors: int, shops: bool) -> None:
        site = self.site
        place = (s + width / 2, self._t(offset), -self.side * math.pi / 2)
        site.add(building(self.rng, width, floors, shops), *place)
        if s < SHADED:
            site.canopies.append(site.footprint((SQUARE - (0.5, 0.1)) * (width + 1, 8), *place, 0.45))

    def _row(self, span: Span, setback: float, shops: float) -> None:
        rng = self.rng
        floors = pick(rng, [2, 2, 3, 3, 4, 4, 6] if self.road.setting == "city" else [1, 2, 2, 3])
        s = span[0]
        while s < span[1] - 3:
            width = min(rng.uniform(6, 18) * (1 + (s > 70)), span[1] - s)
            self._house(s, setback + rng.uniform(0, 0.4), width, floors + int(rng.integers(2)), self.site.chance(shops))
            s += width

    def terrace(self, span: Span) -> None:
        city = self.road.setting == "city"
        if self.site.chance(0.75 if city else 0.3):
            self._row(span, 0, 0.7 if city else 0.2)
        else:
            self._boundary(span)
            self._row(span, self.rng.uniform(1.5, 5), 0)

    def square(self, span: Span) -> None:
        site = self.site
        rng = self.rng
        depth = rng.uniform(6, 22)
        z = self.roadside.kerb
        site.strip(self.roadside.paving, span, (self._t(0), self._t(depth + 1)), (z, z))
        self._row(span, depth, 0.9)
        for s in site.spaced(max(span[0], 5), min(span[1], 50), 1, 7):
            offset = rng.uniform(0, depth - 1)
            if site.chance(0.6):
                group(site, s, self._t(offset), rng.uniform(0, 6), z)
            elif site.chance(0.3):
                self._plant(self.road.trees[:1], s, offset)
            else:
                site.stand(pick(rng, [furniture.clutter, people.bicycle]), s, self._t(offset), rng.uniform(0, 6), z)

    def houses(self, span: Span) -> None:
        site = self.site
        rng = self.rng
        american = self.road.american
        s = span[0]
        while s < span[1] - 8:
            width = rng.uniform(7, 13)
            gap = rng.uniform(3, 9)
            garden = rng.uniform(2, 9) + 5 * american
            self._house(s, garden, width, int(rng.integers(1, 3 if american else 4)), False)
            if s < 80:
                self._boundary((s, min(s + width + gap - 3, span[1])))
                for _ in range(rng.integers(4)):
                    self._plant([plants.bush], s + rng.uniform(0, width), rng.uniform(1.2, garden))
                drive = s + width + gap - 1.5
                if site.chance(0.6):
                    site.patches(self.roadside.paving, drive, self._t(garden / 2 + 2), 2.8, garden + 4)
                if site.chance(0.35):
                    site.stand(pick(rng, cars(self.road)), drive, self._t(3), pick(rng, [-1, 1]) * math.pi / 2)
            if site.chance(0.7):
                self._plant(self.road.trees, s + rng.uniform(0.5, 1) * width, rng.uniform(1, garden), scale=1.15)
            s += width + gap

    def yard(self, span: Span) -> None:
        """Sheds behind a high wall or fence."""
        rng = self.rng
        if self.site.chance(0.55):
            barriers.wall(self.site, span, self._t(0.05), self.side, rng.uniform(1.6, 3.5))
        else:
            barriers.fence(self.site, span, self._t(0.05), 0, rng.uniform(1.8, 2.4))
        self._house(
            span[0], rng.uniform(5, 15), (span[1] - span[0]) * rng.uniform(0.5, 1), int(rng.integers(1, 3)), False
        )
        for s in self.site.spaced(*span, 4, 25):
            self._plant([*self.road.trees, plants.thicket], s, rng.uniform(2.5, 5))

    def screen(self, span: Span) -> None:
        height = self.rng.uniform(2.5, 5)
        if self.site.chance(0.5):
            barriers.wall(self.site, span, self._t(0), self.side, height)
        else:
            barriers.board_fence(self.site, span, self._t(0), height)
        for s in self.site.spaced(*span, 5, 20):
            self._plant(self.road.trees, s, self.rng.uniform(3, 8))

    def park(self, span: Span) -> None:
        self._boundary(span)
        self.site.strip(self.roadside.grass, span, (self._t(0), self._t(35)))
        for s in self.site.spaced(*span, 2, 8):
            self._plant([*self.road.trees, plants.bush], s, self.rng.uniform(2, 25), scale=self.rng.uniform(1, 1.5))

    def bank(self, span: Span) -> None:
        """Rising ground that tapers at both ends, with plants on it."""
        rng = self.rng
        height = rng.uniform(1, 6)
        along = np.linspace(*span, 9)
        across = np.array([0, 0.5, 1, 1.5, 4]) * height * rng.uniform(1.5, 4)
        ridge = np.array([0, 0.7, 1, 1, 1, 1, 1, 0.7, 0]) * rng.uniform(0.85, 1.15, 9) * height
        profile = np.array([0, 0.5, 0.9, 1, 0])
        grid = self.site.point(along[:, None], self._t(0) + self.side * across, np.outer(ridge, profile))
        cells = np.stack([grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]], 2)
        self.site.parts.append(quads(cells[:, :, [[0, 1, 2, 2], [0, 2, 3, 3]]], self.roadside.grass))
        for s in self.site.spaced(*span, 2, pick(rng, [5, 14])):
            offset = rng.uniform(0.6 * across[1], across[3])
            z = float(np.interp(s, along, ridge) * np.interp(offset, across, profile))
            self._plant([*self.road.trees, plants.bush, plants.bush], s, offset, z - 0.3)

    def wood(self, span: Span) -> None:
        rng = self.rng
        margin = rng.uniform(1.5, 5)
        tall = rng.uniform(1, 1.6)
        bare = plants.bare_tree in self.road.trees
        backdrop: list[Maker] = [plants.bare_tree, plants.conifer] if bare else [plants.thicket]
        for s in self.site.spaced(span[0], min(span[1], 60), 1.5, 5):
            self._plant([plants.bush], s, margin + rng.uniform(-0.5, 1), scale=1.2)
        for s in self.site.spaced(*span, 3, 6):
            self._plant([*self.road.trees, *backdrop], s, margin + rng.uniform(1.5, 4), scale=tall)
        for s in self.site.spaced(*span, 5, 9):
            self._plant(backdrop, s, margin + rng.uniform(7, 11), scale=1.5)

    def field(self, span: Span) -> None:
        self.site.strip(grass(self.rng, 1), span, (self._t(1), self._t(40)))
        if self.site.chance(0.35):
            self._boundary(span)
        for s in self.site.spaced(*span, 5, 30):
            self._plant([*self.road.trees, plants.bush], s, self.rng.uniform(1, 40))

    def car_park(self, span: Span) -> None:
        site = self.site
        rng = self.rng
        depth = rng.uniform(17, 30)
        full = rng.uniform(0.2, 0.8)
        site.strip(self.road.surface, span, (self._t(0), self._t(depth)))
        for offset in (3.5, 13):
            for s in site.spaced(max(span[0] + 1, 4), min(span[1], 60), 2.5, 2.8):
                if site.chance(full):
                    site.stand(pick(rng, cars(self.road)), s, self._t(offset), pick(rng, [-1, 1]) * math.pi / 2)
        for s in site.spaced(*span, 6, 25):
            self._plant([*self.road.trees[:2], plants.bush], s, 0.5)
        if self.road.american:
            site.put(furniture.direction_board, rng.uniform(*span), self._t(1), scale=rng.uniform(1, 2))
        floors = 1 if self.road.american else int(rng.integers(1, 5))
        self._house(span[0], depth, (span[1] - span[0]) * rng.uniform(0.6, 1), floors, True)
