"""Buildings. The front stands on the x axis and faces -y."""

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.mesh import KIND, SHEET, TEXTURE, UV, Label, Material, Mesh, pick, vary
from perception_datasets.world.assets.shapes import SQUARE, box, panel, quads, side_panel
from perception_datasets.world.assets.textures import texture

RENDERS = [
    (228, 224, 214),
    (235, 235, 235),
    (215, 198, 160),
    (185, 182, 175),
    (210, 175, 150),
    (170, 185, 195),
    (220, 190, 120),
    (175, 185, 160),
]
BRICKS = [(150, 84, 62), (120, 74, 58), (175, 148, 110), (125, 118, 108), (150, 132, 105), (82, 78, 76)]
ROOFS = [(135, 70, 50), (100, 60, 48), (68, 68, 74), (95, 92, 92)]


def _storeys(width: float, depth: float, z: float, floors: int, storey: float, bay: float, skin: Material) -> Mesh:
    """Four walls with a whole number of windows on each."""
    walls = box((0, depth / 2, z), (width, depth, floors * storey), skin)[:4]
    repeats = [(max(1, round(side / bay)), floors) for side in (width, depth) * 2]
    walls[..., UV] = SQUARE * np.array(repeats)[:, None]
    return walls


def _roof(rng: Generator, width: float, depth: float, z: float, wall: Material) -> list[Mesh]:
    tiles = Material(vary(rng, ROOFS), texture(rng, "tiles"), Label.BUILDING, 2.5)
    gable_to_street = width < 13 and rng.random() < 0.4
    ridge, span = (depth / 2, width / 2) if gable_to_street else (width / 2, depth / 2)
    rise = min(span * rng.uniform(0.5, 1.05), 5)
    hip = pick(rng, [0, 0, 0.5]) * min(ridge, span)
    eave = ridge + 0.3
    gutter = -span - 0.4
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


def _office(rng: Generator, width: float, floors: int) -> Mesh:
    depth = rng.uniform(10, 13)
    skin = Material(vary(rng, RENDERS + BRICKS[-3:]), texture(rng, "curtain_wall"), Label.BUILDING)
    concrete = skin._replace(texture=texture(rng, "plain"), repeat=3)
    parts = [_storeys(width, depth, 0, floors, 3.5, rng.uniform(2.5, 4), skin)]
    ledges = range(1, floors + 1) if rng.random() < 0.4 else [floors]
    parts += [box((0, depth / 2, 3.5 * i - 0.2), (width + 0.5, depth + 0.5, 0.6), concrete) for i in ledges]
    if rng.random() < 0.5:
        fins = np.linspace(-width / 2, width / 2, int(width / 4) + 2)
        parts += [box((x, 0, 0), (0.4, 0.6, 3.5 * floors), concrete)[:4] for x in fins]
    return np.concatenate(parts)


def _warehouse(rng: Generator, width: float, floors: int) -> Mesh:
    """A shed or a row of garages, with roller doors."""
    depth = rng.uniform(8, 13)
    base = rng.uniform(2.8, 4)
    upper = min(floors - 1, 2)
    skin = Material(vary(rng, RENDERS + BRICKS[2:] + [(80, 105, 135)]), texture(rng, "cladding"), Label.BUILDING)
    ground = _storeys(width, depth, 0, 1, base, 4, skin)
    ground[0, :, TEXTURE] = texture(rng, "garage")
    fascia = skin._replace(colour=vary(rng, RENDERS + ROOFS), texture=texture(rng, "plain"))
    parts = [ground, box((0, depth / 2, base + 2.5 * upper), (width + 0.3, depth + 0.3, 0.5), fascia)]
    if upper:
        parts.append(_storeys(width, depth, base, upper, 2.5, 4, skin))
        poster = skin._replace(texture=texture(rng, "poster"))
        parts.append(panel(rng.uniform(-0.2, 0.2) * width, -0.1, base + 0.3, min(4, width / 2), 1.8, poster))
    return np.concatenate(parts)


def _balconies(rng: Generator, x: float, heights: list[float], trim: Material) -> list[Mesh]:
    railing = Material(vary(rng, [(40, 40, 42), (200, 200, 200)]), texture(rng, "fence"), Label.BUILDING)
    parapet = pick(rng, [railing, railing, trim])
    slabs = [box((x, -0.55, z - 0.15), (3.2, 1.1, 0.15), trim) for z in heights]
    sides = np.concatenate([box((x, -0.55, z), (3.2, 1.1, 1), parapet)[[0, 1, 3]] for z in heights])
    sides[..., KIND] = SHEET
    return [*slabs, sides]


def _fittings(rng: Generator, width: float, depth: float, top: float, shops: bool) -> list[Mesh]:
    """A drainpipe, and perhaps a hanging shop sign and a billboard on each gable."""
    metal = Material(vary(rng, ROOFS[2:] + RENDERS[3:4]), texture(rng, "plain"), Label.BUILDING)
    poster = metal._replace(texture=texture(rng, "poster"))
    parts = [box((0.3 - width / 2, -0.06, 0), (0.11, 0.12, top), metal)[:4]]
    if shops and rng.random() < 0.5:
        parts.append(side_panel(rng.uniform(-0.4, 0.4) * width, -0.5, 3, 0.8, rng.uniform(0.6, 1.8), poster))
    if top > 7 and rng.random() < 0.12:
        parts += [side_panel(side * (width / 2 + 0.1), depth / 2, 3.5, 4.5, 2.8, poster) for side in (-1, 1)]
    return parts


def building(rng: Generator, width: float, floors: int, shops: bool) -> Mesh:
    kind = rng.random()
    if floors >= 3 and kind < 0.17:
        return _office(rng, width, floors)
    if floors <= 3 and kind > 0.86:
        return _warehouse(rng, width, floors)
    return _dwelling(rng, width, floors, shops)


def _dwelling(rng: Generator, width: float, floors: int, shops: bool) -> Mesh:
    """A house or a block of flats, perhaps over shops."""
    depth, storey, bay = rng.uniform((8, 2.75, 2.2), (13, 3.25, 3.4))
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

    relief = rng.random()
    x = rng.uniform(-0.25, 0.25) * width
    if relief < 0.25 and floors > 1:
        parts += _balconies(rng, x, [base + i * storey for i in range(not shops, floors)], trim)
    elif relief < 0.5:
        bow = _storeys(bay, 1.6, base, floors, storey, bay, skin)
        bow[..., :2] += (x, -0.7)
        parts += [bow, box((x, 0, top), (bay + 0.2, 1.6, 0.2), trim)]
    elif relief < 0.7:
        ribs = np.linspace(-width / 2, width / 2, max(1, round(width / bay)) + 1)
        parts += [box((rib, 0, 0), (0.4, 0.5, top), trim)[:4] for rib in ribs]
    parts += _fittings(rng, width, depth, top, shops)
    if rng.random() < (0.9 if floors < 3 else 0.5):
        parts += _roof(rng, width, depth, top + 0.2, wall)
    return np.concatenate(parts)
