"""Cars, vans, lorries and buses at their real sizes, centred on the origin and heading along +y."""

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.mesh import POSITION, TEXTURE, UV, Colour, Label, Material, Mesh, pick, vary
from perception_datasets.world.assets.shapes import SQUARE, box, loft, quads, tube
from perception_datasets.world.assets.textures import texture

NEUTRAL = [(22, 22, 26), (35, 38, 48), (70, 72, 78), (125, 128, 134), (175, 178, 184), (235, 235, 235)]
BRIGHT = [(165, 25, 25), (95, 20, 30), (30, 50, 120), (60, 100, 165), (35, 75, 60), (225, 175, 35)]

# Length, width, height; then, as shares of the length: bonnet, windscreen, boot, rear window.
SHAPES = {
    "small": (3.7, 1.64, 1.47, 0.21, 0.19, 0.02, 0.1),
    "hatchback": (4.2, 1.76, 1.46, 0.24, 0.19, 0.02, 0.13),
    "saloon": (4.6, 1.79, 1.43, 0.26, 0.17, 0.13, 0.15),
    "estate": (4.6, 1.79, 1.48, 0.25, 0.17, 0.02, 0.09),
    "tall": (4.5, 1.85, 1.7, 0.22, 0.17, 0.02, 0.07),
}


def _body(
    rng: Generator, shape: tuple[float, ...], belt: float, colour: Colour, label: Label, windows: int = 1
) -> Mesh:
    """A shell whose glass starts at the height `belt`, with `windows` sets of side windows."""
    length, width, height, bonnet, screen, boot, rear = shape
    w, end, sill, cut = width / 2, length / 2, 0.14 + 0.05 * height, rng.uniform(0.16, 0.3)
    back, front, roof = -end + boot * length, end - bonnet * length, w - rng.uniform(0.16, 0.24)
    top_back, top_front = back + rear * length, front - screen * length
    sections = [
        (sill, w - 0.05, 0.1 - end, end - 0.1, cut),
        (sill + 0.36 * (belt - sill), w, -end, end, cut),
        (belt - 0.19, w - 0.01, 0.03 - end, end - 0.6 * bonnet, cut),
        (belt, w - 0.06, min(back, -end + 0.08), front, 0.16),
        (belt + 0.02, w - 0.07, back, front - 0.02, 0.12),
        (height - 0.06, roof, top_back, top_front, 0.08),
        (height, roof - 0.12, top_back + 0.25, top_front - 0.3, 0.1),
    ]
    mesh = loft(sections, Material(colour, texture(rng, "glossy"), label))
    bands = mesh[:-3].reshape(-1, 8, 4, 16)
    x, y, z = np.moveaxis(bands[..., POSITION], -1, 0)
    for faces, name, u in (
        ([7, 0, 1], "car_back", x / width),
        ([3, 4, 5], "car_front", x / width),
        ([2, 6], "car_side", y / length),
    ):
        bands[:3, faces, :, TEXTURE] = texture(rng, name)
        bands[:3, faces, :, UV] = np.stack([u + 0.5, (z - sill) / (belt - sill)], -1)[:3, faces]
    bands[2, 3:6, :, TEXTURE] = texture(rng, "glossy")
    for faces, name, u in (
        ([0, 4], "windscreen", x / (width - 0.36) + 0.5),
        ([2, 6], "side_windows", (y - back) / (front - back) * max(windows, 1)),
    ):
        bands[4, faces, :, TEXTURE] = texture(rng, name)
        bands[4, faces, :, UV] = np.stack([u, (z - belt) / (height - 0.05 - belt)], -1)[4, faces]
    if not windows:
        bands[4, [0, 2, 6], :, TEXTURE] = texture(rng, pick(rng, ["glossy", "livery"]))
    mirror = Material(colour, texture(rng, "glossy"), label)
    mirrors = [box((side * (w + 0.04), front - 0.4, belt), (0.2, 0.1, 0.13), mirror) for side in (-1, 1)]
    return np.concatenate([mesh, *mirrors])


def _chassis(rng: Generator, length: float, width: float, radius: float, label: Label) -> list[Mesh]:
    rubber, hub = (Material((20, 20, 20), texture(rng, name), label) for name in ("plain", "wheel"))
    parts = [box((0, 0, 0.16), (width - 0.3, length * 0.86, 0.3), rubber)]
    disc = (SQUARE * 2 - 1) * radius * 1.16  # The texture's dark rim is the wheel arch.
    for y in (-0.3 * length, 0.31 * length):
        for side in (-1, 1):
            x = side * (width / 2 + 0.005)
            parts.append(tube((x - side * 0.23, y, radius), (x, y, radius), (radius, radius), rubber, 7))
            parts.append(quads([(x, y + dy, radius + dz) for dy, dz in disc], hub))
    return parts


def car(rng: Generator) -> Mesh:
    shape = np.array(pick(rng, list(SHAPES.values()))) * rng.uniform(0.97, 1.03, 7)
    body = _body(rng, tuple(shape), shape[2] * 0.65, vary(rng, NEUTRAL * 3 + BRIGHT), Label.CAR)
    return np.concatenate([body, *_chassis(rng, shape[0], shape[1], 0.215 * shape[2], Label.CAR)])


def van(rng: Generator) -> Mesh:
    length, width, height = rng.uniform(4.6, 5.5), rng.uniform(1.85, 2), rng.uniform(1.85, 2.5)
    colour = vary(rng, NEUTRAL[-1:] * 8 + NEUTRAL + BRIGHT)
    shape = (length, width, height, 0.15, 0.15, 0.01, 0.02)
    body = _body(rng, shape, 0.56 * height, colour, Label.CAR, int(rng.integers(2)))
    return np.concatenate([body, *_chassis(rng, length, width, 0.34, Label.CAR)])


def lorry(rng: Generator) -> Mesh:
    length, height = rng.uniform(6.5, 11), rng.uniform(3, 3.9)
    colour = vary(rng, NEUTRAL[-2:] * 3 + BRIGHT)
    cab = _body(rng, (2.1, 2.35, height - 0.6, 0.03, 0.12, 0.01, 0.01), 1.6, colour, Label.TRUCK)
    cab[..., 1] += length / 2 - 1.05
    cover = Material(vary(rng, NEUTRAL[-2:] * 3 + BRIGHT), texture(rng, "livery"), Label.TRUCK)
    load = box((0, -1.05, 1.05), (2.5, length - 2.1, height - 1.05), cover)
    lamps = Material(NEUTRAL[1], texture(rng, "car_back"), Label.TRUCK)
    tail = box((0, 0.2 - length / 2, 0.45), (2.3, 0.2, 0.6), lamps)
    return np.concatenate([cab, load, tail, *_chassis(rng, length, 2.4, 0.5, Label.TRUCK)])


def bus(rng: Generator) -> Mesh:
    length, height, colour = rng.uniform(10, 12), rng.uniform(2.9, 3.2), vary(rng, NEUTRAL[-1:] * 2 + BRIGHT)
    body = _body(rng, (length, 2.5, height - 0.4, 0.008, 0.015, 0.004, 0.004), 1.35, colour, Label.BUS, 2)
    upper = Material(colour, texture(rng, "glossy"), Label.BUS)
    if rng.random() < 0.3:
        height, upper = 4.3, upper._replace(texture=texture(rng, "side_windows"))
    top = box((0, -0.05, 2.5), (2.3, length - 0.3, height - 2.5), upper)
    top[1:4:2, :, UV] *= (3, 1)
    return np.concatenate([body, top, *_chassis(rng, length, 2.5, 0.48, Label.BUS)])


def pickup(rng: Generator) -> Mesh:
    return van(rng)


def articulated_lorry(rng: Generator) -> Mesh:
    return lorry(rng)


def tram(rng: Generator) -> Mesh:
    return _body(rng, (24, 2.4, 3.2, 0.004, 0.01, 0.004, 0.01), 1.3, vary(rng, BRIGHT), Label.TRAIN, 4)
