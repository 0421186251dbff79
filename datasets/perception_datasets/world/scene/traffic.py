"""Who is on the road. What is placed first gets the room, so the near and the rare come first."""

import math

from numpy.random import Generator

from perception_datasets.world.assets import people, vehicles
from perception_datasets.world.assets.mesh import pick
from perception_datasets.world.scene.road import PARALLEL_BAY, Road
from perception_datasets.world.scene.site import CLEARANCE, Maker, Site, Span

CARS: list[Maker] = [*[vehicles.car] * 15, vehicles.van, vehicles.van, vehicles.pickup]
AMERICAN_CARS: list[Maker] = [*CARS, *[vehicles.pickup] * 4]
LARGE: list[Maker] = [vehicles.lorry, vehicles.lorry, vehicles.bus, vehicles.bus, vehicles.articulated_lorry]
QUEUE: list[Maker] = [*CARS, *LARGE * 2]


def cars(road: Road) -> list[Maker]:
    return AMERICAN_CARS if road.american else CARS


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def _heading(road: Road, lane: float) -> float:
    return math.pi if road.lanes.index(lane) < road.oncoming else 0


def _moving(road: Road) -> list[Maker]:
    heavy: list[Maker] = [vehicles.articulated_lorry] * 4 if road.setting == "motorway" else []
    return [*cars(road) * 3, *LARGE, *heavy, people.motorcyclist, people.motorcyclist]


def _follow(site: Site, maker: Maker, gap: float, t: float, turn: float) -> None:
    """A vehicle whose near end is `gap` metres beyond the end of the camera's way."""
    vehicle = site.variant_at(maker, site.travel + max(gap, 4), t)
    site.drive(vehicle, site.travel + gap + vehicle.length / 2 + 0.1, t, turn)


def group(site: Site, s: float, t: float, turn: float, z: float = 0) -> None:
    """One pedestrian, or a few who walk together."""
    rng = site.rng
    for number in range(pick(rng, [1, 1, 1, 2, 2, 3, 4])):
        apart = (number + 1) // 2 * (-1) ** number * 0.75
        along = apart * math.sin(turn) + rng.normal(0, 0.25)
        site.stand(people.pedestrian, s + along, t + apart * math.cos(turn), turn + rng.normal(0, 0.25), z)


def near_traffic(site: Site, road: Road) -> None:
    rng = site.rng
    lanes = [lane for lane in road.lanes if lane != road.median]
    beside = [lane for lane in lanes if 0 < abs(lane) < 2.5 * road.width]
    if road.tramway and site.chance(0.8):
        lane = pick(rng, road.tramway)
        _follow(site, vehicles.tram, rng.uniform(-6 if lane else 6, 24), lane, _heading(road, lane))
    if site.chance(0.3 if road.urban else 0.12):
        lane = pick(rng, [lane for lane in lanes if abs(lane) < 5])
        offset = rng.uniform(-0.3, 0.3) * road.width
        _follow(site, people.motorcyclist, _log_uniform(rng, 4, 20), lane + offset, _heading(road, lane))
    if road.setting != "motorway":
        for _ in range(pick(rng, [0, 0, 1, 1, 2, 3] if road.urban and not road.american else [0, 0, 0, 1])):
            _cyclist(site, road)
    if road.urban and site.chance(0.35):
        s = site.travel + _log_uniform(rng, 5, 25)
        for t in site.spaced(max(road.left, -8), min(road.right, 8), 1.5, 12):
            group(site, s + rng.normal(0, 1), t, pick(rng, [-1.5, 1.5, rng.uniform(0, 6)]))
    if site.chance(0.33):
        maker = pick(rng, _moving(road))
        gap = _log_uniform(rng, CLEARANCE + 2 * (maker in LARGE), 16)
        _follow(site, maker, gap, rng.normal(0, 0.35), rng.normal(0, 0.03))
    if beside and site.chance(0.28):
        lane = pick(rng, beside)
        _follow(site, pick(rng, LARGE), rng.uniform(-2, 22), lane, _heading(road, lane))
    for lane in beside:
        if site.chance(0.3):
            turn = _heading(road, lane) + rng.normal(0, 0.05)
            _follow(site, pick(rng, cars(road)), rng.uniform(-1.5, 8), lane + rng.normal(0, 0.25), turn)
    if road.urban and site.chance(0.14):
        t = rng.uniform(max(road.left + 1.5, -5), min(road.right - 1.5, 5))
        site.drive(pick(rng, cars(road)), site.travel + rng.uniform(5, 16), t, rng.uniform(0, math.tau))


def _cyclist(site: Site, road: Road) -> None:
    rng = site.rng
    near_side = (road.lanes[-1] + 0.36 * road.width, 0.0)
    far_side = (road.lanes[0] - 0.33 * road.width, math.pi * (road.oncoming > 0))
    anywhere = (rng.uniform(road.lanes[0], road.lanes[-1]), pick(rng, [0, 1.5, -1.5]))
    t, turn = pick(rng, [near_side, near_side, far_side, anywhere])
    site.stand(people.cyclist, site.travel + _log_uniform(rng, 4.5, 28), t, turn + rng.normal(0, 0.2))


def cross_traffic(site: Site, road: Road, span: Span) -> None:
    rng = site.rng
    makers = [*_moving(road), *LARGE, *[people.cyclist, people.motorcyclist] * 4]
    for share, turn in ((0.34, -math.pi / 2), (0.66, math.pi / 2)):
        s = span[0] + share * (span[1] - span[0])
        if road.tramway and site.chance(0.25):
            site.drive(vehicles.tram, s, rng.uniform(-15, 15), turn)
        for t in site.spaced(-35, 35, 6, 45):
            site.drive(pick(rng, makers), s, t, turn + rng.normal(0, 0.3 if abs(t) < 8 else 0.04))


def parked(site: Site, road: Road, side: int) -> None:
    rng = site.rng
    bay = road.bays[side > 0]
    if not bay or not road.urban:
        return
    t = (road.right if side > 0 else road.left) - side * (bay / 2 - 0.05)
    full = rng.uniform(0.3, 1.1)
    if bay == PARALLEL_BAY:
        pitch = 5.3
        turn = math.pi * (side < 0 and site.chance(0.7))
    else:
        slant = pick(rng, [math.pi / 2, math.pi / 2, 1.1])
        pitch = 2.5 if slant > 1.5 else 4
        turn = -side * slant
    for start, stop in road.blocks:
        for s in site.spaced(max(start + 3, -1), min(stop - 3, 70), pitch, pitch * 1.15):
            if s < 30 and site.chance(0.06):
                for offset in (-1.2, 0, 1.2):
                    site.stand(people.motorcycle, s + offset, t, side * rng.uniform(1.3, 1.7))
            elif site.chance(full):
                reversed_in = math.pi * (bay > PARALLEL_BAY and site.chance(0.3))
                maker = vehicles.lorry if pitch > 5 and site.chance(0.03) else pick(rng, cars(road))
                site.stand(maker, s, t, turn + reversed_in + rng.normal(0, 0.025))


def far_traffic(site: Site, road: Road, queued: bool) -> None:
    """In a queue, tall vehicles stand so near that they hide the road beneath them, the usual cue to their distance."""
    rng = site.rng
    gap = 9 if queued else pick(rng, [25, 60, 120, 250])
    makers = QUEUE if queued else _moving(road)
    for lane in road.lanes:
        reach = min(road.end - 5, 45 if queued and abs(lane) > 5 else 90)
        for s in site.spaced(0 if lane else site.travel + 7, reach, 6, gap):
            site.drive(pick(rng, makers), s, lane + rng.normal(0, 0.2), _heading(road, lane) + rng.normal(0, 0.02))
