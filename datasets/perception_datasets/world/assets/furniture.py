"""Poles and what they carry. Signs face -y; arms reach towards -x."""

import itertools

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.clutter import clutter
from perception_datasets.world.assets.mesh import TEXTURE, Label, Material, Mesh, pick, vary
from perception_datasets.world.assets.shapes import box, lathe, paired, panel, pipe, placed, quads, tube
from perception_datasets.world.assets.textures import texture

__all__ = [
    "METALS",
    "bollard",
    "clutter",
    "direction_board",
    "gantry_sign",
    "road_sign",
    "street_lamp",
    "traffic_light",
    "utility_pole",
]

METALS = [(150, 153, 156), (150, 153, 156), (110, 115, 118), (190, 190, 188), (35, 37, 40), (50, 70, 60)]
HOUSINGS = [(26, 28, 28), (26, 28, 28), (30, 50, 40), (105, 108, 108), (215, 165, 30)]


def _metal(rng: Generator) -> Material:
    return Material(vary(rng, METALS), texture(rng, "plain"), Label.POLE)


def _post(height: float, radius: float, metal: Material) -> Mesh:
    """A tapering post on a thicker foot."""
    return lathe([(0, 1.3 * radius), (0.9, 1.3 * radius), (1, radius), (height, 0.65 * radius)], metal, 6)


def street_lamp(rng: Generator) -> Mesh:
    """A lantern on a short post, or one or two heads on straight or curved arms."""
    metal = _metal(rng)
    glass = metal._replace(texture=texture(rng, "lantern"))
    if rng.random() < 0.25:
        height = rng.uniform(3.2, 4.8)
        globe = lathe([(height, 0.08), (height + 0.4, 0.22)], glass, 6)
        cap = lathe([(height + 0.38, rng.uniform(0.24, 0.4)), (height + 0.6, 0.02)], metal, 6)
        return np.concatenate([_post(height, 0.06, metal), globe, cap])
    height = rng.uniform(5, 10)
    reach = pick(rng, [0.1, 0.8, 1.5, 2.4])
    top = height + reach * rng.uniform(0.1, 0.5)
    bend = [(0, 0, height - 0.05), (-0.25 * reach, 0, 0.35 * height + 0.65 * top), (-reach, 0, top)]
    head = box((-reach - 0.25, 0, top - 0.06), (0.7, 0.28, 0.13), metal)
    lamp = box((-reach - 0.3, 0, top - 0.13), (0.45, 0.22, 0.07), glass)
    arm = np.concatenate([pipe(bend, (0.05, 0.04, 0.035), metal, 4), head, lamp])
    return np.concatenate([_post(height, rng.uniform(0.065, 0.11), metal), paired(arm) if rng.random() < 0.15 else arm])


def utility_pole(rng: Generator) -> Mesh:
    wood = Material(vary(rng, [(95, 75, 55), (70, 58, 48), (150, 148, 140)]), texture(rng, "bark"), Label.POLE)
    height = rng.uniform(6.5, 11)
    width = rng.uniform(0.5, 2.2)
    parts = [tube((0, 0, 0), (0, 0, height), (0.15, 0.1), wood, 6)]
    for z in height - 0.5 - 0.8 * np.arange(rng.integers(1, 3)):
        parts.append(box((0, 0, z), (width, 0.1, 0.1), wood))
        parts.append(paired(panel(0.45 * width, 0, z + 0.1, 0.07, 0.18, wood)))
    if rng.random() < 0.25:
        parts.append(tube((0.35, 0, height - 2.8), (0.35, 0, height - 1.9), (0.24, 0.24), _metal(rng), 6))
    return np.concatenate(parts)


def _plate(rng: Generator, z: float, width: float, height: float, name: str, x: float = 0, y: float = -0.08) -> Mesh:
    """A sign's face, and its bare back. Some are meant for the oncoming traffic."""
    metal = Material((150, 150, 150), texture(rng, "sign_back" if name == "sign" else "plain"), Label.SIGN)
    if rng.random() < 0.18:
        return panel(x, -y, z, width, height, metal)
    face = panel(x, y, z, width, height, metal._replace(texture=texture(rng, name)))
    if name == "sign":
        return face
    return np.concatenate([face, panel(x, y + 0.02, z, width, height, metal)])


def road_sign(rng: Generator) -> Mesh:
    """One to three plates on a post."""
    name, width, height, z = pick(
        rng,
        [("sign", 0.62, 0.62, 2.1)] * 3
        + [("sign", 0.85, 0.85, 1.8)] * 3
        + [
            ("notice", 0.6, 0.75, 2),
            ("notice", 0.32, 0.46, 2.1),
            ("chevrons", 0.55, 0.6, 1),
            ("street_name", 0.9, 0.2, 2.6),
        ],
    )
    z *= rng.uniform(0.8, 1.2)
    parts = [_plate(rng, z, width, height, name)]
    top = z + height
    if name != "chevrons" and rng.random() < 0.35:
        parts.append(_plate(rng, z - 0.4, 0.6, 0.35, "board"))
    if name != "chevrons" and rng.random() < 0.25:
        parts.append(_plate(rng, top + 0.04, 0.62, 0.62, "sign"))
        top += 0.6
    radius = rng.uniform(0.03, 0.05)
    return np.concatenate([tube((0, 0, 0), (0, 0, top), (radius, radius), _metal(rng)), *parts])


def direction_board(rng: Generator) -> Mesh:
    z, width, height = rng.uniform((1, 1, 0.6), (2.4, 2.6, 2))
    post = tube((0.35 * width, 0, 0), (0.35 * width, 0, z + height), (0.05, 0.05), _metal(rng))
    return np.concatenate([paired(post), _plate(rng, z, width, height, "board")])


def gantry_sign(rng: Generator) -> Mesh:
    """Boards over the road, on a lattice arm."""
    metal = _metal(rng)
    reach = rng.uniform(5, 9)
    parts = [tube((0, 0, 0), (0, 0, 7), (0.2, 0.16), metal, 6)]
    parts += [tube((0, 0, z), (-reach, 0, z), (0.07, 0.07), metal, 4) for z in (6, 6.8)]
    joints = [(-x, 0, 6 + 0.8 * (i % 2)) for i, x in enumerate(np.linspace(0, reach, 9))]
    parts += [tube(a, b, (0.035, 0.035), metal, 3) for a, b in itertools.pairwise(joints)]
    height = rng.uniform(1.6, 2.6)
    for x in np.arange(1.4 - reach, -2, 3.2):
        parts.append(_plate(rng, 5.3, rng.uniform(2.3, 3), height, "board", x, -0.15))
    return np.concatenate(parts)


def _signal_head(rng: Generator, housing: Material, lamps: int, backplate: bool) -> Mesh:
    """A housing that stands on the origin, with a visor over each lamp."""
    height = 0.31 * lamps
    case = box((0, 0, 0), (0.31, 0.2, height), housing)
    case[0, :, TEXTURE] = texture(rng, "signal" if lamps == 3 else "crossing_signal")
    parts = [case]
    for z in 0.31 * np.arange(1, lamps + 1) - 0.02:
        hood = [(0, -0.1, z), (0.13, -0.1, z - 0.06), (0.13, -0.28, z - 0.08), (0, -0.32, z - 0.02)]
        cheek = [hood[1], (0.13, -0.1, z - 0.22), hood[2], hood[2]]
        parts.append(paired(quads([hood, cheek], housing)))
    if backplate:
        parts.append(panel(0, 0, -0.14, 0.6, height + 0.28, housing._replace(texture=texture(rng, "backplate"))))
    return np.concatenate(parts)


def traffic_light(rng: Generator) -> Mesh:
    """Heads on a post, some turned to other roads or to pedestrians, and often more on an arm."""
    metal = _metal(rng)
    housing = Material(vary(rng, HOUSINGS), texture(rng, "plain"), Label.LIGHT)
    head = _signal_head(rng, housing, 3, rng.random() < 0.45)
    z = rng.uniform(2.1, 2.8)
    parts = [placed(head, (0, -0.2, z))]
    if rng.random() < 0.55:
        other = _signal_head(rng, housing, pick(rng, [2, 2, 3]), False)
        parts.append(placed(other, (pick(rng, [-0.33, 0.33]), 0.08, z - 0.1), pick(rng, [0, 1.57, -1.57, 3.14])))
    if rng.random() < 0.55:
        return np.concatenate([_post(z + 1, 0.065, metal), *parts])
    reach = rng.uniform(2.5, 8)
    arm = [(0, 0, 4.9), (-0.9, 0, pick(rng, [5.1, 5.7])), (-reach, 0, 5.9)]
    parts += [_post(5.2, 0.11, metal), pipe(arm, (0.075, 0.07, 0.045), metal)]
    parts += [placed(head, (x, -0.18, 5.1), scale=1.12) for x in np.arange(-reach, -2, 3)]
    if reach > 4 and rng.random() < 0.5:
        name, width, height = pick(rng, [("street_name", 1.6, 0.4), ("notice", 0.6, 0.75), ("sign", 0.7, 0.7)])
        parts.append(_plate(rng, 5.4, width, height, name, 1.4 - reach, -0.12))
    return np.concatenate(parts)


def bollard(rng: Generator) -> Mesh:
    """A banded marker, a cast-iron post with a ball, or a stout one of steel or concrete."""
    metal = _metal(rng)
    height = rng.uniform(0.7, 1.15)
    kind = rng.random()
    if kind < 0.3:
        iron = metal._replace(colour=vary(rng, [(30, 30, 32), (60, 42, 36), (45, 60, 52)]))
        profile = [(0, 0.08), (0.2, 0.07), (0.24, 0.05), (0.84, 0.04), (0.87, 0.02), (0.94, 0.058), (1, 0.01)]
        return lathe(np.array(profile) * (height, rng.uniform(0.8, 1.4)), iron, 6)
    radius = rng.uniform(0.035, 0.07) if kind < 0.75 else rng.uniform(0.08, 0.14)
    if rng.random() < 0.5:
        metal = metal._replace(colour=pick(rng, [(235, 235, 235), (235, 235, 235), (220, 180, 40), (215, 80, 35)]))
    band = metal._replace(colour=pick(rng, [(25, 25, 25), (200, 30, 30), (235, 235, 235), metal.colour]))
    pieces = [
        lathe([(0, radius), (0.7 * height, radius)], metal, 6),
        lathe([(0.7 * height, radius), (0.85 * height, radius)], band, 6),
        lathe([(0.85 * height, radius), (0.96 * height, radius), (height, 0.005)], metal, 6),
    ]
    return np.concatenate(pieces)
