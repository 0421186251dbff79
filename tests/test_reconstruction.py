"""Points in metres from video, against a scene whose depth and poses are known."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from perception.reconstruction import stretch
from perception.reconstruction.scale import camera_heights, local_medians
from perception.reconstruction.stores import StoredPart
from perception.reconstruction.streams import _contradiction, _drop_odd_ones
from perception.reconstruction.stretch import reconstruct
from perception.reconstruction.triangulation import Neighbour, triangulate
from perception_datasets import World, class_set, resize_map, size_of
from perception_datasets.mapping.colmap import map_keyframes
from perception_datasets.mapping.keyframes import LONGEST, video_stretches
from tests.courtyard import CAMERA, CAR, SKY, Drive, drive
from tests.drives import render


def reconstructed(reader, guide=None, wanted=5):
    return reconstruct(reader, list(range(len(reader))), CAMERA.size, wanted, guide or reader.guide())


def test_points_and_poses_are_in_metres_and_leave_out_sky_traffic_and_the_mask():
    mask = np.ones(CAMERA.size[::-1], bool)
    mask[:, 360:] = False
    reader = Drive(drive(18), mask=mask)
    (part,) = reconstructed(reader)
    assert part.fault is None and len(part.frames) == 5 and part.focal_ratio is None
    for (index, *around), points, poses in part.frames:
        _, labels, truth = reader.views[index]
        labels, truth, shown = (resize_map(x, size_of(points)) for x in (labels, truth, mask))
        known = points > 0
        assert known.mean() > 0.3 and np.median(abs(points[known] / truth[known] - 1)) < 0.03
        assert not (known & ~shown).any() and not known[labels == SKY].any() and known[labels == CAR].mean() < 0.02
        for other, pose in zip(around, poses, strict=True):
            np.testing.assert_allclose(pose, np.linalg.inv(reader.poses[other]) @ reader.poses[index], atol=0.03)


@pytest.mark.parametrize("factor", [0.67, 1.5])
def test_the_road_is_found_although_its_guess_is_far_off(factor):
    samples, poses = render(World(frames=5, seed=4, looks=["clear"], fov=80, mount_height=1.4, tilt=3), (320, 176))
    greys, middle = [cv2.cvtColor(x.image, cv2.COLOR_RGB2GRAY) for x in samples], samples[2]
    neighbours = [Neighbour(greys[k], np.linalg.inv(poses[k]) @ poses[2]) for k in (0, 1, 3, 4)]
    road = class_set("19").table("cityscapes")[middle.labels] == class_set("19").index("road")
    truth = np.where(middle.depth > 0, middle.depth, 200)
    guess = np.where(road, factor * truth, truth)
    found = triangulate(greys[2], neighbours, middle.camera, guess, np.ones_like(road), road)
    ratios = (found / truth)[road & (found > 0)]
    assert len(ratios) > 0.68 * road.sum() and np.median(ratios) == pytest.approx(1, abs=0.005)


def test_a_map_whose_scale_drifts_from_the_guides_is_bent():
    reader = Drive(drive(14))
    (part,) = reconstructed(reader, reader.guide(lambda index: 1 + index / 6), wanted=10)
    assert "it is bent" in part.fault and not part.frames


def test_a_bent_map_is_made_again_with_all_frames_at_once(monkeypatch):
    def bending(keyframes, at_once=False):
        maps = map_keyframes(keyframes, at_once=at_once)
        for place in () if at_once else maps[0].points:
            maps[0].points[place] *= 1 + place / 6
        return maps

    monkeypatch.setattr(stretch, "map_keyframes", bending)
    reader = Drive(drive(14))
    (part,) = reconstructed(reader, wanted=10)
    assert part.fault is None
    assert [frame.poses[1, 2, 3] for frame in part.frames] == pytest.approx([-0.4] * 10, rel=0.05)


@pytest.mark.parametrize("poses", [drive(5), drive(12, step=0)], ids=["short", "standing"])
def test_too_little_travel_gives_no_points(poses):
    (part,) = reconstructed(Drive(poses))
    assert "fewer than 8 of its frames" in part.fault


def test_a_calibration_that_the_footage_contradicts_is_named_with_the_right_one():
    reader = Drive(drive(20, turn=30), replace(CAMERA, fx=1.2 * CAMERA.fx, fy=1.2 * CAMERA.fy))
    parts = reconstructed(reader, wanted=3)
    assert parts[0].focal_ratio == pytest.approx(1 / 1.2, rel=0.03)
    (warning,) = _contradiction(SimpleNamespace(name="day.video", reader=reader), parts)
    assert "contradicts its calibration" in warning and "60.5 was given" in warning
    assert not list(_contradiction(SimpleNamespace(reader=reader), [replace(parts[0], focal_ratio=1.03)]))


def test_a_stretch_whose_metres_are_at_odds_with_the_others_is_dropped():
    parts = [StoredPart(0, 9, None, against_guide, None, []) for against_guide in (1.1, 1.0, 1.5, 1.1)]
    _drop_odd_ones(parts)
    assert [bool(part.fault) for part in parts] == [False, False, True, False] and "1.36 times" in parts[2].fault


@given(height=st.floats(0.5, 3), tilt=st.floats(-8, 15), slope=st.floats(0, 0.1))
def test_the_height_over_the_road_is_found_whatever_the_tilt(height, tilt, slope):
    """Over the track it holds where the road starts to climb, too."""
    across, ahead = np.random.default_rng(0).uniform((-2, 3), (2, 10), (3000, 2)).T * height
    way = np.linspace(0, 12 * height, 30)
    turned = Rotation.from_euler("x", tilt, degrees=True).apply
    flat = turned(np.column_stack([across, np.full_like(ahead, height), ahead]))
    assert camera_heights(flat, turned(np.outer(way, [0, 0, 1])), height) == pytest.approx([height] * 2, rel=0.01)
    hill = turned(np.column_stack([across, height - slope * (ahead - 2 * height), ahead]))
    path = turned(np.column_stack([0 * way, -slope * (way - 2 * height).clip(0), way]))
    assert camera_heights(hill, path, height)[-1] == pytest.approx(height, rel=0.02)


def test_heights_are_pooled_along_the_way_and_reach_frames_that_have_none():
    heights = [[1.0, 1.0], [9.0, 1.0], [1.0], [], [2.0, 2.0], [2.0, 2.0], [2.0]]
    assert local_medians(heights, np.array([0.0, 1, 2, 60, 100, 101, 102])).tolist() == [1, 1, 1, 2, 2, 2, 2]


@given(lengths=st.lists(st.integers(1, 300), min_size=1, max_size=4), seed=st.integers(0, 99))
def test_stretches_hold_every_frame_once_in_order_and_never_cross_clips(lengths, seed):
    places = [(clip, frame) for clip, length in enumerate(lengths) for frame in range(length)]
    np.random.default_rng(seed).shuffle(places)

    class Shuffled(list):
        keys = [
            f"a.mp4/{clip}.00s+{frame}" if clip % 2 else f"frames/{'abc'[clip]}{frame}.png" for clip, frame in places
        ]

    stretches = video_stretches(Shuffled(places))
    assert sorted(index for part in stretches for index in part) == list(range(len(places)))
    for part in stretches:
        clip, first = places[part[0]]
        assert len(part) <= LONGEST
        assert [places[i] for i in part] == [(clip, first + n) for n in range(len(part))]
    assert sum(map(len, video_stretches(Shuffled(places), budget=1))) <= LONGEST
