"""Buildings. The front stands on the x axis and faces -y."""

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.mesh import UV, Label, Material, Mesh, pick, vary
from perception_datasets.world.assets.shapes import SQUARE, box, quads
from perception_datasets.world.assets.textures import texture

RENDERS = [(228, 224, 214), (235, 235, 235), (215, 198, 160), (185, 182, 175), (210, 175, 150), (170, 185, 195)]
BRICKS = [(150, 84, 62), (120, 74, 58), (175, 148, 110), (125, 118, 108), (150, 132, 105), (82, 78, 76)]
ROOFS = [(135, 70, 50), (100, 60, 48), (68, 68, 74), (95, 92, 92)]


def _storeys(width: float, depth: float, z: float, floors: int, storey: float, bay: float, skin: Material) -> Mesh:
    """Four walls with a whole number of windows on each."""
    walls = box((0, depth / 2, z), (width, depth, floors * storey), skin)[:4]
    repeats = [(max(1, round(side / bay)), floors) for side in (width, depth) * 2]
    walls[..., UV] = SQUARE * np.array(repeats)[:, None]
    return walls


def _roof(rng: Generator, width: float, depth: float, z: float, wall: Material) -> list[Mesh]:
    tiles = Material(vary(rng, ROOFS), texture(rng, "masonry"), Label.BUILDING, 2.5)
    gable_to_street = width < 13 and rng.random() < 0.4
    ridge, span = (depth / 2, width / 2) if gable_to_street else (width / 2, depth / 2)
    rise = min(span * rng.uniform(0.5, 1.05), 5)
    hip = pick(rng, [0, 0, 0.5]) * min(ridge, span)
    eave, gutter = ridge + 0.3, -span - 0.4
    slope = np.array([(-eave, gutter, -0.1), (eave, gutter, -0.1), (eave - hip, 0, rise), (hip - eave, 0, rise)])
    end = np.array([(ridge, -span, 0), (ridge, span, 0), (ridge - hip, 0, rise), (ridge - hip, 0, rise)])
    parts = []
    for corners, material in ((slope, tiles), (end, tiles if hip else wall)):
        both = np.array([corners, corners * (-1, -1, 1)])[..., [1, 0, 2] if gable_to_street else [0, 1, 2]]
        parts.append(quads(np.add(both, (0, depth / 2, z)), material))
    parts.append(box((rng.uniform(-0.4, 0.4) * width, depth * 0.4, z), (0.7, 0.9, rise + 0.8), wall))
    if not gable_to_street and rng.random() < 0.4:
        parts.append(box((0, 1.8, z + 0.3), (2, 2.4, 1.8), wall._replace(texture=texture(rng, "facade"), repeat=0)))
    return parts


def building(rng: Generator, width: float, floors: int, shops: bool) -> Mesh:
    depth, storey, bay = rng.uniform(8, 13), rng.uniform(2.75, 3.25), rng.uniform(2.2, 3.4)
    skin = Material(vary(rng, RENDERS + BRICKS), texture(rng, "facade"), Label.BUILDING)
    wall = skin._replace(texture=texture(rng, pick(rng, ["plain", "masonry"])), repeat=2.5)
    trim = wall._replace(colour=vary(rng, [skin.colour, *RENDERS[:2], *BRICKS[-3:]]))
    if shops:
        base = rng.uniform(3.3, 4)
        parts = [_storeys(width, depth, 0, 1, base, 5, skin._replace(texture=texture(rng, "shop")))]
        if rng.random() < 0.3:
            awning = wall._replace(colour=tuple(rng.uniform(25, 190, 3)))
            parts.append(box((0, -0.5, 2.6), (width * 0.8, 1, 0.3), awning))
    else:
        base = rng.uniform(0.2, 0.9)
        door = wall._replace(colour=tuple(rng.uniform(20, 100, 3)))
        plinth = box((0, depth / 2, 0), (width, depth, base), trim)
        parts = [plinth, box((width / 4, 0, 0), (1.1, 0.15, 2.3), door)]
    floors = max(floors - shops, 1)
    top = base + floors * storey
    walls = _storeys(width, depth, base, floors, storey, bay, skin)
    if rng.random() < 0.35:
        walls[1::2] = box((0, depth / 2, base), (width, depth, top - base), wall)[1:4:2]
    parts += [walls, box((0, depth / 2, top - 0.1), (width + 0.4, depth + 0.4, 0.3), trim)]

    relief, x = rng.random(), rng.uniform(-0.25, 0.25) * width
    if relief < 0.25:
        parts += [box((x, -0.5, base + i * storey), (3.2, 1, 1), trim) for i in range(not shops, floors)]
    elif relief < 0.5:
        bow = _storeys(bay, 1.6, base, floors, storey, bay, skin)
        bow[..., :2] += (x, -0.7)
        parts += [bow, box((x, 0, top), (bay + 0.2, 1.6, 0.2), trim)]
    elif relief < 0.7:
        ribs = np.linspace(-width / 2, width / 2, max(1, round(width / bay)) + 1)
        parts += [box((rib, 0, 0), (0.4, 0.5, top), trim)[:4] for rib in ribs]
    if rng.random() < (0.9 if floors < 3 else 0.5):
        parts += _roof(rng, width, depth, top + 0.2, wall)
    return np.concatenate(parts)
