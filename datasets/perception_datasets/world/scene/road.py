"""The plan of a road: what kind it is, its lanes and where it is crossed."""

from dataclasses import dataclass

from perception_datasets.world.assets import plants
from perception_datasets.world.assets.mesh import Material, pick
from perception_datasets.world.scene.site import END, START, Maker, Site, Span
from perception_datasets.world.scene.surfaces import roadway

SETTINGS = ["city"] * 8 + ["suburb"] * 4 + ["avenue"] * 4 + ["highway"] * 3 + ["lane", "country", "motorway"] * 2
"""A highway is a wide American road through a town. A lane is narrow and has no pavement."""
LANES = {
    "city": [1, 2, 2, 2, 3, 4],
    "suburb": [1, 2, 2, 2],
    "avenue": [2, 3, 4, 5],
    "highway": [3, 4, 5, 5, 6, 7],
    "lane": [1],
    "country": [1, 2, 2, 2],
    "motorway": [5, 5, 7, 7, 9],
}
AMERICAN = {"highway": 1.0, "suburb": 0.3, "country": 0.3, "motorway": 0.35, "city": 0.12}
PARALLEL_BAY = 2.1
BAYS = {
    "city": [0] * 9 + [PARALLEL_BAY] * 7 + [4.8],
    "suburb": [0] * 8 + [PARALLEL_BAY] * 6 + [4.8] * 2,
    "avenue": [0] * 6 + [PARALLEL_BAY] * 3 + [4.8],
    "highway": [0, 0, 0, PARALLEL_BAY],
    "lane": [0, 0, 0, PARALLEL_BAY, 4.8],
    "motorway": [0.8, 2.6],
}
"""Metres between the outer lane and the road's edge, for parking or as a hard shoulder."""


@dataclass(frozen=True)
class Road:
    setting: str
    american: bool
    lanes: list[float]
    """The middle of each, from the left. The camera's is at 0."""
    width: float
    """Of a lane."""
    oncoming: int
    """How many of the lanes, from the left, run the other way."""
    median: float | None
    """The lane that an island or a barrier takes up."""
    tramway: list[float]
    """The lanes with rails."""
    bays: tuple[float, float]
    crossing: Span | None
    end: float
    drop: float
    """Metres by which the land lies below the road."""
    surface: Material
    trees: list[Maker]
    maturity: float
    """How many times as tall the trees behind the roadside grow as those that are planted along a street."""

    @property
    def urban(self) -> bool:
        return self.setting not in ("country", "motorway")

    @property
    def left(self) -> float:
        return self.lanes[0] - self.width / 2 - self.bays[0]

    @property
    def right(self) -> float:
        return self.lanes[-1] + self.width / 2 + self.bays[1]

    @property
    def blocks(self) -> list[Span]:
        """The stretches between junctions."""
        if self.crossing is None:
            return [(START, END)]
        return [(START, self.crossing[0]), (self.crossing[1], self.end + 3)]


def plan_road(site: Site, setting: str) -> Road:
    rng = site.rng
    rural = setting in ("country", "motorway")
    count = pick(rng, LANES[setting])
    width = rng.uniform(3.3, 3.8) if setting in ("highway", "motorway") else rng.uniform(2.8, 3.6) + (count == 1)
    oncoming = count // 2 if count > 3 or site.chance(0.8) else 0
    divided = count > 2 and count % 2 == 1 and oncoming > 0 and (rural or site.chance(0.65))
    own = count - 1 if site.chance(0.3) else int(rng.integers(oncoming + divided, count))
    lanes = [(i - own) * width for i in range(count)]

    crossing = None
    end = END
    if not rural and site.chance(0.25 if setting == "lane" else 0.55):
        start = rng.uniform(-4, 40)
        crossing = (start, start + rng.uniform(10, 34 if setting == "highway" else 22))
        if start > site.travel + 5 and site.chance(0.25):
            end = crossing[1]

    trams = setting in ("city", "avenue") and count > 1 and abs(site.curvature) < 1 / 150 and site.chance(0.28)
    leafy = plants.bare_tree if site.chance(0.2) else plants.tree
    american = site.chance(AMERICAN.get(setting, 0))
    bays = BAYS.get(setting, [0])
    return Road(
        setting=setting,
        american=american,
        lanes=lanes,
        width=width,
        oncoming=oncoming,
        median=lanes[oncoming] if divided else None,
        tramway=[lanes[max(oncoming - 1, 0)], lanes[max(oncoming + divided, 1)]] if trams else [],
        bays=(pick(rng, bays), pick(rng, bays)),
        crossing=crossing,
        end=end,
        drop=rng.uniform(0.6, 4) if rural and site.chance(0.35) else 0,
        surface=roadway(rng, cobbled=setting in ("city", "lane") and site.chance(0.14)),
        trees=[leafy, plants.palm if site.chance(0.2 if american else 0.03) else leafy, leafy, plants.conifer],
        maturity=rng.uniform(1.2, 2.1) if setting != "city" and site.chance(0.6) else 1,
    )
