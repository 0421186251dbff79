"""What released versions stored opens, predicts, reports and resumes. `formats/write_1.py` says how it was made."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

from perception import Predictor, runs
from perception.cli import pack, report, train
from perception.config.load import load_config
from perception.data.streams import open_streams
from perception.runs.metrics import read_log
from perception_datasets.storage.pack import PackReader
from tests import trees


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-1")
    with tarfile.open(Path(__file__).with_name("formats") / "1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(autouse=True)
def _beside_the_packs(stored, monkeypatch):
    """The stored configs name their packs and cache by relative paths."""
    monkeypatch.chdir(stored)


@pytest.fixture(scope="module")
def expected(stored):
    return dict(np.load(stored / "expected.npz"))


@pytest.mark.parametrize("run", ["stopped", "finished"])
def test_a_run_predicts_what_it_did(run, expected):
    prediction = Predictor.load(run)(expected["world/image"], fov=80)
    assert (prediction.labels == expected[f"{run}/labels"]).mean() > 0.999
    np.testing.assert_allclose(prediction.confidence, expected[f"{run}/confidence"], atol=1e-4)
    np.testing.assert_allclose(prediction.depth, expected[f"{run}/depth"], rtol=1e-4)


@pytest.mark.parametrize(("run", "words"), [("stopped", "Unfinished: step 3 of 5"), ("finished", "5 steps")])
def test_a_run_is_reported_with_its_scores_pictures_and_curves(run, words, tmp_path):
    report.main([run, "--out", str(tmp_path / "report.html")])
    page = (tmp_path / "report.html").read_text()
    assert words in page and "could not be read" not in page
    assert all(part in page for part in ("mIoU ↑ · city", "depth before of day.mp4", "Photometric loss, by step"))


def test_a_stopped_run_resumes_to_where_its_own_release_took_it(tmp_path):
    run = shutil.copytree("stopped", tmp_path / "run")
    train.main(["--resume", "--out", str(run), "--no_report"])
    assert [launch["step"] for launch in json.loads((run / runs.LAUNCHES).read_text())] == [0, 3]

    start, ours, theirs = (runs.load_tensors(Path(x) / runs.CHECKPOINT)[0] for x in ("stopped", run, "finished"))
    assert ours.keys() == theirs.keys()
    # Other CPUs round otherwise, so the weights are held to a share of the way that they moved.
    for key in ("network.encoder.backbone.layer1.0.conv1.weight", "network.heads.for_agnostic.3.weight"):
        assert (ours[key] - theirs[key]).norm() < 0.05 * (start[key] - theirs[key]).norm()
        assert ours[f"{key}:step"] == theirs[f"{key}:step"] == 3

    ours, theirs = (read_log(Path(x), 5)["loss_source_labels"]["virtual"] for x in (run, "finished"))
    assert ours.steps.tolist() == [1, 2, 3, 4, 5]
    np.testing.assert_allclose(ours.values, theirs.values, rtol=1e-3)


def test_a_finished_run_is_left_as_it_is_by_a_resume_and_starts_another(tmp_path):
    run = shutil.copytree("finished", tmp_path / "run")
    train.main(["--resume", "--out", str(run), "--no_report"])
    new = ["--config", str(run / runs.CONFIG), "--init_from", str(run), "--stop_after", "0"]
    train.main([*new, "--out", str(tmp_path / "new")])
    theirs = runs.load_tensors(Path("finished") / runs.MODEL)[0]
    for folder in (run, tmp_path / "new"):
        ours = runs.load_tensors(folder / runs.MODEL)[0]
        assert all(ours[key].equal(value) for key, value in theirs.items())


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("virtual.stills", {"camera", "labels", "depth"}),
        ("city.stills", {"camera"}),
        ("day.video", {"camera", "neighbours", "visible"}),
    ],
)
def test_a_pack_gives_the_samples_that_it_did(name, fields, expected):
    reader = PackReader(Path(f"packs/{name}.h5"))
    assert reader.offers == fields
    sample = reader.sample(len(reader) - 1, fields, (96, 64))
    for field in {"image", *fields}:
        found = sample.camera.matrix() if field == "camera" else getattr(sample, field)
        np.testing.assert_array_equal(found, expected[f"{name}/{field}"])


def test_synthia_keeps_the_camera_that_its_runs_and_packs_were_made_with(tiny, tmp_path):
    trees.write_synthia(tmp_path / "synthia")
    (tmp_path / "synthia/camera.json").unlink()
    source = {"stills": {"name": "synthia", "world": None}}
    settings = {"base": str(tiny), "data_root": str(tmp_path), "targets": {"dusk": None, "fog": None}}
    (tmp_path / "new.yaml").write_text(json.dumps(settings | {"sources": {"world": source}}))
    (tmp_path / "saved.yaml").write_text(json.dumps(settings | {"sources": {"world": source}, "format": 1}))
    pack.main(["--config", str(tmp_path / "saved.yaml"), "--packs", str(tmp_path / "packs")])

    def offers(name, packs=None):
        return open_streams(load_config(tmp_path / name, {"packs": packs}))[0].offers

    assert offers("saved.yaml") == offers("new.yaml", str(tmp_path / "packs")) == {"labels", "depth", "camera"}
    assert offers("new.yaml") == {"labels"}
