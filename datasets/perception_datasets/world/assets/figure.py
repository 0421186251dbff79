"""The human figure, its clothes and what it carries."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.mesh import Label, Material, Mesh, pick, vary
from perception_datasets.world.assets.shapes import box, column, pipe, placed, tube, unit
from perception_datasets.world.assets.textures import texture
from perception_datasets.world.assets.vehicles import BRIGHT, NEUTRAL

SKIN = [(228, 180, 155), (210, 160, 130), (175, 125, 95), (110, 75, 55)]
TROUSERS = [(25, 25, 30), (25, 25, 30), (35, 42, 62), (60, 80, 115), (95, 120, 150), (65, 65, 68), (155, 140, 115)]
TOPS = [
    *NEUTRAL * 2,
    *NEUTRAL[:2],
    *BRIGHT,
    (90, 85, 60),
    (110, 75, 50),
    (205, 130, 150),
    (150, 180, 210),
    (230, 110, 40),
]
Point = tuple[float, float]
"""Forward and up."""


class Pose(NamedTuple):
    hip: Point
    lean: float
    """Metres forward for each metre up the trunk."""
    legs: Sequence[Sequence[Point]]
    """A knee and an ankle each."""
    arms: Sequence[Sequence[Point]]
    """An elbow and a wrist each."""
    straddle: float = 0.085
    """Half the distance between the knees."""


def _head(rng: Generator, skin: Material, helmet: float) -> Mesh:
    """A head on a neck that starts at the origin, in a helmet with the chance `helmet`."""
    rings = [(0, 0, 0.05, 0.05), (0.065, 0.02, 0.056, 0.072), (0.15, 0.015, 0.08, 0.098), (0.225, 0.01, 0.074, 0.092)]
    face = column([*rings, (0.27, 0.01, 0.012, 0.015)], skin._replace(texture=texture(rng, "head")))
    cover = Material(vary(rng, TOPS), texture(rng, "glossy"), skin.label)
    if rng.random() < helmet:
        low = 0.04 if helmet == 1 else 0.18
        dome = [(low, 0, 0.11, 0.125), (0.21, 0, 0.118, 0.138), (0.28, 0, 0.08, 0.1), (0.31, 0, 0.008, 0.01)]
        visor = box((0, 0.1, 0.12), (0.15, 0.08, 0.075), cover._replace(colour=NEUTRAL[0]))
        return np.concatenate([face, column(dome, cover), *[visor] * (helmet == 1)])
    cover = cover._replace(texture=texture(rng, "cloth"))
    if rng.random() < 0.22:
        brim = pick(rng, [(0.18, 0.01, 0.088, 0.105), (0.185, 0.05, 0.09, 0.15), (0.18, 0.01, 0.16, 0.17)])
        hat = column([brim, (0.2, 0.01, 0.087, 0.104), (0.265, 0.01, 0.07, 0.085), (0.29, 0.01, 0.008, 0.01)], cover)
        return np.concatenate([face, hat])
    if rng.random() < 0.3:
        hair = cover._replace(colour=vary(rng, [(28, 22, 20), (60, 42, 28), (140, 110, 70)]))
        locks = [(-0.14, -0.08, 0.07, 0.04), (0.05, -0.04, 0.1, 0.07), (0.2, -0.01, 0.09, 0.095), (0.28, 0, 0.03, 0.04)]
        return np.concatenate([face, column(locks, hair, 6)])
    return face


def _bag(rng: Generator, pose: Pose, label: Label) -> Mesh:
    """A rucksack, or a bag in one hand."""
    canvas = Material(vary(rng, TOPS), texture(rng, "cloth"), label)
    y, z = pose.hip
    if label == Label.RIDER or rng.random() < 0.5:
        rings = [(0.1, 0.02), (0.13, 0.15), (0.42, 0.14), (0.53, 0.03)]
        return column([(z + up, y + pose.lean * up - 0.17, half, 0.65 * half) for up, half in rings], canvas, 6)
    forward, up = pose.arms[1][1]
    height = rng.uniform(0.2, 0.38)
    return box((0.26, forward, up - height - 0.08), (0.11, rng.uniform(0.25, 0.4), height), canvas)


def figure(rng: Generator, pose: Pose, label: Label, helmet: float = 0) -> Mesh:
    """Someone about 1.75 m tall, when standing with the hip at 0.92 m."""
    skin = Material(vary(rng, SKIN), texture(rng, "plain"), label)
    shoes = skin._replace(colour=vary(rng, NEUTRAL + NEUTRAL[:2]))
    top = Material(vary(rng, TOPS, 0.3), texture(rng, "cloth"), label)
    trousers = Material(vary(rng, TROUSERS, 0.3), texture(rng, "cloth"), label)
    outfit = pick(rng, ["trousers"] * 5 + ["shorts"] + ["coat", "coat", "skirt"] * (label == Label.PERSON))
    y, z = pose.hip
    girth = rng.uniform(0.9, 1.2) + 0.06 * (outfit == "coat")

    def trunk(sections: list[tuple[float, float, float]], material: Material) -> Mesh:
        """Sections are a height above the hip, a half width and a half depth."""
        return column([(z + up, y + pose.lean * max(up, 0), w * girth, d * girth) for up, w, d in sections], material)

    hem = (-rng.uniform(0.2, 0.42), 0.21, 0.16) if outfit == "coat" else (rng.uniform(-0.08, 0.03), 0.18, 0.128)
    chest = [hem, (0.17, rng.uniform(0.15, 0.175), 0.118), (0.4, 0.18, 0.128), (0.52, 0.175, 0.095), (0.59, 0.05, 0.05)]
    seat = (-rng.uniform(0.3, 0.65), 0.23, 0.21) if outfit == "skirt" else (-0.12, 0.168, 0.118)
    parts = [
        trunk(chest, top._replace(texture=texture(rng, "garment"))),
        trunk([seat, (0.06, 0.16, 0.11)], trousers),
        placed(_head(rng, skin, helmet), (0, y + pose.lean * 0.6, z + 0.56), rng.normal(0, 0.35)),
    ]
    shin = skin if outfit in ("shorts", "skirt") else trousers
    forearm = skin if outfit != "coat" and rng.random() < 0.35 else top
    loose = 0.8 if shin is skin else rng.uniform(0.9, 1.15)
    for side, (knee, ankle), (elbow, wrist) in zip((-1, 1), pose.legs, pose.arms, strict=True):
        x = side * pose.straddle
        out = side * 0.225 * girth
        calf = np.average([knee, ankle], 0, (2, 1)) - (0.012, 0)
        hand = np.add(wrist, 0.13 * unit(np.subtract(wrist, elbow)))
        collar = (side * 0.1 * girth, y + pose.lean * 0.53, z + 0.51)
        shoulder = (side * 0.185 * girth, y + pose.lean * 0.47, z + 0.465)
        foot = [(x, ankle[0] + forward, ankle[1] - down) for forward, down in ((-0.07, 0.03), (0, 0.02), (0.18, 0.048))]
        parts += [
            tube((side * 0.08, y, z), (x, knee[0], knee[1] - 0.03), (0.098 * girth, 0.072), trousers, 6),
            pipe(
                [(x, knee[0], knee[1] + 0.02), (x, *calf), (x, *ankle)], loose * np.array([0.068, 0.069, 0.052]), shin
            ),
            pipe(foot, (0.03, 0.06, 0.035), shoes, 4),
            pipe([collar, shoulder, (out, elbow[0], elbow[1] - 0.02)], (0.05, 0.062 * girth, 0.052), top),
            tube((out, elbow[0], elbow[1] + 0.01), (out, *wrist), (0.052, 0.037), forearm),
            tube((out, *wrist), (out, *hand), (0.036, 0.024), skin, 4),
        ]
    if rng.random() < 0.45:
        parts.append(_bag(rng, pose, label))
    return np.concatenate(parts)
