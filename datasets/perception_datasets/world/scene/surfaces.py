"""What the ground is made of."""

from numpy.random import Generator

from perception_datasets.world.assets.mesh import Label, Material, pick, vary
from perception_datasets.world.assets.textures import texture

GRASS = [(92, 120, 52), (78, 108, 52), (118, 130, 62), (140, 130, 82), (100, 112, 62), (108, 92, 66), (160, 142, 104)]
PAVING = [(150, 148, 144), (165, 158, 146), (120, 120, 122), (145, 122, 110), (105, 104, 104), (180, 176, 168)]
CONCRETE = [(170, 168, 162), (150, 148, 140), (185, 180, 168)]


def grass(rng: Generator, layer: int = 0) -> Material:
    return Material(vary(rng, GRASS), texture(rng, "grass"), Label.TERRAIN, 4, layer)


def paving(rng: Generator, layer: int = 0) -> Material:
    surface = texture(rng, pick(rng, ["paving", "paving", "asphalt"]))
    return Material(vary(rng, PAVING), surface, Label.SIDEWALK, rng.uniform(1.8, 3.5), layer)


def concrete(rng: Generator, label: Label) -> Material:
    return Material(vary(rng, CONCRETE, 0.25), texture(rng, pick(rng, ["plain", "asphalt"])), label, 4)


def roadway(rng: Generator, cobbled: bool) -> Material:
    if cobbled:
        return Material(vary(rng, PAVING[2:5]), texture(rng, "paving"), Label.ROAD, rng.uniform(1, 2), 2)
    level = rng.uniform(75, 160)
    warmth = rng.uniform(-0.02, 0.05)
    colour = vary(rng, [(level * (1 + warmth), level, level * (1 - warmth))], 0.06)
    return Material(colour, texture(rng, "asphalt"), Label.ROAD, rng.uniform(3, 6), 2)
