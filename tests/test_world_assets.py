"""The things in the virtual world have their real sizes and their Cityscapes labels."""

from collections.abc import Callable

import numpy as np
import pytest

from perception_datasets.world.assets import buildings, furniture, people, plants, vehicles
from perception_datasets.world.assets.mesh import LABEL, NORMAL, POSITION, Label, Material, Mesh
from perception_datasets.world.assets.shapes import TWIST, column, cross, paired, pipe, unit

Maker = Callable[[np.random.Generator], Mesh]
Range = tuple[float, float]
GREY = Material((128, 128, 128), 0, Label.POLE)

# Metres: width with mirrors, length, and height with what is on the roof.
SIZES: dict[Maker, tuple[Range, Range, Range]] = {
    vehicles.car: ((1.6, 2.2), (3.3, 4.9), (1.25, 1.85)),
    vehicles.van: ((1.85, 2.3), (4.1, 5.7), (1.7, 2.6)),
    vehicles.pickup: ((2, 2.35), (5.1, 6), (1.7, 2.05)),
    vehicles.lorry: ((2.2, 2.9), (5.3, 10.5), (2.1, 4)),
    vehicles.articulated_lorry: ((2.5, 3), (14, 16.6), (3.1, 4.05)),
    vehicles.bus: ((2.7, 3), (7.5, 12.3), (2.9, 4.4)),
    vehicles.tram: ((2.2, 2.65), (17, 29), (4.9, 5.3)),
    people.pedestrian: ((0.3, 0.75), (0.15, 1.1), (1.05, 2)),
    people.bicycle: ((0.5, 0.7), (1.7, 1.85), (1, 1.1)),
    people.motorcycle: ((0.6, 0.85), (1.8, 2.1), (1.2, 1.35)),
}
LABELS: dict[Maker, set[Label]] = {
    vehicles.car: {Label.CAR},
    vehicles.van: {Label.CAR},
    vehicles.pickup: {Label.CAR},
    vehicles.lorry: {Label.TRUCK},
    vehicles.articulated_lorry: {Label.TRUCK},
    vehicles.bus: {Label.BUS},
    vehicles.tram: {Label.TRAIN},
    people.pedestrian: {Label.PERSON},
    people.cyclist: {Label.RIDER, Label.BICYCLE},
    people.motorcyclist: {Label.RIDER, Label.MOTORCYCLE},
    people.motorcycle: {Label.MOTORCYCLE},
    furniture.bollard: {Label.POLE},
    furniture.street_lamp: {Label.POLE},
    furniture.road_sign: {Label.POLE, Label.SIGN},
    furniture.gantry_sign: {Label.POLE, Label.SIGN},
    furniture.traffic_light: {Label.POLE, Label.LIGHT, Label.SIGN},
    furniture.clutter: {Label.BUILDING},
    plants.palm: {Label.VEGETATION},
}


def variants(maker: Maker, count: int = 24) -> list[Mesh]:
    return [maker(np.random.default_rng(seed)) for seed in range(count)]


@pytest.mark.parametrize("maker", SIZES)
def test_road_users_have_real_sizes_and_stand_on_the_origin(maker: Maker) -> None:
    least, most = np.array(SIZES[maker]).T
    for mesh in variants(maker):
        points = mesh[..., POSITION].reshape(-1, 3)
        size = np.ptp(points, axis=0)
        assert (least <= size).all() and (size <= most).all(), size
        assert abs(points[:, 2].min()) < 0.04
        assert np.abs(points.min(0) + points.max(0))[:2].max() < 0.45


@pytest.mark.parametrize("maker", LABELS)
def test_things_carry_their_labels_on_flat_faces(maker: Maker) -> None:
    mesh = np.concatenate(variants(maker))
    assert set(np.unique(mesh[..., LABEL])) == LABELS[maker]
    edges = mesh[:, 1:, POSITION] - mesh[:, :1, POSITION]
    twist = (unit(cross(edges[:, 0], edges[:, 1])) * edges[:, 2]).sum(1)
    assert np.abs(twist).max() < 2 * TWIST


def test_a_gantry_hangs_its_signs_to_the_left_and_above_every_lorry() -> None:
    mesh = np.concatenate(variants(furniture.gantry_sign))
    signs = mesh[mesh[:, 0, LABEL] == Label.SIGN]
    assert signs[..., 0].max() < 0 and signs[..., 2].min() > 4.5


@pytest.mark.parametrize("floors", [1, 2, 3, 6])
def test_every_kind_of_building_keeps_to_its_plot(floors: int) -> None:
    mesh = np.concatenate(variants(lambda rng: buildings.building(rng, 12, floors, rng.random() < 0.5), 40))
    assert (mesh[..., LABEL] == Label.BUILDING).all()
    assert np.abs(mesh[..., 0]).max() < 6.5 and mesh[..., 1].min() > -1.5


def test_round_bodies_and_their_mirror_images_face_outwards() -> None:
    for body in (column([(0, 0, 1, 2), (3, 0, 1, 2)], GREY), pipe([(0, 0, 0), (0, 0, 3)], 1, GREY)):
        mesh = paired(body)
        outward = mesh[..., POSITION] * (1, 1, 0)
        winding = cross(mesh[:, 1, POSITION] - mesh[:, 0, POSITION], mesh[:, 2, POSITION] - mesh[:, 0, POSITION])
        assert ((mesh[..., NORMAL] * outward).sum(-1) > 0).all()
        assert ((winding * outward[:, 0]).sum(-1) > 0).all()
