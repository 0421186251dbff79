"""What vehicles share: paints, wheels, plates and shells. Bodies are built as their right half."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from perception_datasets.world.assets.mesh import (
    COLOUR,
    KIND,
    NORMAL,
    POSITION,
    SHEET,
    TEXTURE,
    UV,
    Colour,
    Label,
    Material,
    Mesh,
    pick,
)
from perception_datasets.world.assets.shapes import (
    box,
    corners_of,
    flattened,
    paired,
    panel,
    placed,
    side_panel,
    surface,
    tube,
)
from perception_datasets.world.assets.textures import texture

NEUTRAL = [(22, 22, 26), (35, 38, 48), (70, 72, 78), (125, 128, 134), (175, 178, 184), (235, 235, 235)]
BRIGHT = [(165, 25, 25), (95, 20, 30), (30, 50, 120), (60, 100, 165), (35, 75, 60), (225, 175, 35), (170, 155, 130)]
PLATES = [(0.52, 0.115), (0.52, 0.115), (0.305, 0.152), (0.44, 0.14)]
"""Width and height: European, American and Chinese."""


def finish(rng: Generator, name: str, label: Label, colour: Colour = (20, 20, 20)) -> Material:
    return Material(colour, texture(rng, name), label)


def wheel(rng: Generator, x: float, radius: float, width: float, label: Label) -> Mesh:
    """A wheel on the ground at y = 0, whose outer side is at `x`."""
    hub = finish(rng, "wheel" if radius < 0.42 else "steel_wheel", label)
    tread = tube((x - width, 0, radius), (x, 0, radius), (radius, radius), finish(rng, "plain", label, (27,) * 3), 10)
    sides = [side_panel(at, 0, 0, 2 * radius, 2 * radius, hub) for at in (x, x - width)]
    return np.concatenate([tread, *sides])


def axles(rng: Generator, ys: Sequence[float], half_width: float, radius: float, label: Label) -> Mesh:
    """Matching wheels, each pair in a dark well that stops the view through its arch."""
    wheels = paired(wheel(rng, half_width - 0.02, radius, 0.2 if radius < 0.41 else 0.42, label))
    dark = finish(rng, "plain", label, (12, 12, 12))
    well = box((0, 0, 0.8 * radius), (2 * half_width - 0.14, 2.4 * radius, 1.35 * radius), dark)[[0, 2, 4]]
    well[..., KIND] = SHEET
    core = box((0, 0, 0.55 * radius), (2 * half_width - 0.5, 2.4 * radius, 1.6 * radius), dark)[:4]
    axle = np.concatenate([wheels, well, core])
    return np.concatenate([placed(axle, (0, y, 0)) for y in ys])


def plates(rng: Generator, back: tuple[float, float], front: tuple[float, float], label: Label) -> Mesh:
    """Number plates, each at a y and a z."""
    size = pick(rng, PLATES)
    material = finish(rng, "plate", label)
    return np.concatenate([panel(0, y, z, *size, material) for y, z in (back, front)])


def shell(grid: NDArray, material: Material, crown: float) -> Mesh:
    """Faces (rows, columns - 1, 4, 16) through half outlines that run from back to front. The last row is the lid."""
    spine = grid[-1] * (0, 1, 1) + (0, 0, crown)
    middle = spine[:, 1].mean()
    spine[:, 1] += 0.04 * (middle - spine[:, 1])
    faces = surface(np.concatenate([grid, spine[None]]), material)
    faces[..., NORMAL.start] *= faces[..., POSITION.start] > 0
    faces[-1, :, 2:, NORMAL] = (0, 0, 1)
    return faces


def cover(faces: Mesh, index: int, u: Sequence[float], v: Sequence[float]) -> None:
    """Spread a texture over a block of a shell's faces, given where its columns and its rows meet."""
    faces[..., TEXTURE] = index
    faces[..., UV] = corners_of(np.stack(np.meshgrid(u, v), -1) * 0.99 + 0.005)


def coachwork(
    rng: Generator,
    paint: Material,
    size: tuple[float, float, float],
    sill: float,
    names: Sequence[str],
    rake: float,
    skirt: Colour | None = None,
) -> Mesh:
    """An upright rounded body. `names` are its textures: the back, equal bays along the side, then the front."""
    width, length, height = size
    end = length / 2
    across = (0, 0.7, 0.93, 1)
    inset = np.array([0, 0.03, 0.11, 0.3])
    joints = np.linspace(0.3 - end, end - 0.3, len(names) - 1)[1:-1]
    x = np.array([*across, *np.ones_like(joints), *across[::-1]]) * width / 2
    y = np.array([*(inset - end), *joints, *(end - inset[::-1])])
    levels = (0, 0.37, 0.86, 0.96, 1)
    grid = np.empty((len(levels), len(x), 3))
    grid[..., 0] = np.outer((1, 1, 0.98, 0.955, 0.87), x)
    grid[..., 1] = y
    grid[:, -4:, 1] -= np.array([0, 0, 0.7 * rake, rake, rake + 0.12])[:, None]
    grid[..., 2] = sill + np.array(levels)[:, None] * (height - 0.04 - sill)
    faces = shell(grid, paint, 0.04)
    cover(faces[:-1, :3], texture(rng, names[0]), (0, 0.65, 0.88, 1), levels)
    cover(faces[:-1, -3:], texture(rng, names[-1]), (1, 0.88, 0.65, 0), levels)
    for i, name in enumerate(names[1:-1], 3):
        cover(faces[:-1, i : i + 1], texture(rng, name), (0, 1), levels)
    faces[0, ..., COLOUR] = skirt or paint.colour
    return paired(flattened(faces))
