"""What the base brings to prediction: other classes, bfloat16, an encoder from a folder, and being the default."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from PIL import Image

from perception import Predictor, runs
from perception.cli import predict, report
from perception_datasets import InputError, World, class_set
from perception_datasets.world.plan import plan_world
from tests.test_predict import command, make_base, make_run, photo, pixels


def with_chances(folder, chances):
    """A run of 19 classes that gives every pixel these probabilities."""
    tensors, _ = runs.load_tensors(make_base(folder) / runs.MODEL)
    bias = max(key for key, x in tensors.items() if key.startswith("heads.") and x.shape == (19,))
    tensors[bias] = torch.tensor([chances.get(name, 1e-9) for name in class_set("19").names]).log()
    tensors[bias.replace("bias", "weight")].zero_()
    runs.save_tensors(folder / runs.MODEL, tensors)
    return folder


@pytest.mark.parametrize(
    ("classes", "label", "confidence"),
    [
        (None, 0, 0.4),
        (19, 0, 0.4),
        ("7", 6, 0.6),
        ("drivable: [road]\nlarge: [truck, bus]\ncar:", 0, 0.4),
        ("classes: {drivable: [road], car: , other: [vehicle]}", 0, 0.4),
        ("sky:\ntraffic: [car, bus]", 1, 0.6),
        ("sky:\nbus:", 255, 0.75),
    ],
)
def test_other_classes_sum_the_probabilities(tmp_path, classes, label, confidence):
    run = with_chances(tmp_path, {"road": 0.4, "car": 0.35, "bus": 0.25})
    if ":" in str(classes):
        (tmp_path / "mine.yaml").write_text(classes)
        classes = tmp_path / "mine.yaml"
    found = Predictor.load(run, classes=classes)(pixels(), None)
    assert (found.labels == label).all() and found.confidence == pytest.approx(confidence, abs=1e-4)


def test_the_command_writes_train_ids_or_the_chosen_classes(tmp_path):
    run = with_chances(tmp_path, {"car": 1})
    for flags, label, name in (([], 13, "car"), (["--classes", 7], 6, "vehicle")):
        command(run, photo(tmp_path / "x.png"), out := tmp_path / "out", *flags)
        assert (np.asarray(Image.open(out / "x_labels.png")) == label).all()
        assert json.loads((out / "classes.json").read_text())[label]["name"] == name


@pytest.mark.parametrize(
    ("text", "message"),
    [("road:\ncone:", "cone covers none"), ("a: [lorry]\nroad:", "covers lorry"), ("", "must list")],
)
def test_classes_that_cannot_follow_are_refused(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        Predictor.load(make_base(tmp_path), classes=tmp_path / "mine.yaml")


def test_seven_classes_give_nineteen_only_if_the_heads_predict_them(tmp_path):
    with pytest.raises(InputError, match="only from a network of 19"):
        Predictor.load(make_run(tmp_path), classes=19)
    model = Predictor.load(make_run(tmp_path, {"head_classes": "19"}), classes=19)
    assert model.maps(pixels(), None, (96, 64), "agnostic")["logits"].shape[1] == 19


def test_bfloat16_is_close_and_its_depth_is_not_rounded(tmp_path, monkeypatch):
    exact = Predictor.load(make_base(tmp_path))(pixels(), fov=60, mount_height=1.3)
    monkeypatch.setenv("PERCEPTION_PRECISION", "bf16")
    model = Predictor.load(tmp_path)
    found = model(pixels(), fov=60, mount_height=1.3)
    assert found.depth.dtype == found.confidence.dtype == np.float32
    assert 1e-6 < abs(found.depth / exact.depth - 1).max() < 0.02
    depth = model.maps(pixels(), found.lens, (96, 64), "agnostic")["depth"]
    assert (depth != depth.bfloat16().float()).float().mean() > 0.9


def test_with_no_run_the_base_labels_and_measures_a_street(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    plan = plan_world(World(frames=1, looks=["clear"], fov=70), (480, 256), video=False)
    street = plan.render(0)[0][0]
    Image.fromarray(street.image).save("x.png")
    encoder = hf_hub_download(f"timm/{runs.run_config(runs.BASE).model.encoder.name}", "model.safetensors")
    predict.main(["x.png", "--out", "out", "--fov", "70", "--mount_height", "1.65"])
    assert "with the base, since there is no run" in capsys.readouterr().out
    labels, depth = np.asarray(Image.open("out/x_labels.png")), np.load("out/x_depth.npy")
    assert (labels[np.isinf(street.depth)] == 10).mean() > 0.6
    near = street.depth < 40
    assert 0.75 < np.median(depth[near] / street.depth[near]) < 1.33
    from_folder = Predictor.load("base", encoder=Path(encoder).parent)("x.png", fov=70, mount_height=1.65)
    assert np.allclose(from_folder.depth, depth, rtol=1e-2)


def test_offline_without_the_encoder_the_error_names_the_flag(tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    words = [sys.executable, "-c", "from perception.cli.predict import main; main()", photo(tmp_path / "x.png")]
    done = subprocess.run([*words, "--out", "out"], cwd=tmp_path, env=offline, capture_output=True, text=True)
    assert done.returncode == 1 and "--encoder FOLDER" in done.stderr and "Traceback" not in done.stderr


def test_the_base_has_no_report():
    with pytest.raises(SystemExit, match="no log or targets"):
        report.main(["base"])
