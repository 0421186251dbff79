"""Cars, vans and pickups, all of which Cityscapes calls cars."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.mesh import TEXTURE, UV, Colour, Label, Material, Mesh, pick, vary
from perception_datasets.world.assets.shapes import box, flattened, paired
from perception_datasets.world.assets.textures import texture
from perception_datasets.world.assets.vehicles.parts import BRIGHT, NEUTRAL, axles, cover, finish, plates, shell


class Shape(NamedTuple):
    """Metres."""

    length: float
    width: float
    height: float
    belt: float
    """Height of the windows' lower edge."""
    nose: float
    """Height of the bonnet's front edge."""
    bonnet: float
    screen: float
    boot: float
    rear_window: float
    """This and the three before it are lengths along the car."""
    wheel: float
    """Radius."""


CARS = {
    "kei": Shape(3.4, 1.48, 1.62, 0.93, 0.8, 0.55, 0.55, 0.05, 0.16, 0.27),
    "city": Shape(3.55, 1.61, 1.47, 0.92, 0.75, 0.7, 0.68, 0.06, 0.34, 0.28),
    "small": Shape(3.9, 1.68, 1.45, 0.92, 0.73, 0.85, 0.75, 0.07, 0.42, 0.29),
    "hatchback": Shape(4.22, 1.75, 1.45, 0.93, 0.73, 0.98, 0.8, 0.08, 0.52, 0.31),
    "compact": Shape(4.4, 1.71, 1.42, 0.92, 0.71, 1.08, 0.76, 0.55, 0.66, 0.3),
    "saloon": Shape(4.72, 1.81, 1.44, 0.95, 0.73, 1.2, 0.8, 0.56, 0.8, 0.32),
    "coupe": Shape(4.35, 1.78, 1.32, 0.89, 0.67, 1.25, 0.78, 0.36, 0.98, 0.31),
    "estate": Shape(4.6, 1.77, 1.46, 0.93, 0.73, 1.15, 0.78, 0.08, 0.44, 0.31),
    "mpv": Shape(4.4, 1.79, 1.64, 1, 0.8, 0.78, 0.98, 0.06, 0.26, 0.31),
    "crossover": Shape(4.3, 1.79, 1.6, 1.05, 0.88, 1.02, 0.74, 0.08, 0.48, 0.34),
    "suv": Shape(4.7, 1.88, 1.74, 1.12, 0.98, 1.18, 0.68, 0.07, 0.34, 0.37),
}
VANS = [
    Shape(4.3, 1.76, 1.8, 1.05, 0.85, 0.88, 0.7, 0.04, 0.1, 0.31),
    Shape(4.9, 1.9, 1.96, 1.15, 0.95, 0.8, 0.72, 0.04, 0.12, 0.33),
    Shape(4.7, 1.7, 1.97, 1.12, 0.98, 0.35, 0.55, 0.04, 0.1, 0.32),
    Shape(5.5, 2, 2.45, 1.3, 1.02, 0.78, 0.85, 0.04, 0.06, 0.35),
]
PICKUPS = [
    Shape(5.25, 1.83, 1.78, 1.17, 1.02, 1.25, 0.66, 1.55, 0.14, 0.38),
    Shape(5.8, 2.02, 1.94, 1.3, 1.2, 1.35, 0.66, 1.8, 0.12, 0.4),
]
PAINTS = [*NEUTRAL * 4, *NEUTRAL[-2:], *BRIGHT, *BRIGHT[:3]]
LEVELS = (0, 0.33, 0.68, 0.92, 1)
"""The rows of the lower body, as heights in its textures. The wheel arches reach the third."""


def _lower_body(rng: Generator, shape: Shape, paint: Material) -> list[Mesh]:
    end = shape.length / 2
    arch = 1.22 * shape.wheel
    back = -end + max(0.19 * shape.length + 0.2 * shape.boot - 0.04, arch + 0.3)
    front = end - max(0.185 * shape.length, arch + 0.33)
    tail = rng.uniform(0.6, 1)
    snout = rng.uniform(0.7, 1.1) * (end - front - arch) / 0.45
    x = np.array([0, 0.55, 0.86, 0.975, 1, 1, 1, 1, 0.965, 0.83, 0.5, 0]) * shape.width / 2
    arches = [back - arch, back + arch, front - arch, front + arch]
    y = np.array(
        [*(tail * np.array([0, 0.03, 0.11, 0.28]) - end), *arches, *(end - snout * np.array([0.36, 0.16, 0.04, 0]))]
    )
    stations = (-end, 0.3 - end, end - shape.bonnet - 0.1, end - 0.3, end)
    top = np.interp(y, stations, (shape.belt + 0.04, shape.belt + 0.06, shape.belt, shape.nose + 0.08, shape.nose))
    sill = shape.wheel * np.interp(y, (-end, arches[0], end), (0.95, 0.68, 0.66))
    waist = np.minimum(2.2 * shape.wheel, sill + 0.75 * (top - sill))
    grid = np.empty((len(LEVELS), len(x), 3))
    grid[..., 0] = np.outer((0.96, 1, 1, 0.965, 0.9), x)
    grid[..., 1] = y
    grid[:, :4, 1] += np.array([0.06, 0, 0.035, 0.055, 0.1])[:, None] * (1, 1, 0.8, 0.3)
    grid[:, -4:, 1] -= np.array([0.05, 0, 0.02, 0.07, 0.16])[:, None] * (0.3, 0.7, 1, 1)
    grid[..., 2] = [sill, (sill + waist) / 2, waist, top - 0.045, top]
    faces = shell(grid, paint, 0.035)
    cover(faces[:-1, :3], texture(rng, "car_back"), (0, 0.5, 0.8, 1), LEVELS)
    cover(faces[:-1, 3:8], texture(rng, "car_side"), (0, 0.07, 0.29, 0.71, 0.93, 1), LEVELS)
    cover(faces[:-1, 8:], texture(rng, "car_front"), (1, 0.78, 0.45, 0), LEVELS)
    plate_height = pick(rng, [sill[0] + 0.1, waist[0] - 0.08, waist[0] - 0.08])
    floor = finish(rng, "plain", paint.label, (12, 12, 12))
    return [
        paired(flattened(faces)),
        axles(rng, (back, front), shape.width / 2, shape.wheel, paint.label),
        box((0, 0, 0.55 * shape.wheel), (shape.width - 0.35, shape.length - 0.6, 0.25), floor)[:4],
        plates(rng, (-end - 0.005, plate_height), (end + 0.005, sill[-1] + 0.13), paint.label),
    ]


def _cabin(rng: Generator, shape: Shape, paint: Material, back_name: str, side_name: str) -> list[Mesh]:
    """The windows, pillars, roof and mirrors."""
    base = shape.belt - 0.01
    eaves = shape.height - 0.09
    foot = 0.9 * shape.width / 2
    head = foot - (0.07 if shape.rear_window < 0.2 else rng.uniform(0.12, 0.17))
    back = shape.boot + 0.03 - shape.length / 2
    front = shape.length / 2 - shape.bonnet
    rows = [
        (base, foot, back, front),
        (eaves, head, back + shape.rear_window, front - shape.screen),
        (shape.height - 0.03, head - 0.09, back + 1.2 * shape.rear_window + 0.06, front - shape.screen - 0.2),
    ]
    across = np.array([0, 0.5, 0.88, 1, 1, 0.93, 0.52, 0])
    grid = np.empty((3, 8, 3))
    for row, (z, half_width, first, last) in zip(grid, rows, strict=True):
        row[:, 0] = across * half_width
        row[:4, 1] = first + np.array([0, 0.02, 0.08, 0.24])
        row[4:, 1] = last - np.array([0.25, 0.18, 0.05, 0])
        row[:, 2] = z
    grid[0, :4, 2] += 0.04
    faces = shell(grid, paint, 0.03)
    panes = faces[0]
    panes[..., UV.start] = 0.5 + 0.56 * panes[..., 0] / np.array([foot, foot, head, head])
    panes[..., UV.start + 1] = (0.005, 0.005, 0.995, 0.995)
    panes[3, :, UV.start] = (panes[3, :, 1] - back - 0.24) / (front - back - 0.49)
    panes[:2, :, TEXTURE] = texture(rng, back_name)
    panes[3, :, TEXTURE] = texture(rng, side_name)
    panes[5:, :, TEXTURE] = texture(rng, "windscreen")
    panes[5:, :, UV.start] = 0.5 + 0.94 * (panes[5:, :, UV.start] - 0.5)
    half = flattened(faces)
    cabin = paired(half)
    # The screens are not symmetrical: their left halves take the other half of the texture.
    left = cabin[len(half) :]
    screens = left[:, 0, TEXTURE] != panes[3, 0, TEXTURE]
    left[screens, :, UV.start] = 1 - left[screens, :, UV.start]
    black = paint._replace(colour=(24, 24, 26))
    fittings = [box((shape.width / 2 + 0.02, front - 0.48, base + 0.03), (0.19, 0.08, 0.12), pick(rng, [paint, black]))]
    if shape.boot < 0.1 and rng.random() < 0.4:
        span = rows[2][3] - rows[2][2] - 0.3
        rail = box((head - 0.12, rows[2][2] + 0.1 + span / 2, shape.height - 0.02), (0.04, span, 0.05), black)
        fittings.append(rail[:5])
    return [cabin, paired(np.concatenate(fittings))]


def _build(rng: Generator, shape: Shape, colour: Colour, back: str = "rear_window", side: str = "side_windows") -> Mesh:
    shape = Shape(*np.array(shape) * rng.uniform(0.975, 1.025, len(shape)))
    paint = finish(rng, "lacquer", Label.CAR, colour)
    return np.concatenate([*_lower_body(rng, shape, paint), *_cabin(rng, shape, paint, back, side)])


def car(rng: Generator) -> Mesh:
    return _build(rng, pick(rng, list(CARS.values())), vary(rng, PAINTS))


def van(rng: Generator) -> Mesh:
    shape = pick(rng, VANS)
    if shape.height < 2 and rng.random() < 0.4:
        return _build(rng, shape, vary(rng, PAINTS))
    return _build(rng, shape, vary(rng, NEUTRAL[-1:] * 12 + NEUTRAL + BRIGHT, 0.08), "van_doors", "van_side")


def pickup(rng: Generator) -> Mesh:
    shape = pick(rng, PICKUPS)
    middle = (shape.boot - shape.length) / 2 + 0.08
    size = (0.8 * shape.width, shape.boot - 0.25, 0.11)
    bed = box((0, middle, shape.belt), size, finish(rng, "ribbed", Label.CAR, (32, 32, 34)))
    return np.concatenate([_build(rng, shape, vary(rng, PAINTS)), bed])
