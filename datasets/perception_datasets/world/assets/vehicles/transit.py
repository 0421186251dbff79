"""Buses, coaches and trams."""

import math

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.mesh import (
    Label,
    Mesh,
    pick,
    vary,
)
from perception_datasets.world.assets.shapes import (
    box,
    paired,
    panel,
    pipe,
    placed,
)
from perception_datasets.world.assets.vehicles.parts import NEUTRAL, axles, coachwork, finish, plates

LIVERIES = [
    *NEUTRAL[-1:] * 4,
    NEUTRAL[-2],
    (185, 30, 30),
    (230, 185, 40),
    (40, 90, 165),
    (50, 130, 80),
    (220, 205, 165),
]


def bus(rng: Generator) -> Mesh:
    """A city bus, a short one, a coach or a double-decker."""
    kind = pick(rng, ["city"] * 4 + ["short", "coach", "coach", "double"])
    length = rng.uniform(7.5, 9) if kind == "short" else rng.uniform(10.5, 12.2)
    width = 2.3 if kind == "short" else 2.52
    height = {"coach": 3.5, "short": 2.8}.get(kind, 2.95) + rng.uniform(-0.05, 0.1)
    end = length / 2
    bays = ["bus_bay"] * round((length - 0.6) / 1.45)
    bays[1] = bays[-2] = "bus_arch"
    if kind != "coach":
        bays[-1] = bays[len(bays) // 2 - 1] = "bus_door"
    paint = finish(rng, "lacquer", Label.BUS, vary(rng, LIVERIES, 0.1))
    skirt = vary(rng, [paint.colour, pick(rng, LIVERIES)], 0.03)
    rake = 0.05 if kind == "double" else rng.uniform(0.08, 0.3)
    axle = end - 0.3 - 1.5 * (length - 0.6) / len(bays)
    parts = [
        coachwork(rng, paint, (width, length, height), 0.3, ["bus_back", *bays, "bus_front"], rake, skirt),
        axles(rng, (-axle, axle), width / 2, 0.48, Label.BUS),
        box((0, 0, 0.22), (width - 0.3, 2 * axle - 1.2, 0.3), finish(rng, "plain", Label.BUS)),
        plates(rng, (-end - 0.01, 0.62), (end + 0.01, 0.42), Label.BUS),
        paired(box((width / 2 + 0.12, end - 0.1, 1.95), (0.2, 0.1, 0.4), finish(rng, "plain", Label.BUS))),
        panel(0, end - 0.6 * rake + 0.02, 0.85 * height, 1.6, 0.26, finish(rng, "destination", Label.BUS)),
    ]
    if kind == "double":
        upper = coachwork(rng, paint, (width - 0.04, length - 0.05, 4.35), 2.65, ["bus_bay"] * (len(bays) + 2), 0.2)
        parts.append(upper)
    else:
        parts.append(box((0, rng.uniform(-2, 2), height - 0.05), (1.7, rng.uniform(1.5, 3), 0.25), paint))
    return np.concatenate(parts)


def tram(rng: Generator) -> Mesh:
    """Two or three cars joined by bellows, under a pantograph."""
    count = pick(rng, [2, 3])
    length = rng.uniform(8.5, 9.5)
    width = rng.uniform(2.25, 2.6)
    height = rng.uniform(3.1, 3.35)
    paint = finish(rng, "lacquer", Label.TRAIN, vary(rng, LIVERIES, 0.1))
    dark = finish(rng, "ribbed", Label.TRAIN, (48, 48, 50))
    names = ["bus_front", "bus_bay", "bus_door", "bus_bay", "bus_bay", "bus_door", "bus_bay", "bus_front"]
    rake = rng.uniform(0.25, 0.6)
    body = coachwork(rng, paint, (width, length, height), 0.16, names, rake, vary(rng, LIVERIES, 0.1))
    board = panel(0, length / 2 - 0.65 * rake, 0.85 * height, 1.3, 0.26, finish(rng, "destination", Label.TRAIN))
    roof = box((0, -0.5, height - 0.05), (1.6, 0.55 * length, 0.35), dark._replace(colour=NEUTRAL[3]))
    carriage = np.concatenate([body, board, roof])
    parts = [placed(carriage, (0, (i - (count - 1) / 2) * length, 0), math.pi * (i == 0)) for i in range(count)]
    for i in range(1, count):
        parts.append(box((0, (i - count / 2) * length, 0.25), (width - 0.12, 1.6, height - 0.4), dark))
    parts.append(box((0, 0, 0), (width - 0.5, count * length - 1.2, 0.3), dark._replace(colour=NEUTRAL[0])))
    y = (count - 1) * length / 2
    parts.append(pipe([(0, y, height), (0, y - 1.2, height + 1), (0, y, height + 1.8)], 0.04, dark, 4))
    parts.append(box((0, y, height + 1.8), (1.5, 0.25, 0.05), dark))
    return np.concatenate(parts)
