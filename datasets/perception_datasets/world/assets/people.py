"""Pedestrians and riders, heading along +y."""

import math

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.mesh import LABEL, Label, Material, Mesh, vary
from perception_datasets.world.assets.shapes import SQUARE, box, loft, placed, quads, tube
from perception_datasets.world.assets.textures import texture
from perception_datasets.world.assets.vehicles import BRIGHT, NEUTRAL

SKIN = [(228, 180, 155), (210, 160, 130), (175, 125, 95), (110, 75, 55)]
HAIR = [(25, 20, 18), (60, 42, 28), (95, 65, 40), (175, 145, 95), (165, 165, 165)]
TROUSERS = [(25, 25, 30), (35, 42, 62), (60, 80, 115), (65, 65, 68), (155, 140, 115)]
Point = tuple[float, float]
"""Forward and up."""


def _figure(
    rng: Generator, hip: Point, lean: float, legs: list[list[Point]], arms: list[list[Point]], label: Label
) -> Mesh:
    """Someone 1.75 m tall. Each leg is a knee and an ankle; each arm an elbow and a hand."""
    skin, hair, shoes = (Material(vary(rng, c), texture(rng, "plain"), label) for c in (SKIN, HAIR, NEUTRAL))
    top = Material(vary(rng, NEUTRAL * 2 + BRIGHT, 0.3), texture(rng, "cloth"), label, 0.5)
    trousers = Material(vary(rng, TROUSERS, 0.3), texture(rng, "cloth"), label, 0.5)
    (y, z), girth = hip, rng.uniform(0.95, 1.25)

    def stack(material: Material, *sections: tuple[float, float, float], shift: float = 0) -> Mesh:
        """Sections are a height above the hip, a half width and a half depth."""
        centres = [y + shift + lean * min(up, 0.62) for up, _, _ in sections]
        rings = [(z + up, w, c - d, c + d, 0.55 * min(w, d)) for (up, w, d), c in zip(sections, centres, strict=True)]
        return loft(rings, material)

    hem = -0.35 if label == Label.PERSON and rng.random() < 0.25 else -0.07
    trunk = [(hem, 0.19, 0.125), (0.18, 0.16, 0.11), (0.48, 0.195, 0.12)]
    parts = [
        stack(top, *[(up, w * girth, d * girth) for up, w, d in trunk], (0.58, 0.07, 0.06)),
        stack(skin, (0.56, 0.045, 0.045), (0.66, 0.072, 0.085), (0.77, 0.075, 0.09), shift=0.02),
        stack(hair, (rng.uniform(0.5, 0.7), 0.08, 0.065), (0.77, 0.088, 0.1), (0.84, 0.05, 0.06), shift=-0.015),
    ]
    shin, forearm = (skin if rng.random() < 0.15 else trousers), (skin if rng.random() < 0.35 else top)
    for side, (knee, ankle), (elbow, hand) in zip((-1, 1), legs, arms, strict=True):
        x, out = side * 0.095, side * 0.235 * girth
        parts += [
            tube((x, y, z + 0.03), (x, *knee), (0.105 * girth, 0.075), trousers),
            tube((x, knee[0], knee[1] + 0.03), (x, *ankle), (0.075, 0.052), shin),
            box((x, ankle[0] + 0.05, ankle[1] - 0.08), (0.1, 0.26, 0.09), shoes),
            tube((out * 0.8, y + lean * 0.5, z + 0.51), (out, *elbow), (0.062, 0.052), top),
            tube((out, elbow[0], elbow[1] + 0.02), (out, *hand), (0.052, 0.04), forearm),
            box((out, hand[0], hand[1] - 0.08), (0.05, 0.08, 0.1), skin),
        ]
    if rng.random() < 0.4:
        bag = Material(vary(rng, NEUTRAL + BRIGHT), top.texture, label)
        where = (0, y + lean * 0.3 - 0.19, z + 0.1) if rng.random() < 0.5 else (0.28, y, z - 0.35)
        parts.append(box(where, (0.28, 0.16, 0.38) if where[0] == 0 else (0.12, 0.32, 0.32), bag))
    return np.concatenate(parts)


def pedestrian(rng: Generator) -> Mesh:
    stride = rng.uniform(-0.38, 0.38)
    legs = [[(0.55 * s + 0.04, 0.5), (s - 0.03, 0.08 + max(0, -s) * 0.2)] for s in (stride, -stride)]
    raised = [rng.random() < 0.2 for _ in range(2)]
    arms = [
        [(0.3 * s - 0.02, 1.13), (0.24, 1.2) if up else (0.6 * s + 0.05, 0.88)]
        for s, up in zip((-stride, stride), raised, strict=True)
    ]
    figure = _figure(rng, (0, 0.91), rng.uniform(0, 0.1), legs, arms, Label.PERSON)
    return placed(figure, scale=rng.normal(0.98, 0.04))


def _rider(rng: Generator, seat: float) -> Mesh:
    crank = rng.uniform(0, math.tau)
    pedals = [(0.16 * math.cos(a), 0.16 * math.sin(a)) for a in (crank, crank + math.pi)]
    legs = [[(0.1 + 0.3 * dy, seat - 0.2 + 0.7 * dz), (dy - 0.08, 0.38 + dz)] for dy, dz in pedals]
    arms = [[(0.16, seat + 0.25), (0.4, 1.08)]] * 2
    return _figure(rng, (-0.24, seat), rng.uniform(0.2, 0.6), legs, arms, Label.RIDER)


def bicycle(rng: Generator) -> Mesh:
    metal = Material(vary(rng, NEUTRAL + BRIGHT), texture(rng, "glossy"), Label.BICYCLE)
    spokes, tyre = metal._replace(texture=texture(rng, "spoked")), metal._replace(colour=NEUTRAL[0])
    back, crank, seat, stem, front = (-0.53, 0.34), (-0.08, 0.3), (-0.25, 0.92), (0.38, 1.0), (0.55, 0.34)
    frame = [(back, crank), (back, seat), (crank, seat), (crank, stem), (seat, stem), (stem, front)]
    parts = [tube((0, *a), (0, *b), (0.025, 0.025), metal, 3) for a, b in frame]
    parts.append(tube((-0.29, *stem), (0.29, *stem), (0.02, 0.02), tyre, 3))
    for y, z in (back, front):
        parts.append(quads([(0, y + dy, z + dz) for dy, dz in (SQUARE - 0.5) * 0.68], spokes))
        parts.append(box((0, y, 0), (0.05, 0.04, 0.68), tyre))  # A flat wheel would vanish from behind.
    return np.concatenate(parts)


def cyclist(rng: Generator) -> Mesh:
    return np.concatenate([bicycle(rng), _rider(rng, 0.95)])


def motorcyclist(rng: Generator) -> Mesh:
    shell = Material(vary(rng, NEUTRAL + BRIGHT), texture(rng, "glossy"), Label.MOTORCYCLE)
    tyre, hub = shell._replace(colour=NEUTRAL[0]), shell._replace(texture=texture(rng, "wheel"))
    body = loft([(0.25, 0.16, -0.35, 0.35, 0.08), (0.62, 0.2, -0.8, 0.55, 0.1), (0.8, 0.15, -0.95, 0.7, 0.1)], shell)
    fairing = loft([(0.7, 0.2, 0.35, 0.8, 0.1), (1.12, 0.16, 0.4, 0.58, 0.05)], shell)
    parts = [body, fairing, _rider(rng, 0.85)]
    for y in (-0.68, 0.72):
        parts.append(tube((-0.07, y, 0.3), (0.07, y, 0.3), (0.3, 0.3), tyre, 8))
        parts.append(quads([(0, y + dy, 0.3 + dz) for dy, dz in (SQUARE - 0.5) * 0.62], hub))
    return np.concatenate(parts)


def motorcycle(rng: Generator) -> Mesh:
    ridden = motorcyclist(rng)
    return ridden[ridden[:, 0, LABEL] == Label.MOTORCYCLE]
