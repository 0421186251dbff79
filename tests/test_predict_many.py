"""Many images at once: lists and iterators in Python, batches, and the command on two processes."""

import threading
from itertools import count, islice

import numpy as np
import pytest
from PIL import Image

from perception import Predictor
from perception_datasets import Camera, InputError
from tests.test_predict import BARREL, make_base, photo, pixels


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_base(tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def model(run):
    return Predictor.load(run)


@pytest.fixture
def batches(model):
    """The size of each batch that the network takes."""
    sizes = []
    with model.network.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0]))):
        yield sizes


def assert_same(found, expected):
    assert (found.labels != expected.labels).mean() < 1e-3 and found.lens == expected.lens
    assert np.allclose(found.confidence, expected.confidence, atol=1e-4)
    assert found.depth is expected.depth or np.allclose(found.depth, expected.depth, rtol=1e-4)


def test_a_list_of_mixed_sizes_and_cameras_gives_what_each_image_gives_alone(model, batches, tmp_path):
    images = [pixels(), photo(tmp_path / "x.png", (80, 120)), Image.fromarray(pixels(seed=1)), pixels(), pixels(seed=2)]
    low = Camera(90, 90, 55, 42, 120, 80, mount_height=0.8, tilt=5)
    cameras = [Camera.from_focal(90, (120, 80)), Camera.from_fov(50, (80, 120)), low, BARREL, None]
    found = model(images, cameras, batch=4)
    assert isinstance(found, list) and max(batches) > 1
    for each, image, camera in zip(found, images, cameras, strict=True):
        assert_same(each, model(image, camera))


def test_an_endless_iterator_is_read_only_a_little_ahead_and_may_reuse_its_buffer(model):
    taken, threads = [], threading.active_count()

    def frames():
        buffer = np.empty((80, 120, 3), np.uint8)
        for seed in count():
            taken.append(seed)
            buffer[:] = pixels(seed=seed)
            yield buffer

    results = model(frames(), fov=60, batch=2)
    assert not taken
    for seed, found in enumerate(islice(results, 12)):
        assert_same(found, model(pixels(seed=seed), fov=60))
        assert len(taken) <= seed + 7
    del results
    assert threading.active_count() == threads


def test_a_bad_image_costs_no_other(model, tmp_path):
    (bad := tmp_path / "bad.jpg").write_text("no picture")
    images = [pixels(), bad, pixels() / 255, pixels(seed=1)]
    first, unreadable, mistyped, last = model(images, fov=60, batch=4, return_errors=True)
    assert isinstance(unreadable, InputError) and "bad.jpg" in str(unreadable) and "uint8" in str(mistyped)
    assert_same(first, model(images[0], fov=60))
    assert_same(last, model(images[3], fov=60))
    with pytest.raises(InputError, match=r"bad\.jpg"):
        model(images, fov=60)


def test_an_iterators_own_error_comes_after_the_results_before_it(model):
    results = model(iter([pixels()] * 4), [None] * 3, batch=2)
    assert len(list(islice(results, 3))) == 3
    with pytest.raises(InputError, match="more images than the 3 cameras"):
        next(results)


def test_a_batch_that_does_not_fit_in_memory_is_split(model, batches):
    def refuse(_, inputs):
        if len(inputs[0]) > 2:
            raise RuntimeError("CUDA out of memory")

    with model.network.register_forward_pre_hook(refuse):
        found = model([pixels(seed=seed) for seed in range(4)], fov=60, batch=4)
    assert batches == [4, 2, 2]
    assert_same(found[3], model(pixels(seed=3), fov=60))
