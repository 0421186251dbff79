"""The rule that chooses the size at which a network sees an image."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from perception.config.input_size import input_size, size_at_focal
from perception.config.load import load_config
from perception.config.model import InputConfig
from perception_datasets import Camera

RULE = InputConfig(focal=500, areas=(100_000, 200_000), uncalibrated_area=160_000)
SIZES = st.tuples(st.integers(200, 8000), st.integers(200, 8000))
FOVS = st.floats(30, 120)


@pytest.mark.parametrize(
    ("size", "fx", "fy", "expected"),
    [
        ((1920, 1280), 2000, 2000, (480, 320)),
        ((1920, 640), 2000, 1000, (480, 320)),  # pixels twice as high as wide
        ((1000, 1000), 250, 250, (448, 448)),  # a wide lens stops at the largest area
        ((1000, 1000), 5000, 5000, (320, 320)),  # and a long one at the least
    ],
)
def test_an_image_is_brought_to_the_focal_length_within_the_areas(size, fx, fy, expected):
    assert size_at_focal(RULE, size, Camera(fx, fy, size[0] / 2, size[1] / 2, *size)) == expected


def test_without_a_camera_the_area_is_fixed():
    assert size_at_focal(RULE, (4000, 1000), None) == (800, 192)


@given(SIZES, FOVS)
def test_the_size_does_not_depend_on_the_resolution(size, fov):
    doubled = 2 * size[0], 2 * size[1]
    sizes = {size_at_focal(RULE, each, Camera.from_fov(fov, each)) for each in (size, doubled)}
    assert len(sizes) == 1


@given(st.tuples(st.integers(1, 20000), st.integers(1, 20000)), FOVS)
def test_no_shape_makes_the_input_large_or_tiny(size, fov):
    width, height = size_at_focal(RULE, size, Camera.from_fov(fov, size))
    assert width % 16 == height % 16 == 0
    assert 0.85 * RULE.areas[0] < width * height < 1.15 * RULE.areas[1]


def test_a_run_sees_its_targets_as_it_trained_on_them_and_other_shapes_by_the_rule():
    config = load_config("demo", {"model.input": vars(RULE)})
    assert input_size(config, (1920, 640)) == (192, 64)
    assert input_size(config, (1000, 1000)) == (400, 400)
