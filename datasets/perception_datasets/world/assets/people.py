"""Pedestrians and riders, heading along +y."""

import math

import numpy as np
from numpy.random import Generator

from perception_datasets.world.assets.cycles import bicycle, motorcycle
from perception_datasets.world.assets.figure import Pose, figure
from perception_datasets.world.assets.mesh import (
    Label,
    Mesh,
)
from perception_datasets.world.assets.shapes import (
    placed,
)

__all__ = ["bicycle", "cyclist", "motorcycle", "motorcyclist", "pedestrian"]


def pedestrian(rng: Generator) -> Mesh:
    """An adult or a child, walking or standing."""
    stride = rng.uniform(-0.36, 0.36) if rng.random() < 0.75 else rng.uniform(-0.06, 0.06)
    legs = [[(0.55 * s + 0.04, 0.5), (s - 0.03, 0.08 + max(0, -s) * 0.25)] for s in (stride, -stride)]
    arms = [
        [(0.3 * s - 0.03, 1.13), (0.2, rng.uniform(1.1, 1.35)) if rng.random() < 0.2 else (0.6 * s + 0.04, 0.89)]
        for s in (-stride, stride)
    ]
    pose = Pose((0, 0.92 - 0.08 * abs(stride)), rng.uniform(0, 0.12), legs, arms, rng.uniform(0.075, 0.115))
    scale = rng.uniform(0.62, 0.82) if rng.random() < 0.07 else rng.normal(0.975, 0.045)
    return placed(figure(rng, pose, Label.PERSON), scale=scale)


def cyclist(rng: Generator) -> Mesh:
    crank = rng.uniform(0, math.tau)
    pedals = [(0.16 * math.cos(a), 0.16 * math.sin(a)) for a in (crank, crank + math.pi)]
    legs = [[(0.1 + 0.3 * dy, 0.76 + 0.7 * dz), (dy - 0.12, 0.38 + dz)] for dy, dz in pedals]
    lean = rng.uniform(0.15, 0.65)
    pose = Pose((-0.25, 1), lean, legs, [[(0.2 * lean, 1.24), (0.28, 1.09)]] * 2, 0.12)
    return np.concatenate([bicycle(rng), figure(rng, pose, Label.RIDER, helmet=0.4)])


def motorcyclist(rng: Generator) -> Mesh:
    legs = [[(0.14, 0.76), (rng.uniform(-0.12, 0.12), 0.37)]] * 2
    pose = Pose((-0.28, 0.9), rng.uniform(0.1, 0.55), legs, [[(0.04, 1.14), (0.27, 1.07)]] * 2, 0.23)
    return np.concatenate([motorcycle(rng), figure(rng, pose, Label.RIDER, helmet=1)])
