"""Rigid and articulated lorries, and their loads."""

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.mesh import TEXTURE, Colour, Label, Mesh, pick, vary
from perception_datasets.world.assets.shapes import box, paired, panel, pipe, placed
from perception_datasets.world.assets.textures import texture
from perception_datasets.world.assets.vehicles.parts import BRIGHT, NEUTRAL, axles, coachwork, finish

FLEET = [*NEUTRAL[-1:] * 7, *NEUTRAL[-3:], *BRIGHT, (220, 110, 30)]
Size = tuple[float, float, float]


def _cab(rng: Generator, front: float, width: float, height: float, radius: float) -> list[Mesh]:
    """A cab over its front axle."""
    paint = finish(rng, "lacquer", Label.TRUCK, vary(rng, FLEET, 0.1))
    body = coachwork(rng, paint, (width, 2, height), 0.85 * radius, ("lacquer", "cab_side", "cab_front"), 0.2)
    mirror = box((width / 2 + 0.14, front - 0.35, 0.62 * height), (0.18, 0.1, 0.42), finish(rng, "plain", Label.TRUCK))
    return [placed(body, (0, front - 1, 0)), paired(mirror), axles(rng, [front - 1.07], width / 2, radius, Label.TRUCK)]


def _container(rng: Generator, size: Size, colour: Colour) -> list[Mesh]:
    body = box((0, 0, 0), size, finish(rng, "plain", Label.TRUCK, colour))
    body[0, :, TEXTURE] = texture(rng, "cargo_doors")
    body[[1, 3], :, TEXTURE] = texture(rng, "livery")
    return [body]


def _tipper(rng: Generator, size: Size, colour: Colour) -> list[Mesh]:
    width, length, height = size
    steel = finish(rng, "ribbed", Label.TRUCK, colour)
    headboard = box((0, length / 2 - 0.1, 0), (width, 0.2, 0.75 * height), steel)
    return [box((0, -0.1, 0), (width, length - 0.2, 0.55 * height), steel), headboard]


def _flatbed(rng: Generator, size: Size, colour: Colour) -> list[Mesh]:
    width, length, height = size
    parts = [box((0, 0, 0), (width, length, rng.uniform(0.2, 0.5)), finish(rng, "ribbed", Label.TRUCK, colour))]
    for y in (-0.3 * length, 0, 0.3 * length):
        goods = finish(rng, pick(rng, ["ribbed", "cloth"]), Label.TRUCK, vary(rng, [(160, 130, 90), *NEUTRAL]))
        parts.append(box((0, y, 0.2), (0.85 * width, 0.27 * length, rng.uniform(0.1, 0.7) * height), goods))
    return parts


def _tanker(rng: Generator, size: Size, colour: Colour) -> list[Mesh]:
    width, length, _ = size
    steel = finish(rng, "glossy", Label.TRUCK, colour)
    ys = np.array([0, 0.1, 0.35, length - 0.35, length - 0.1, length]) - length / 2
    radius = 0.46 * width
    tank = pipe([(0, y, radius) for y in ys], radius * np.array([0.01, 0.65, 1, 1, 0.65, 0.01]), steel, 12)
    dark = finish(rng, "ribbed", Label.TRUCK, (70, 70, 72))
    walkway = box((0, 0, 2 * radius - 0.05), (0.6, 0.8 * length, 0.2), dark)
    ladder = panel(0.3, -length / 2 - 0.02, 0, 0.4, 2 * radius, finish(rng, "ladder", Label.TRUCK, (110, 110, 112)))
    placard = panel(-0.45, -length / 2 - 0.02, 0.3, 0.4, 0.3, finish(rng, "plain", Label.TRUCK, (235, 125, 30)))
    return [tank, walkway, ladder, placard, box((0, 0, 0), (0.8 * width, length - 0.3, 0.3), dark)]


def _load(rng: Generator, back: float, front: float, width: float, height: float, radius: float) -> list[Mesh]:
    """A load, on a frame that has lamps and mud flaps."""
    deck = 2.2 * radius + 0.05
    middle = (back + front) / 2
    maker = pick(rng, [_container] * 5 + [_tipper, _flatbed, _tanker])
    body = np.concatenate(maker(rng, (width, front - back, height - deck), vary(rng, FLEET, 0.12)))
    dark = finish(rng, "plain", Label.TRUCK, (22, 22, 22))
    locker = finish(rng, "ribbed", Label.TRUCK, vary(rng, NEUTRAL[:5]))
    return [
        placed(body, (0, middle, deck)),
        box((0, middle + 0.3, radius), (0.45 * width, front - back, deck - radius), dark),
        box((0, middle + 0.12 * (front - back), 0.4), (width - 0.1, 0.25 * (front - back), deck - 0.55), locker),
        panel(0, back + 0.03, 0.42, width - 0.1, deck - 0.42, finish(rng, "tail_bar", Label.TRUCK)),
        paired(panel(width / 2 - 0.3, back + 0.4, 0.25, 0.52, deck - 0.25, dark)),
    ]


def lorry(rng: Generator) -> Mesh:
    """From a light delivery lorry to a three-axled one."""
    bulk = rng.random()
    end = 2.7 + 2.2 * bulk + rng.uniform(0, 0.3)
    width = min(1.95 + 0.8 * bulk, 2.5)
    radius = 0.37 + 0.15 * bulk
    height = 2.7 + bulk + rng.uniform(0, 0.2)
    rear = [-0.52 * end] if bulk < 0.7 else [-0.42 * end, -0.42 * end - 1.3]
    cab = _cab(rng, end, width - 0.1, 2.15 + 0.9 * bulk, radius)
    load = _load(rng, -end, end - 2.05, width, height, radius)
    return np.concatenate([*cab, *load, axles(rng, rear, width / 2 - 0.03, radius, Label.TRUCK)])


def articulated_lorry(rng: Generator) -> Mesh:
    end = rng.uniform(7, 8.25)
    cab = _cab(rng, end, 2.48, rng.uniform(3.1, 3.7), 0.52)
    load = _load(rng, -end, end - 2.5, 2.55, rng.uniform(3.8, 4), 0.52)
    wheels = axles(rng, (end - 4.8, 4.8 - end, 3.5 - end, 2.2 - end), 1.25, 0.52, Label.TRUCK)
    return np.concatenate([*cab, *load, wheels])
