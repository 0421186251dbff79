"""Trees, bushes and hedges: sprays of leaves on cut-out cards, shaded as the volume that they fill."""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from perception_datasets.world.assets.mesh import (
    COLOUR,
    FOLIAGE,
    KIND,
    NORMAL,
    Colour,
    Label,
    Material,
    Mesh,
    pick,
    vary,
)
from perception_datasets.world.assets.shapes import SQUARE, box, cross, panel, pipe, quads, tube, unit
from perception_datasets.world.assets.textures import texture

GREENS = [(72, 100, 44), (56, 84, 44), (95, 118, 50), (66, 88, 54), (90, 104, 52), (48, 68, 42)]
AUTUMN = [(140, 120, 52), (120, 84, 48), (88, 58, 50)]
BARK = [(70, 58, 46), (52, 46, 40), (105, 96, 82)]


def _sprays(rng: Generator, centres: NDArray, outward: NDArray, size: float, colour: Colour, name: str) -> Mesh:
    count = len(centres)
    facing = unit(rng.normal(size=(count, 3)) * (1, 1, 0.5) + 0.7 * outward)
    across = unit(cross(np.array([0, 0, 1]) + rng.normal(0, 0.3, (count, 3)), facing))
    offsets = (SQUARE - 0.5) @ np.stack([across, cross(facing, across)], 1) * rng.uniform(0.75, 1.25, (count, 1, 1))
    material = Material(colour, texture(rng, name), Label.VEGETATION)
    mesh = quads(centres[:, None] + size * offsets, material, FOLIAGE)
    mesh[..., NORMAL] = outward[:, None] + 0.9 * offsets + (0, 0, 0.35)
    mesh[..., COLOUR] *= rng.uniform(0.8, 1.2, (count, 1, 1))
    return mesh


def _crown(rng: Generator, centre: tuple[float, ...], radii: tuple[float, ...], count: int, size: float) -> Mesh:
    outward = unit(rng.normal(size=(count, 3)))
    centres = centre + outward * radii * rng.uniform(0.35, 1, (count, 1))
    return _sprays(rng, centres, outward, size, vary(rng, GREENS * 3 + AUTUMN), "leaves")


def _trunk(rng: Generator, fork: float, radius: float, spread: float, boughs: int) -> list[Mesh]:
    bark = Material(vary(rng, BARK), texture(rng, "bark"), Label.VEGETATION)
    top = np.array([*rng.normal(0, 0.12, 2), fork])
    ends = top + rng.uniform((-0.7, -0.7, 0.6), (0.7, 0.7, 1.5), (boughs, 3)) * spread
    limbs = [tube(top - (0, 0, 0.2), end, (radius * 0.6, radius * 0.2), bark, 3) for end in ends]
    return [tube((0, 0, 0), top, (radius, radius * 0.75), bark, 6), *limbs]


def tree(rng: Generator) -> Mesh:
    """A crown of several lobes, each on its own bough."""
    fork = rng.uniform(2, 3.8)
    radius = rng.uniform(1.6, 4)
    rise = radius * rng.uniform(0.9, 1.6)
    lobes = rng.uniform(-0.55, 0.55, (6, 3)) * (radius, radius, rise)
    count = int(26 + 13 * radius)
    offsets = unit(rng.normal(size=(count, 3))) * (radius, radius, rise) * rng.uniform(0.25, 0.55, (count, 1))
    spots = lobes[np.arange(count) % len(lobes)] + offsets
    centres = spots + np.array([0, 0, fork + 0.85 * rise])
    crown = _sprays(rng, centres, unit(spots + offsets), 1 + 0.42 * radius, vary(rng, GREENS * 3 + AUTUMN), "leaves")
    return np.concatenate([crown, *_trunk(rng, fork, radius * rng.uniform(0.05, 0.1), radius, 4)])


def palm(rng: Generator) -> Mesh:
    height = rng.uniform(4, 12)
    reach = rng.uniform(1.8, 3)
    top = np.array([*rng.normal(0, 0.3, 2), height])
    bark = Material(vary(rng, [(120, 104, 84)]), texture(rng, "bark"), Label.VEGETATION)
    parts = [pipe([0 * top, top * (0.25, 0.25, 0.5), top], (0.26, 0.18, 0.17), bark, 6)]
    leaf = Material(vary(rng, GREENS), texture(rng, "frond"), Label.VEGETATION)
    shares = np.linspace(0, 1, 4)[:, None]
    for angle, lift in rng.uniform((0, -0.3), (math.tau, 1.4), (28, 2)):
        outward = np.array([math.cos(angle), math.sin(angle), 0])
        rib = top + reach * (shares * outward * math.cos(0.7 * lift) + (lift * shares - 0.65 * shares**2) * (0, 0, 1))
        across = 0.45 * cross(outward, np.array([0, 0, 1])) + (0, 0, 0.2)
        uv = (SQUARE + np.arange(3)[:, None, None] * (0, 1)) / (1, 3)
        corners = np.stack([rib[:-1] - across, rib[:-1] + across, rib[1:] + across, rib[1:] - across], 1)
        parts.append(quads(corners, leaf, uv=uv))
    return np.concatenate(parts)


def thicket(rng: Generator) -> Mesh:
    """A tree in leaf down to the ground, as at the edge of a wood."""
    radius, rise = rng.uniform((2.2, 3), (3.5, 7))
    return _crown(rng, (0, 0, rise * 0.75), (radius, radius, rise), 42, 2.2 + rise / 4)


def copse(rng: Generator) -> Mesh:
    """A group of trees, in the few cards that the horizon needs."""
    return _crown(rng, (0, 0, 4), (16, 3, rng.uniform(3, 9)), 12, 14)


def bare_tree(rng: Generator) -> Mesh:
    fork, radius = rng.uniform((2, 2), (3.5, 4))
    outward = unit(rng.normal(size=(20, 3)))
    centres = (0, 0, fork + radius * 1.2) + outward * radius * rng.uniform(0.2, 0.8, (20, 1))
    crown = _sprays(rng, centres, outward, radius * 1.3, vary(rng, [(105, 92, 78)]), "twigs")
    return np.concatenate([crown, *_trunk(rng, fork, radius * 0.08, radius * 1.2, 6)])


def conifer(rng: Generator) -> Mesh:
    height = rng.uniform(5, 14)
    level = rng.random((50, 1)) ** 1.3
    outward = unit(rng.normal(size=(50, 3)) * (1, 1, 0))
    centres = outward * (1 - level) * height * rng.uniform(0.1, 0.28) + (level * height + 1.2) * (0, 0, 1)
    crown = _sprays(
        rng, centres, outward, 1 + height / 9, vary(rng, [(42, 66, 44), (52, 72, 58)]), pick(rng, ["leaves", "needles"])
    )
    return np.concatenate([crown, *_trunk(rng, height * 0.8, 0.16, 0, 0)])


def bush(rng: Generator) -> Mesh:
    radius, rise = rng.uniform(0.5, 1.4, 2)
    return _crown(rng, (0, 0, rise * 0.7), (radius, radius, rise), 16, 0.7 + 0.5 * max(radius, rise))


def weeds(rng: Generator) -> Mesh:
    """Four metres of long grass, along y, to break up the straight edge of a verge."""
    colour = vary(rng, [(105, 125, 60), (135, 135, 80), (150, 135, 90)])
    material = Material(colour, texture(rng, "blades"), Label.TERRAIN)
    height = rng.uniform(0.12, 0.45)
    tufts = rng.uniform((-0.3, -2, 0.6), (0.3, 2, 1.3), (8, 3))
    mesh = np.concatenate([panel(x, y, 0, size, size * height, material) for x, y, size in tufts])
    mesh[..., NORMAL] = (0, 0, 1)
    mesh[..., KIND] = FOLIAGE
    return mesh


def hedge(rng: Generator) -> Mesh:
    """Four metres of it, along y."""
    height = rng.uniform(0.8, 2.2)
    colour = vary(rng, GREENS)
    core = box((0, 0, 0), (0.8, 4, height), Material(colour, texture(rng, "thicket"), Label.VEGETATION, 2))
    centres = rng.uniform((-0.35, -2, height - 0.4), (0.35, 2, height - 0.1), (18, 3))
    return np.concatenate([core, _sprays(rng, centres, unit(centres * (1, 0, 0.3)), 0.9, colour, "leaves")])
