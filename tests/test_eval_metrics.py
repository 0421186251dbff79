import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from perception.evaluation.depth import DEPTH_PROTOCOLS, WHOLE_IMAGE, blend_flipped, errors
from perception.evaluation.segmentation import class_iou, confusion, conversion
from perception_datasets.classes import IGNORE, class_set
from perception_datasets.errors import InputError


def summary(images):
    return WHOLE_IMAGE.summarise(dict(enumerate(images)))._asdict()


def flat(metres, shape=(4, 6)):
    return np.full(shape, metres, np.float32)


def test_the_seven_errors_of_a_known_case():
    found = errors(np.array([10.0, 10, 10, 10]), np.array([10.0, 13, 6, 20]))
    logs = math.log(1.3) ** 2 + math.log(0.6) ** 2 + math.log(2) ** 2
    assert list(found.values()) == pytest.approx([1.7 / 4, 12.5 / 4, 125**0.5 / 2, logs**0.5 / 2, 0.25, 0.5, 0.75])


def test_half_the_depth_is_wrong_unscaled_and_right_median_scaled():
    scores = summary([WHOLE_IMAGE.compare(flat(20), flat(10), "x")])
    assert scores["unscaled"]["abs_rel"] == 0.5
    assert scores["median_scaled"]["abs_rel"] == 0
    assert scores["scale_ratio"] == {"median": 2, "std": 0}


def test_images_weigh_the_same_whatever_their_pixel_count():
    small = WHOLE_IMAGE.compare(flat(10, (1, 1)), flat(10, (1, 1)), "x")
    scores = summary([small, WHOLE_IMAGE.compare(flat(30), flat(10), "y")])
    assert scores["unscaled"]["abs_rel"] == pytest.approx(1 / 3)
    assert scores["scale_ratio"] == {"median": 2, "std": 0.5}


@given(st.floats(1e-3, 1e3), st.integers(0, 99))
def test_median_scaled_errors_ignore_the_unit(unit, seed):
    truth, depth = np.random.default_rng(seed).uniform(1, 100, (2, 8, 8))
    first, second = (WHOLE_IMAGE.compare(truth, depth * k, "x") for k in (1, unit))
    assert second.median_scaled == pytest.approx(first.median_scaled)


@pytest.mark.parametrize(
    ("name", "shape", "window"),
    [
        ("eigen", (375, 1242), np.s_[153:371, 44:1197]),
        ("eigen-improved-garg", (375, 1242), np.s_[153:371, 44:1197]),
        ("eigen-improved", (375, 1242), np.s_[:, :]),
        ("cityscapes", (1024, 2048), np.s_[256:768, 192:1856]),
    ],
)
def test_crops(name, shape, window):
    expected = np.zeros(shape, bool)
    expected[window] = True
    assert np.array_equal(DEPTH_PROTOCOLS[name].scored(flat(10, shape)), expected)


def test_caps():
    truth = np.array([[0, 49, 50, 79, 80, 85, np.inf]], np.float32)
    improved = DEPTH_PROTOCOLS["eigen-improved"]
    assert truth[WHOLE_IMAGE.scored(truth)].tolist() == [49, 50, 79]
    assert truth[improved.scored(truth)].tolist() == [49, 50, 79, 80, 85]
    assert truth[improved.capped(50).scored(truth)].tolist() == [49]
    assert WHOLE_IMAGE.capped(50).compare(flat(40), flat(200), "x").unscaled["abs_rel"] == 0.25


def test_an_image_without_scored_pixels_is_an_error():
    with pytest.raises(InputError, match="frame 7 has no true depth"):
        WHOLE_IMAGE.compare(flat(np.inf), flat(10), "frame 7")


def test_flip_blend_takes_each_border_from_one_view():
    blend = blend_flipped(flat(1, (1, 201)), flat(3, (1, 201)))[0]
    assert blend[[0, 10, 15, 20, 100, 180, 185, 190, 200]] == pytest.approx([3, 3, 2.5, 2, 2, 2, 1.5, 1, 1], 1e-5)


def iou(truth, predicted, classes=3):
    return class_iou(confusion(np.array(truth, np.uint8), np.array(predicted, np.uint8), classes))


def test_an_absent_class_is_left_out_but_one_false_positive_counts():
    found = iou([0, 0, 1, 1], [0, 1, 1, 1])
    assert found == pytest.approx([50, 200 / 3, np.nan], nan_ok=True)
    assert np.nanmean(found) == pytest.approx(58.3, abs=0.05)
    assert iou([0, 0, 1, 1], [0, 2, 1, 1]).tolist() == [50, 100, 0]


def test_void_is_free_in_the_truth_and_a_miss_in_the_prediction():
    assert iou([0, 0, 1, IGNORE], [0, IGNORE, 1, 1], 2).tolist() == [50, 100]


def test_fine_classes_convert_to_coarser_ones():
    assert conversion(class_set("19"), class_set("7"))[:19].tolist() == [
        0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 4, 5, 5, 6, 6, 6, 6, 6, 6,
    ]  # fmt: skip
    assert np.flatnonzero(conversion(class_set("19"), class_set("16"))[:19] == IGNORE).tolist() == [9, 14, 16]
    assert conversion(class_set("7"), class_set("7-mtda"))[:7].tolist() == list(range(7))


@pytest.mark.parametrize(("trained", "scored"), [("7", "19"), ("7", "16"), ("16", "19")])
def test_classes_that_a_run_cannot_predict_are_refused(trained, scored):
    with pytest.raises(InputError, match="cannot tell apart"):
        conversion(class_set(trained), class_set(scored))
