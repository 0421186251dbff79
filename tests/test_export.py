"""ONNX files against the predictor, the check that guards them, and the table of their scores.

Tracing takes seconds even for a tiny network, so three traces serve all the tests.
"""

import json
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from PIL import Image

from perception import Predictor, runs
from perception.cli import compare_graphs, export
from perception.cli.jobs.export import users_images
from perception.export import checking, exporter, tracing
from perception.export.frames import Frames
from perception_datasets.camera import Camera
from perception_datasets.custom.labelled import Labelled
from tests import trees
from tests.tensorrt import undocumented
from tests.test_docs import blocks
from tests.test_predict import BARREL, make_base, make_run, photo, pixels

SIZE = (96, 64)
OUTPUTS = ["labels", "confidence", "logits", "depth"]
TARGET = "annas_street"


@pytest.fixture(scope="module", autouse=True)
def _traced_once():
    """Networks of one shape get the graph of the first, so a test that changes weights gets a stale one."""
    traces = {}

    def trace(deployed, mount):
        key = deployed.size, *deployed.inputs, *deployed.outputs
        if key not in traces:
            traces[key] = tracing.trace(deployed, mount).SerializeToString()
        return onnx.load_from_string(traces[key])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exporter, "trace", trace)
        yield


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Of a target with 14 frames, a camera and a mask."""
    root = tmp_path_factory.mktemp("annas_disk")
    for seed in range(14):
        photo(root / f"frames/images/{seed:02}.png", seed=seed)
        trees.save(root / f"frames/masks/{seed:02}.png", np.zeros((80, 120), np.uint8))
    target = {"size": list(SIZE), "stills": {"name": "labelled", "root": str(root / "frames")}, "frame_size": [120, 80]}
    target |= {"camera": {"fx": 100, "cy": 30, "width": 120, "height": 80}, "mask": {"boxes": [[0, 0.75, 1, 1]]}}
    (root / "run").mkdir()
    return make_run(root / "run", targets={TARGET: target}, cache_dir=str(root / "cache"))


def exported(run, path, *flags):
    export.main([str(word) for word in ("--checkpoint", run, "--out", path, *flags)])
    return path


@pytest.fixture(scope="module")
def graphs(run):
    folder = run.with_name("graphs")
    flags = "--outputs", *OUTPUTS, "--precision"
    return {name: exported(run, folder / f"{name}.onnx", *flags, name) for name in export.PRECISIONS}


def metadata(path):
    return {entry.key: json.loads(entry.value) for entry in onnx.load(path).metadata_props}


@pytest.mark.parametrize(("precision", "error"), [("fp32", 1e-5), ("fp16", 2e-3), ("int8", 3e-2)])
def test_a_batch_gives_the_predictors_results_for_each_image_and_camera(run, graphs, precision, error):
    images = [pixels(SIZE, seed) for seed in (20, 21, 22)]
    cameras = [Camera(130, fy, 40, 25, *SIZE) for fy in (80, 120, 160)]
    feed = {"image": np.stack(images), "camera": np.stack([camera.matrix() for camera in cameras])}
    labels, confidence, depth = onnxruntime.InferenceSession(graphs[precision]).run([*OUTPUTS[:2], "depth"], feed)
    for k, expected in enumerate(Predictor.load(run)(images, cameras, mask=False)):
        assert (labels[k] != expected.labels).mean() < 10 * error
        assert abs(confidence[k] - expected.confidence).mean() < error
        assert abs(depth[k] / expected.depth - 1).mean() < error


def test_weights_are_stored_in_the_precision_and_in_forms_that_tensorrt_documents(graphs):
    for path, kind in zip(graphs.values(), (np.float32, np.float16, np.int8), strict=True):
        model, counts = onnx.load(path), Counter()
        for values in map(onnx.numpy_helper.to_array, model.graph.initializer):
            counts[values.dtype] += values.size
        assert counts[np.dtype(kind)] > 0.9 * counts.total()
        onnx.checker.check_model(model)
        assert undocumented(model) == []


def test_onnxruntime_runs_all_but_the_first_and_last_layers_in_int8(graphs, tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(graphs["int8"], options)
    counts = Counter(node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node)
    assert counts["Conv"] + counts["FusedConv"] == 3 and counts["QLinearConv"] > 20


def test_the_file_alone_gives_what_prediction_does_with_the_runs_own_camera_and_mask(run, graphs):
    example = {}
    exec(blocks("docs/onnx.md", "python")[1], example)
    labels, depth = example["predict"](onnxruntime.InferenceSession(graphs["fp32"]), Image.fromarray(pixels(seed=30)))
    expected = Predictor.load(run)(pixels(seed=30))
    assert (labels[60:] == 255).all() and (labels == expected.labels).mean() > 0.999
    assert abs(depth - expected.depth).mean() < 0.01 * expected.depth.mean()
    assert metadata(graphs["fp32"])["classes"][6] == "vehicle"


def test_no_path_or_name_is_in_the_file(run, graphs):
    tensors, _ = runs.load_tensors(run / runs.MODEL)
    assert any(TARGET in name for name in tensors)
    for path in graphs.values():
        assert not [word for word in (b"annas", b".py", b"heads.for_") if word in path.read_bytes()]
    assert sorted(graphs["fp32"].parent.iterdir()) == sorted(graphs.values())


def test_own_frames_calibrate_and_others_check_and_no_label_is_read(run, graphs, monkeypatch):
    monkeypatch.setattr(Labelled, "labels", None)
    config = runs.run_config(run)
    frames = Frames(config, SIZE)
    calibrating, checking = ({x["image"].tobytes() for x in part} for part in (frames.calibrating, frames.checking))
    assert len(calibrating | checking) == len(calibrating) + len(checking) == 12
    assert calibrating | checking < {
        np.asarray(Image.fromarray(pixels(seed=k)).resize(SIZE, 1)).tobytes() for k in range(14)
    }
    assert metadata(graphs["int8"])["check"]["frames"] == "the run's own frames"

    target = config.targets[TARGET]
    target.val_labels, target.stills = target.stills, replace(target.stills, root="gone")
    assert Frames(config, SIZE).origin == "frames of the virtual world"


@pytest.mark.parametrize(
    ("precision", "layer", "shift", "fault"),
    [
        ("fp32", "depth.predict.0", 0.01, "PyTorch: depth by"),
        ("fp32", "heads.for_agnostic.3", 1, "labels by .*, confidence by .*, logits by"),
        ("fp16", "depth.predict.0", 0.01, "PyTorch: depth by"),
        ("int8", "heads.for_agnostic.3", 1, "labels by"),
        ("fp32", "depth.predict.0", torch.nan, "not finite"),
    ],
)
def test_a_graph_that_differs_leaves_no_file(run, graphs, tmp_path, precision, layer, shift, fault):
    tensors, _ = runs.load_tensors(run / runs.MODEL)
    tensors[f"{layer}.bias"][0] += shift
    runs.save_tensors(tmp_path / runs.MODEL, tensors)
    (tmp_path / runs.CONFIG).write_text((run / runs.CONFIG).read_text())
    with pytest.raises(SystemExit, match=fault):
        exported(tmp_path, tmp_path / "out/model.onnx", "--outputs", *OUTPUTS, "--precision", precision)
    assert not (tmp_path / "out").exists()


def test_the_bases_mount_is_optional_and_uncovered_classes_are_255(tmp_path, monkeypatch):
    run = make_base(tmp_path)
    (classes := tmp_path / "classes.yaml").write_text("built: [construction, object]\nmoving: [car, truck, human]")
    flags = "--classes", classes, "--size", 100, 66, "--tilt", 3, "--precision"
    with monkeypatch.context() as patch:
        patch.setenv("PERCEPTION_PRECISION", "bf16")  # which would fail the check, if that used it
        paths = [exported(run, tmp_path / f"{name}.onnx", *flags, name) for name in export.PRECISIONS]
    assert [undocumented(onnx.load(path)) for path in paths] == [[], [], []]
    session, model = onnxruntime.InferenceSession(paths[0]), Predictor.load(run, classes=classes)
    assert [entry.name for entry in session.get_inputs()] == ["image", "camera"]
    images, camera, depths = [pixels((100, 66), seed) for seed in (0, 1)], Camera.from_fov(60, (100, 66)), set()
    for mount in ({}, {"mount_height": 2.5}, {"tilt": 8}):
        feed = {"image": np.stack(images), "camera": camera.matrix()[None]}  # one camera for both
        labels, _, depth = session.run(None, feed | {name: np.float32([x]) for name, x in mount.items()})
        expected = model(images[1], replace(camera, **{"tilt": 3} | mount), camera.size)
        assert np.allclose(depth[1], expected.depth, rtol=1e-3) and (labels[1] == expected.labels).mean() > 0.99
        depths.add(round(float(depth.mean()), 1))
    assert len(depths) == 3 and 255 in labels


def test_a_graph_undistorts_as_prediction_does(run, tmp_path):
    (file := tmp_path / "camera.json").write_text(json.dumps(asdict(BARREL)))
    flags = "--camera", file, "--undistort", "--outputs", "labels", "depth", "depth_confidence"
    path, image = exported(run, tmp_path / "model.onnx", *flags), pixels(BARREL.size)
    assert undocumented(onnx.load(path)) == []
    labels, depth, sureness = onnxruntime.InferenceSession(path).run(None, {"image": image[None]})
    model = Predictor.load(run)
    expected, ignoring_lens = (model(image, camera, mask=False) for camera in (BARREL, BARREL.undistorted()))
    assert (labels[0] != expected.labels).mean() < 0.3 * (ignoring_lens.labels != expected.labels).mean()
    assert abs(depth[0] / expected.depth - 1).mean() < 0.3 * abs(ignoring_lens.depth / expected.depth - 1).mean()
    assert abs(sureness[0] - expected.depth_confidence).mean() < 0.3 * expected.depth_confidence.std()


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
    assert users_images(args, Predictor.load(make_base(tmp_path))).input_size == size


def test_bad_requests_are_refused(tmp_path):
    run = make_run(tmp_path, {"depth": None})
    for name, flags, cause in [
        ("model.safetensors", [], r"\.onnx file"),
        ("x.onnx", ["--outputs", "depth_confidence"], "no decoder for depth_confidence"),
        ("x.onnx", ["--undistort"], "lens that distorts"),
        ("x.onnx", ["--size", 0, 0], "pixels a side"),
    ]:
        with pytest.raises(SystemExit, match=cause):
            exported(run, run / name, *flags)


def test_the_table_scores_each_graph_on_a_sample(run, graphs, tmp_path, capsys, monkeypatch):
    """The truth is the run's own prediction, with depth a fifth nearer. The middle image is left out of the sample."""
    monkeypatch.chdir(tmp_path)
    model, camera = Predictor.load(run), Camera.from_fov(70, (120, 80))
    for seed in (40, 41, 42):
        found = model(photo(Path(f"rig/images/{seed}.png"), seed=seed), camera, mask=False)
        trees.save(Path(f"rig/masks/{seed}.png"), found.labels)
        trees.save(Path(f"rig/depth/{seed}.png"), np.rint(found.depth * 0.8 * 256).astype(np.uint16))
    Path("rig/camera.json").write_text(json.dumps(asdict(camera)))
    Path("a|b").symlink_to(run)
    monkeypatch.setitem(checking.TOLERANCES, "fp16", checking.TOLERANCES["fp16"]._replace(depth=0))
    capsys.readouterr()
    compare_graphs.main(["a|b", "--folder", "rig", "--images", "2", "--json", "table.json"])

    printed, report = capsys.readouterr().out, json.loads(Path("table.json").read_text())
    fp32, fp16, int8 = report["rows"]
    assert fp32["miou"]["rig"] > 99.5 and fp32["abs_rel"]["rig"] == pytest.approx(0.25, abs=0.003)
    assert fp32["miou"]["rig"] > int8["miou"]["rig"] > 50 and int8["abs_rel"] != fp32["abs_rel"]
    assert int8["megabytes"] == pytest.approx(graphs["int8"].stat().st_size / 1e6, abs=0.005)
    assert "depth by" in fp16["refusal"] and not fp16["miou"]
    assert [len(each["scored"]) for each in report["sets"]] == [2, 2] and "41" not in str(report["sets"])
    assert printed.startswith("| Model") and printed.count(r"| a\|b") == 3 and "evenly spaced 2 of 3" in printed
    with pytest.raises(SystemExit, match="--folder DIR"):
        compare_graphs.main(["a|b"])
    with pytest.raises(SystemExit, match=r"a\|b: .* cannot tell apart"):  # before the first run is exported
        compare_graphs.main(["a|b", str(make_base(tmp_path / "base")), "--folder", "rig"])
