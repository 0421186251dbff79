"""Many images at once: lists and iterators in Python, batches, and the command on two processes."""

import json
import pickle
import threading
from dataclasses import asdict
from itertools import count, islice
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from perception import Predictor
from perception.cli import eval_depth
from perception.inference.inputs import share_out
from perception.inference.lanes import FEWEST_FRAMES
from perception_datasets import Camera, InputError
from tests.filming import drive, joined, video_frames, write_video
from tests.launching import free_port, launch
from tests.test_eval_folders import folder
from tests.test_predict import BARREL, command, files, make_base, photo, pixels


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


def test_depths_confidence_costs_a_second_pass_only_when_it_is_wanted(model, batches):
    fisheye = Camera(40, 40, 59.5, 39.5, 120, 80, (0, 0, 0, 0), fisheye=True)
    plain = model(pixels(), fov=60)
    assert batches == [1] and pickle.loads(pickle.dumps(plain)).depth_confidence is None
    asked, bent = model([pixels()] * 2, [plain.lens, fisheye], depth_confidence=True)
    assert len(batches) == 1 + 2 + 4
    assert asked.depth_confidence.shape == (80, 120) and 0 < asked.depth_confidence.max() <= 1
    assert np.array_equal(plain.depth_confidence, asked.depth_confidence) and np.array_equal(plain.depth, asked.depth)
    assert bent.depth_confidence.any() and not bent.depth_confidence[bent.depth == 0].any()
    assert model(pixels(), None, depth_confidence=True).depth_confidence is None


def test_saving_depths_confidence_keeps_the_depth(run, tmp_path):
    photo(tmp_path / "in/x.png")
    for kind in ("depth", "depth_confidence"):
        command(run, tmp_path / "in", tmp_path / "out", "--fov", 60, "--save", kind)
    assert (tmp_path / "out/x_depth.npy").exists() and (tmp_path / "out/x_depth_confidence.npy").exists()


def test_depths_confidence_is_saved_and_never_taken_for_that_of_a_photo_named_depth(run, model, tmp_path, capsys):
    photo(tmp_path / "in/x.png"), photo(tmp_path / "in/x_depth.jpg", seed=1)
    for _ in range(2):
        command(run, tmp_path / "in", tmp_path / "labels", "--save", "confidence")
    with pytest.raises(SystemExit, match="1 of 2"):
        command(run, tmp_path / "in", tmp_path / "both", "--fov", 60, "--save", "confidence", "depth_confidence")
    assert "Rename either input" in capsys.readouterr().err
    saved = np.load(tmp_path / "both/x_depth_confidence.npy")
    assert np.array_equal(saved, model(pixels(), fov=60).depth_confidence)


def test_the_evaluator_scores_the_confident_half(run, model, tmp_path):
    found = model(pixels(), camera := Camera.from_fov(60, (120, 80)))
    is_doubted = found.depth_confidence < np.median(found.depth_confidence)
    truth = np.rint(256 * found.depth / np.where(is_doubted, 1.2, 1)).astype(np.uint16)
    flags = ["--checkpoint", run, "--folder", folder(tmp_path / "rig", "depth", truth, camera), "--confidence"]
    eval_depth.main([*map(str, [*flags, "--json", tmp_path / "x.json", "--pictures", tmp_path / "x.png"])])
    scores = json.loads((tmp_path / "x.json").read_text())["confidence"]
    nearest = 0.2 * is_doubted[found.depth < np.median(found.depth)].mean()
    assert scores == pytest.approx({"all": 0.1, "confident_half": 0, "nearest_half": nearest}, abs=2e-3)


def test_a_frame_that_fails_keeps_those_before_it_and_the_next_file(run, tmp_path, capsys):
    (tmp_path / "in").mkdir()
    joined(tmp_path / "in/a.ts", drive(3), drive(20, size=(96, 160)))
    photo(tmp_path / "in/b.png", (160, 96))
    (camera := tmp_path / "camera.json").write_text(json.dumps(asdict(Camera.from_fov(60, (160, 96)))))
    with pytest.raises(SystemExit, match="1 of 2"):
        command(run, tmp_path / "in", tmp_path / "out", "--camera", camera, "--batch", 4)
    assert "first 3 frames are kept" in capsys.readouterr().err
    assert len(video_frames(tmp_path / "out/a_overlay.mp4")) == 3 and (tmp_path / "out/b_depth.npy").exists()


def test_a_long_job_takes_two_images_at_once_and_each_gets_its_own_result(run, model, tmp_path, monkeypatch):
    expected = [model(photo(tmp_path / f"in/{seed}.png", seed=seed), fov=60) for seed in range(FEWEST_FRAMES)]
    forward, both, networks = Predictor.forward, threading.Barrier(2, timeout=60), set()

    def side_by_side(self, views):
        if self.network not in networks:
            networks.add(self.network)
            both.wait()
        assert torch.get_num_threads() == 1
        return forward(self, views)

    monkeypatch.setattr(Predictor, "forward", side_by_side)
    command(run, tmp_path / "in", tmp_path / "out", "--fov", 60, "--threads", 2)
    assert len(networks) == 2
    for seed, alone in enumerate(expected):
        assert np.allclose(np.load(tmp_path / f"out/{seed}_depth.npy"), alone.depth, rtol=1e-4)


def test_files_are_shared_out_by_their_frames():
    inputs = [SimpleNamespace(stem=str(k), frames=frames) for k, frames in enumerate([1, 30, 1, 20, 9, 1])]
    assert [[x.frames for x in share] for share in share_out(inputs, 2)] == [[30, 1], [1, 20, 9, 1]]


def test_two_processes_write_what_one_does(run, tmp_path):
    for seed in range(5):
        photo(tmp_path / f"in/{seed}.png", seed=seed)
    write_video(tmp_path / "in/drive.mp4", drive(3))
    (tmp_path / "in/bad.jpg").write_text("no picture")
    flags = ["--fov", "60", "--save", "depth", "labels"]
    with pytest.raises(SystemExit, match="1 of 7"):
        command(run, tmp_path / "in", tmp_path / "one", *flags)
    two = ["--multi_gpu", "--num_processes", 2, "--main_process_ip", "127.0.0.1", "--main_process_port", free_port()]
    flags += ["--out", tmp_path / "two", "--checkpoint", run, "--device", "cpu"]
    process = launch(*two, "tools/predict.py", tmp_path / "in", *flags, ACCELERATE_USE_CPU="0")
    said = process.communicate(timeout=300)[0]
    assert process.returncode and "in 2 processes" in said, said
    assert said.count("Predictions for 6 of 7 files") == said.count("error: Cannot read") == 1
    assert files(tmp_path / "two") == files(tmp_path / "one")
    written = [json.loads(line)[0] for line in (tmp_path / "two/.predictions").read_text().split("\n") if line]
    assert len(written) == len(set(written))
