"""The ONNX file against the predictor, and the check that guards it."""

import json
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch

from perception import Predictor
from perception.cli import export
from perception.cli.jobs.export import graph_size
from perception_datasets.camera import Camera
from tests.test_predict import make_base, make_run, pixels


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    run = make_run(tmp_path_factory.mktemp("run"))
    export.main(["--checkpoint", str(run), "--out", str(run / "onnx/model.onnx")])
    return run


def test_one_file_gives_the_predictors_results_for_another_image_and_camera(run):
    (path,) = (run / "onnx").iterdir()
    session = onnxruntime.InferenceSession(path)
    image, camera = pixels((96, 64)), Camera(130, 120, 40, 25, 96, 64)
    feed = {"image": image[None], "camera": camera.matrix()[None]}
    labels, confidence, depth = session.run(["labels", "confidence", "depth"], feed)
    expected = Predictor.load(run)(image, camera)
    assert (labels[0] == expected.labels).mean() > 0.999
    assert np.allclose(confidence[0], expected.confidence, atol=1e-4)
    assert np.allclose(depth[0], expected.depth, rtol=1e-4)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"])[6] == "vehicle"
    assert b"models/network.py" not in path.read_bytes()


@pytest.mark.parametrize(
    ("layer", "fault"), [("depth.predict.0", "depth by"), ("heads.for_agnostic.3", r"labels by .*, confidence by")]
)
def test_a_graph_that_differs_leaves_no_file(run, tmp_path, monkeypatch, layer, fault):
    def stale(predictor, size, head):
        with torch.no_grad():
            predictor.network.get_submodule(layer).bias[0] += 0.01 if "depth" in layer else 1
        return (run / "onnx/model.onnx").read_bytes()

    monkeypatch.setattr("perception.cli.jobs.export.to_onnx", stale)
    with pytest.raises(SystemExit, match=fault):
        export.main(["--checkpoint", str(run), "--out", str(tmp_path / "model.onnx")])
    assert not list(tmp_path.iterdir())


def test_a_transformer_without_depth_needs_no_camera(tmp_path):
    run = make_run(tmp_path, {"depth": None, "encoder": {"name": "test_vit", "weights": "random"}})
    export.main(["--checkpoint", str(run), "--out", str(tmp_path / "model.onnx"), "--size", "101", "67"])
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert [(entry.name, entry.shape) for entry in session.get_inputs()] == [("image", [1, 67, 101, 3])]
    assert [entry.name for entry in session.get_outputs()] == ["labels", "confidence"]


def test_height_and_tilt_are_optional_and_uncovered_classes_are_255(tmp_path, monkeypatch):
    run, path = make_base(tmp_path), tmp_path / "model.onnx"
    (classes := tmp_path / "classes.yaml").write_text("built: [construction, object]\nmoving: [car, truck, human]")
    with monkeypatch.context() as patch:
        patch.setenv("PERCEPTION_PRECISION", "bf16")  # which would fail the check, if that used it
        export.main(["--checkpoint", str(run), "--out", str(path), "--classes", str(classes), "--size", "96", "64"])
    session, model = onnxruntime.InferenceSession(path), Predictor.load(run, classes=classes)
    assert [entry.name for entry in session.get_inputs()] == ["image", "camera"]
    image, camera, depths = pixels((96, 64)), Camera.from_fov(60, (96, 64)), []
    for mount in ({}, {"mount_height": 2.5}, {"tilt": 8}):
        feed = {"image": image[None], "camera": camera.matrix()[None]}
        labels, _, depth = session.run(None, feed | {name: np.float32([x]) for name, x in mount.items()})
        expected = model(image, replace(camera, **mount), (96, 64))
        assert np.allclose(depth[0], expected.depth, rtol=1e-3) and (labels[0] == expected.labels).mean() > 0.99
        depths.append(round(float(depth.mean()), 1))
    assert len(set(depths)) == 3 and 255 in labels


@pytest.mark.parametrize(
    ("flags", "size"),
    [
        ("", (112, 64)),  # 16:9 at the uncalibrated area
        ("--image_size 800 400 --fov 90", (192, 96)),  # 200 x 100 at a focal length of 100, in whole patches
        ("--image_size 800 400 --fov 90 --size 80 64", (80, 64)),
    ],
)
def test_the_graphs_size_follows_the_images_and_their_camera(tmp_path, flags, size):
    args = export.parse(["--out", "x.onnx", *flags.split()])
    assert graph_size(args, Predictor.load(make_base(tmp_path))) == size


def test_the_runs_own_files_cannot_be_the_output(run):
    with pytest.raises(SystemExit, match=r"\.onnx file"):
        export.main(["--checkpoint", str(run), "--out", str(run / "model.safetensors")])
