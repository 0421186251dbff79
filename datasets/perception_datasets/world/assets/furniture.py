"""Poles and what they carry. Signs face -y; arms reach towards -x."""

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.mesh import TEXTURE, Label, Material, Mesh, pick, vary
from perception_datasets.world.assets.shapes import box, panel, tube
from perception_datasets.world.assets.textures import texture

METALS = [(150, 153, 156), (150, 153, 156), (110, 115, 118), (190, 190, 188), (35, 37, 40), (50, 70, 60)]


def _metal(rng: Generator) -> Material:
    return Material(vary(rng, METALS), texture(rng, "plain"), Label.POLE)


def street_lamp(rng: Generator) -> Mesh:
    metal, height, radius = _metal(rng), rng.uniform(4.5, 9.5), rng.uniform(0.07, 0.12)
    reach = pick(rng, [0.05, 0.8, 1.8])
    head = (-reach, 0, height + 0.25)
    post = tube((0, 0, 0), (0, 0, height), (radius, radius * 0.6), metal, 6)
    arm = tube((0, 0, height), head, (0.05, 0.04), metal, 4)
    return np.concatenate([post, arm, box(head, (0.7, 0.3, 0.16), metal)])


def utility_pole(rng: Generator) -> Mesh:
    wood = _metal(rng)._replace(colour=vary(rng, [(95, 75, 55), (150, 148, 140)]))
    height = rng.uniform(6, 10)
    bar = box((0, 0, height - 0.6), (rng.uniform(0.3, 1.8), 0.1, 0.1), wood)
    return np.concatenate([tube((0, 0, 0), (0, 0, height), (0.15, 0.1), wood, 6), bar])


def _plate(rng: Generator, z: float, width: float, height: float, name: str) -> list[Mesh]:
    if rng.random() < 0.2:  # Meant for the oncoming traffic.
        name = "sign_back" if name == "sign" else "plain"
    return [panel(0, -0.08, z, width, height, Material((150, 150, 150), texture(rng, name), Label.SIGN))]


def road_sign(rng: Generator) -> Mesh:
    z, size, radius = rng.uniform(1.5, 2.6), rng.uniform(0.6, 0.85), rng.uniform(0.035, 0.055)
    parts = [tube((0, 0, 0), (0, 0, z + size), (radius, radius), _metal(rng))]
    parts += _plate(rng, z, size, size, "sign")
    if rng.random() < 0.4:
        parts += _plate(rng, z - 0.45, 0.6, 0.4, "board")
    return np.concatenate(parts)


def direction_board(rng: Generator) -> Mesh:
    z, width, height, metal = rng.uniform(1, 2.4), rng.uniform(1, 2.6), rng.uniform(0.6, 2), _metal(rng)
    posts = [tube((x, 0, 0), (x, 0, z + height), (0.05, 0.05), metal) for x in (-0.35 * width, 0.35 * width)]
    return np.concatenate([*posts, *_plate(rng, z, width, height, "board")])


def traffic_light(rng: Generator) -> Mesh:
    metal, heads, height = _metal(rng), [(0.0, -0.18, rng.uniform(2.1, 2.5))], 3.4
    parts = []
    if rng.random() < 0.4:
        reach, height = rng.uniform(2.5, 5.5), 5.6
        parts.append(tube((0, 0, height), (-reach, 0, 6), (0.07, 0.05), metal))
        heads.append((-reach, -0.1, 5))
    for head in heads:
        case = box(head, (0.36, 0.25, 1), Material((30, 34, 32), metal.texture, Label.LIGHT))
        case[0, :, TEXTURE] = texture(rng, "signal")
        parts.append(case)
    return np.concatenate([tube((0, 0, 0), (0, 0, height), (0.08, 0.065), metal, 6), *parts])


def bollard(rng: Generator) -> Mesh:
    metal, height, radius = _metal(rng), rng.uniform(0.8, 1.1), rng.uniform(0.045, 0.09)
    if rng.random() < 0.4:
        metal = metal._replace(colour=(235, 235, 235))
    band = metal._replace(colour=pick(rng, [(25, 25, 25), (200, 30, 30), (235, 235, 235), metal.colour]))
    parts = [(0, 0.7, metal), (0.7, 0.87, band), (0.87, 1, metal)]
    return np.concatenate([tube((0, 0, a * height), (0, 0, b * height), (radius, radius), m) for a, b, m in parts])


def clutter(rng: Generator) -> Mesh:
    return box((0, 0, 0), (0.6, 0.6, 1), _metal(rng)._replace(label=Label.STATIC))


def gantry_sign(rng: Generator) -> Mesh:
    metal = _metal(rng)
    frame = [tube((0, 0, 0), (0, 0, 6.5), (0.18, 0.15), metal), tube((0, 0, 6.2), (-6, 0, 6.2), (0.1, 0.1), metal)]
    return np.concatenate([*frame, panel(-4.5, -0.2, 5.2, 3, 2, Material(METALS[0], texture(rng, "board"), Label.SIGN))])
