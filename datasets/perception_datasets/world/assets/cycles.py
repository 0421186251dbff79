"""Bicycles, scooters and motorcycles, heading along +y."""

import math

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.mesh import (
    Label,
    Material,
    Mesh,
    pick,
    vary,
)
from perception_datasets.world.assets.shapes import (
    box,
    column,
    paired,
    panel,
    pipe,
    placed,
    side_panel,
    tube,
)
from perception_datasets.world.assets.vehicles import BRIGHT, NEUTRAL
from perception_datasets.world.assets.vehicles.parts import finish, wheel


def _arc(y: float, z: float, radius: float, start: float, end: float, count: int) -> list[tuple[float, float, float]]:
    return [(0, y + radius * math.cos(a), z + radius * math.sin(a)) for a in np.linspace(start, end, count)]


def bicycle(rng: Generator) -> Mesh:
    metal = finish(rng, "glossy", Label.BICYCLE, vary(rng, NEUTRAL + BRIGHT))
    black = finish(rng, "plain", Label.BICYCLE, (26, 26, 26))
    back = (0, -0.53, 0.34)
    crank = (0, -0.1, 0.29)
    seat = (0, -0.23, 0.78)
    stem = (0, 0.36, 0.84)
    front = (0, 0.55, 0.34)
    frame = [(back, crank), (back, seat), (crank, (0, -0.27, 0.92)), (crank, stem), ((0, 0.32, 1.02), front)]
    frame.append((pick(rng, [seat, seat, (0, -0.15, 0.48)]), stem))
    parts = [tube(start, end, (0.021, 0.021), metal, 3) for start, end in frame]
    parts.append(tube((-0.29, 0.34, 1.03), (0.29, 0.34, 1.03), (0.018, 0.018), black, 3))
    parts.append(pipe([(0, -0.39, 0.93), (0, -0.33, 0.93), (0, -0.13, 0.92)], (0.02, 0.07, 0.015), black, 4))
    for _, y, z in (back, front):
        parts.append(side_panel(0, y, 0, 0.68, 0.68, finish(rng, "spoked", Label.BICYCLE)))
        parts.append(pipe(_arc(y, z, 0.32, 0, math.tau, 11), 0.026, black, 3))
    if rng.random() < 0.4:
        parts.append(box((0, -0.58, 0.71), (0.14, 0.38, 0.025), black))
        parts.append(panel(0, -0.78, 0.65, 0.08, 0.05, finish(rng, "red_lamp", Label.BICYCLE)))
    if rng.random() < 0.25:
        parts.append(box(pick(rng, [(0, 0.55, 0.76), (0, -0.6, 0.5)]), (0.36, 0.28, 0.24), black))
    return np.concatenate(parts)


def _pod(sections: list[tuple[float, float, float]], material: Material) -> Mesh:
    """A rounded body along y, through circles (y, z, radius)."""
    return pipe([(0, y, z) for y, z, _ in sections], [radius for _, _, radius in sections], material, 6)


def _scooter(shell: Material, black: Material) -> list[Mesh]:
    shield = [(0.24, 0.36, 0.2, 0.06), (0.62, 0.5, 0.23, 0.13), (0.92, 0.44, 0.14, 0.09), (1.06, 0.38, 0.05, 0.05)]
    return [
        _pod([(-0.92, 0.68, 0.04), (-0.65, 0.58, 0.19), (-0.25, 0.5, 0.23), (-0.05, 0.48, 0.03)], shell),
        box((0, 0.1, 0.2), (0.38, 0.55, 0.09), black),
        column(shield, shell),
    ]


def _motorbike(rng: Generator, shell: Material) -> list[Mesh]:
    parts = [
        box((0, 0, 0.2), (0.34, 0.62, 0.45), finish(rng, "engine", Label.MOTORCYCLE)),
        _pod([(-0.1, 0.76, 0.06), (0.08, 0.8, 0.17), (0.3, 0.82, 0.17), (0.45, 0.84, 0.04)], shell),
        _pod([(-0.95, 0.82, 0.03), (-0.6, 0.72, 0.13), (-0.1, 0.6, 0.15)], shell),
    ]
    if rng.random() < 0.5:
        fairing = [(0.3, 0.25, 0.18, 0.12), (0.8, 0.52, 0.24, 0.2), (0.98, 0.54, 0.17, 0.12), (1.16, 0.45, 0.08, 0.02)]
        parts.append(column(fairing, shell))
    return parts


def motorcycle(rng: Generator) -> Mesh:
    """A scooter or a motorbike, without a rider."""
    label = Label.MOTORCYCLE
    shell = finish(rng, "lacquer", label, vary(rng, NEUTRAL + BRIGHT))
    black = finish(rng, "plain", label, (26, 26, 26))
    chrome = finish(rng, "glossy", label, (150, 150, 155))
    scooter = rng.random() < 0.5
    radius = 0.24 if scooter else 0.31
    axle = 0.64 if scooter else 0.71
    tyre = wheel(rng, 0.065, radius, 0.13, label)
    handle = [
        tube((0.09, axle, radius), (0.09, 0.4, 1.02), (0.026, 0.026), chrome, 4),
        tube((0, 0.4, 1.02), (0.35, 0.34, 1.04), (0.022, 0.022), black, 4),
        tube((0.2, 0.38, 1.03), (0.28, 0.38, 1.22), (0.01, 0.01), black, 3),
        panel(0.3, 0.38, 1.2, 0.12, 0.08, black),
    ]
    parts = [
        *(_scooter(shell, black) if scooter else _motorbike(rng, shell)),
        placed(tyre, (0, -axle, 0)),
        placed(tyre, (0, axle, 0)),
        paired(np.concatenate(handle)),
        pipe(_arc(axle, radius, radius + 0.02, 0.6, 2.6, 4), 0.06, shell, 4),
        _pod([(-0.78, 0.8, 0.03), (-0.62, 0.76, 0.13), (-0.25, 0.71, 0.14), (-0.05, 0.72, 0.04)], black),
        tube((0.17, -0.1, 0.27), (0.19, -0.85, 0.42), (0.04, 0.06), chrome),
        box((0, 0.62, 0.8), (0.17, 0.16, 0.13), finish(rng, "lantern", label)),
        box((0, -0.92, 0.68), (0.18, 0.06, 0.07), finish(rng, "red_lamp", label)),
        panel(0, -0.96, 0.47, 0.2, 0.17, finish(rng, "plate", label)),
    ]
    if rng.random() < 0.35:
        case = [(0.84, -0.8, 0.16, 0.15), (0.98, -0.8, 0.23, 0.2), (1.1, -0.8, 0.19, 0.16), (1.14, -0.8, 0.01, 0.01)]
        parts.append(column(case, pick(rng, [shell, black])))
    return np.concatenate(parts)
