"""Things on a pavement. They are labelled as building, since a network that is told nothing takes them for people."""

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.mesh import Colour, Label, Material, Mesh, pick, vary
from perception_datasets.world.assets.shapes import box, lathe, side_panel
from perception_datasets.world.assets.textures import texture

COLOURS = [(45, 80, 55), (40, 42, 45), (130, 133, 135), (175, 175, 165), (40, 70, 130), (110, 80, 55)]
ORANGE = (230, 95, 30)
WHITE = (230, 230, 230)


def _finish(rng: Generator, name: str, colour: Colour | None = None) -> Material:
    return Material(colour or vary(rng, COLOURS), texture(rng, name), Label.BUILDING)


def _litter_bin(rng: Generator) -> list[Mesh]:
    return [lathe([(0, 0.2), (0.8, 0.25), (0.85, 0.27), (0.98, 0.02)], _finish(rng, "ribbed"))]


def _wheelie_bin(rng: Generator) -> list[Mesh]:
    length = pick(rng, [0.58, 0.58, 1.2])
    body = box((0, 0, 0.05), (0.62, length, 0.95), _finish(rng, "plain"))
    return [body, box((0, 0, 1), (0.7, length + 0.05, 0.07), _finish(rng, "plain"))]


def _bench(rng: Generator) -> list[Mesh]:
    wood = _finish(rng, "bark")
    legs = [box((0, y, 0), (0.45, 0.06, 0.42), _finish(rng, "plain", COLOURS[1])) for y in (-0.7, 0.7)]
    return [box((0, 0, 0.42), (0.48, 1.8, 0.05), wood), box((0.24, 0, 0.55), (0.05, 1.8, 0.3), wood), *legs]


def _cone(rng: Generator) -> list[Mesh]:
    bands = [(0, 0.3, ORANGE), (0.3, 0.48, WHITE), (0.48, 0.72, ORANGE)]
    parts = [lathe([(z, 0.15 - 0.18 * z) for z in ends], _finish(rng, "plain", colour), 6) for *ends, colour in bands]
    return [*parts, box((0, 0, 0), (0.38, 0.38, 0.04), _finish(rng, "plain", COLOURS[1]))]


def _barrier(rng: Generator) -> list[Mesh]:
    stripes = [_finish(rng, "plain", colour) for colour in ((200, 35, 30), WHITE)]
    bars = [side_panel(0.03, 0.3 * (i - 2.5), z, 0.3, 0.22, stripes[i % 2]) for i in range(6) for z in (0.3, 0.8)]
    return [*bars, *(box((0, y, 0), (0.05, 0.05, 1.05), stripes[1]) for y in (-0.85, 0.85))]


def _cabinet(rng: Generator) -> list[Mesh]:
    return [box((0, 0, 0), rng.uniform((0.3, 0.5, 0.9), (0.5, 1.4, 1.6)), _finish(rng, "cladding"))]


def _hydrant(rng: Generator) -> list[Mesh]:
    iron = _finish(rng, "plain", vary(rng, [(185, 35, 30), (220, 180, 40), WHITE]))
    body = lathe([(0, 0.12), (0.08, 0.09), (0.55, 0.09), (0.58, 0.12), (0.72, 0.02)], iron, 6)
    return [body, box((0, 0, 0.4), (0.34, 0.09, 0.09), iron)]


def _shelter(rng: Generator) -> list[Mesh]:
    steel = _finish(rng, "plain")
    posts = [box((0.6, y, 0), (0.07, 0.07, 2.3), steel) for y in (-1.6, -0.5, 0.5, 1.6)]
    advert = box((0, 1.6, 0.25), (1.15, 0.1, 1.85), _finish(rng, "poster"))
    return [box((0, 0, 2.3), (1.4, 3.4, 0.12), steel), advert, *posts, *_bench(rng)]


def clutter(rng: Generator) -> Mesh:
    kind = pick(rng, [_litter_bin, _wheelie_bin, _cabinet] * 2 + [_bench, _cone, _barrier, _hydrant, _shelter])
    return np.concatenate(kind(rng))
