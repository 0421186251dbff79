"""Walls, fences and rails that run along the road at `t`. `side` is the direction of their backs."""

import math

import numpy as np

from perception_datasets.world.assets.buildings import BRICKS, RENDERS
from perception_datasets.world.assets.furniture import METALS
from perception_datasets.world.assets.mesh import Label, Material, pick, vary
from perception_datasets.world.assets.shapes import box
from perception_datasets.world.assets.textures import texture
from perception_datasets.world.scene.site import Site, Span
from perception_datasets.world.scene.surfaces import concrete

TIMBER = [(110, 80, 55), (80, 60, 45), (150, 125, 95), (125, 120, 112), (230, 230, 230)]


def _posts(site: Site, span: Span, t: float, gap: float, size: tuple[float, float, float], material: Material) -> None:
    post = box((0, 0, 0), size, material)[:5]
    for s in np.arange(span[0], min(span[1], 60), gap).tolist():
        site.add(post, s, t)


def guard_rail(site: Site, span: Span, t: float, side: int) -> None:
    steel = Material(vary(site.rng, [(165, 168, 170)]), texture(site.rng, "plain"), Label.FENCE, 3)
    for bottom in (0.44, 0.6):
        site.strip(steel, span, (t, t - side * 0.06), (bottom, bottom + 0.08))
        site.strip(steel, span, (t - side * 0.06, t), (bottom + 0.08, bottom + 0.16))
    _posts(site, (math.ceil(span[0]), span[1]), t + side * 0.06, pick(site.rng, [2, 4]), (0.1, 0.1, 0.7), steel)


def concrete_barrier(site: Site, span: Span, t: float, side: int) -> None:
    material = concrete(site.rng, Label.WALL)
    height = site.rng.uniform(0.8, 1.15)
    offsets = t + side * np.array([0, 0.17, 0.22, 0.38, 0.6])
    heights = [0, 0.3, height, height, 0]
    for i in range(4):
        site.strip(material, span, (offsets[i], offsets[i + 1]), (heights[i], heights[i + 1]))
    site.add(box((0, 0, 0), (0.34, 0.2, height), material), span[0], t + side * 0.3)


def wall(site: Site, span: Span, t: float, side: int, height: float) -> None:
    rng = site.rng
    stone = Material(vary(rng, BRICKS), texture(rng, "masonry"), Label.WALL, rng.uniform(1.5, 3))
    if site.chance(0.4):
        stone = concrete(rng, Label.WALL)._replace(colour=vary(rng, RENDERS[:4], 0.25))
    coping = concrete(rng, Label.WALL) if site.chance(0.5) else stone
    site.strip(stone, span, (t, t), (0, height))
    site.strip(coping, span, (t - side * 0.04, t - side * 0.04), (height - 0.08, height))
    site.strip(coping, span, (t - side * 0.04, t + side * 0.35), (height, height))
    gap = rng.uniform(2.5, 5) if site.chance(0.4) else 1000
    _posts(site, span, t + side * 0.15, gap, (0.42, 0.42, height + 0.12), stone)


def fence(site: Site, span: Span, t: float, bottom: float, top: float) -> None:
    rng = site.rng
    colour = vary(rng, [*METALS, *TIMBER])
    bars = Material(colour, texture(rng, "fence"), Label.FENCE)
    site.strip(bars, span, (t, t), (bottom, top), step=2)
    if site.chance(0.5):
        _posts(site, span, t, 2, (0.08, 0.08, top + 0.06), bars._replace(texture=texture(rng, "plain")))


def board_fence(site: Site, span: Span, t: float, height: float) -> None:
    """Close boards, or a motorway's noise screen."""
    rng = site.rng
    boards = Material(vary(rng, TIMBER), texture(rng, "plain"), Label.FENCE, 1.5)
    site.strip(boards, span, (t, t), (0, height))
    darker = boards._replace(colour=tuple(0.65 * c for c in boards.colour))
    _posts(site, span, t, pick(rng, [0.9, 1.8]) if height < 2.5 else 4, (0.1, 0.1, height + 0.04), darker)
