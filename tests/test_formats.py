"""Run folders of earlier releases open and resume. `formats/N` has one's config, and its tensors' shapes."""

import json
import shutil
from pathlib import Path

import torch

from perception import Predictor, runs
from perception.cli import train


def test_a_run_of_format_1_resumes_with_its_own_recipe_and_predicts(tmp_path):
    stored, run = Path(__file__).with_name("formats") / "1", tmp_path / "run"
    shutil.copytree(stored, run)
    checkpoint = json.loads((stored / "checkpoint.json").read_text())
    tensors = {name: 0.1 * torch.rand(shape) for name, shape in checkpoint["shapes"].items()}
    runs.save_tensors(run / runs.CHECKPOINT, tensors, **checkpoint["notes"])
    train.main(["--resume", "--out", str(run), "--cache_dir", str(tmp_path / "cache")])

    assert [launch["step"] for launch in json.loads((run / runs.LAUNCHES).read_text())] == [3]
    model = Predictor.load(run)
    coast = model.config.coast
    assert (coast.partners, coast.teacher_zoom, model.config.source_depth.edges) == ("all", 1, 0)
    assert model(torch.zeros(64, 96, 3, dtype=torch.uint8).numpy(), fov=80).depth.shape == (64, 96)
    assert (run / runs.REPORT).exists()
