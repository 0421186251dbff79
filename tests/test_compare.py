"""Comparing runs. Those with known answers are folders written by hand."""

import csv
import json
import re
import subprocess
import sys

import numpy as np
import pytest
import torch

from perception import runs
from perception.cli import compare, eval_seg
from perception.config.load import load_config, to_yaml
from perception.evaluation.depth import DepthScores, errors
from perception.evaluation.segmentation import LabelScores
from perception.evaluation.validation import tagged_scores
from perception.models.network import Network
from perception.runs.metrics import Curve, append_entry, log_entry
from tests import trees

CAMVID = {"name": "camvid", "split": "test"}
LAUNCH = {"time": "2026-01-01", "processes": 8, "device": "cuda", "versions": {"torch": "2.11", "timm": "1"}}


def write_run(folder, tiny, road=None, images=4, launch=LAUNCH, **settings):
    """With `road`, its log has scores: that IoU, 50 for the sky, and depth that is `road` percent too far."""
    settings = {"targets.fog.val_labels": CAMVID, "data_root": str(folder.parent)} | settings
    config = load_config(tiny, settings | ({"targets.fog.val_depth": {"name": "kitti_raw"}} if road else {}))
    folder.mkdir(parents=True)
    (folder / runs.CONFIG).write_text(to_yaml(config))
    (folder / runs.LAUNCHES).write_text(json.dumps([launch]))
    torch.manual_seed(config.seed)
    runs.save_tensors(folder / runs.MODEL, Network.for_run(config, False).state_dict(), step=5)
    for step, loss in ((1, 2.0), (3, float("nan")), (5, -config.seed)):
        append_entry(folder, log_entry(step, {"loss_sfm/dusk.video": loss}))
    if road:
        labels = LabelScores((road + 50) / 2, {"road": road, "sky": 50.0, "bus": None}, images, 0)
        wrong = errors(np.ones(1), np.array([1 + road / 100]))
        depth = DepthScores(wrong, wrong, {"median": 1.0}, images)
        append_entry(folder, log_entry(2, tagged_scores("fog", labels._replace(miou=99))))
        append_entry(folder, log_entry(5, tagged_scores("fog", labels) | tagged_scores("fog", depth)))
    return folder


def compared(*words):
    out = words[0].parent / "out.html"
    compare.main([*map(str, words), "--out", str(out)])
    tables = [out.with_name(f"out_{kind}.csv").read_text() for kind in ("settings", "scores", "curves")]
    return out.read_text(), *(list(csv.reader(table.splitlines())) for table in tables)


def cells(page, title):
    """The class and the words of each cell in the row `title`."""
    row = re.search(rf"<td>{title} <span.*?</td>(.*?)</tr>", page, re.DOTALL)[1]
    found = re.findall(r'<td(?: class="(\w+)")?>(.*?)</td>', row, re.DOTALL)
    return [(kind, *re.sub("<[^>]*>", " ", text).split()) for kind, text in found]


def test_settings_scores_and_curves(tiny, tmp_path):
    newer = LAUNCH | {"code": {"commit": "abcdef0123456", "changes": True, "digest": "d"}, "hardware": {"gpu": "H100"}}
    first, second = write_run(tmp_path / "a", tiny, 10), write_run(tmp_path / "b", tiny, 30, launch=newer, seed=1)
    third = write_run(tmp_path / "c", tiny, 20, **{"targets.dusk.flip": False})
    page, settings, scores, curves = compared(first, second, third)

    assert settings[0] == ["setting", "a", "b", "c"]
    assert ["commit", "", "abcdef0123 with changes", ""] in settings
    assert ["hardware", "8 x cuda", "8 x H100", "8 x cuda"] in settings
    assert settings[-3][0] == "torch version"
    assert settings[-2:] == [["seed", "0", "1", "0"], ["targets.dusk.flip", "true", "true", "false"]]
    assert scores[1:4] == [
        ["fog", "labels", "miou", "30.0", "40.0", "35.0"],
        ["fog", "labels", "iou_road", "10.0", "30.0", "20.0"],
        ["fog", "labels", "iou_sky", "50.0", "50.0", "50.0"],
    ]
    assert cells(page, "road") == [("", "10.0"), ("main", "30.0", "+20.0"), ("", "20.0", "+10.0")]
    assert cells(page, "AbsRel") == [("main", "0.100"), ("", "0.300", "+0.200"), ("", "0.200", "+0.100")]
    losses = [row[3:] for row in curves if row[:3] == ["b", "loss_sfm", "dusk.video"]]
    assert losses == [["1", "2.0"], ["3", "nan"], ["5", "-1.0"]]
    assert page.count("<img") == 4  # the loss, mIoU and both kinds of AbsRel


def test_scores_on_different_images_are_not_ranked(tiny, tmp_path):
    page = compared(write_run(tmp_path / "a", tiny, 10), write_run(tmp_path / "b", tiny, 30, images=3))[0]
    assert "do not compare" in page and "3 images of camvid test" in page
    assert cells(page, "road") == [("", "10.0"), ("", "30.0")]


def test_a_run_without_logged_scores_is_scored_once(tiny, tmp_path, capsys):
    first, second = (write_run(tmp_path / str(seed), tiny, seed=seed) for seed in (0, 1))
    assert "fog.val_labels cannot be scored" in compared(first, second)[0]
    trees.write_camvid(tmp_path / "camvid")
    assert len(compared(first, second, "--no_scoring")[2]) == 1

    scores = compared(first, second)[2]
    eval_seg.main(["--checkpoint", str(second), "--targets", "--json", str(tmp_path / "scores.json")])
    assert float(scores[1][4]) == json.loads((tmp_path / "scores.json").read_text())["mean_miou"] != float(scores[1][3])
    assert capsys.readouterr().out.count("images of fog.val_labels") == 2
    assert compared(first, second)[2] == scores and "Scoring" not in capsys.readouterr().out
    (second / runs.MODEL).write_bytes((first / runs.MODEL).read_bytes())
    assert compared(first, second)[2][1][3:] == [scores[1][3]] * 2


def test_names_stay_text_and_a_run_may_lack_its_model(tiny, tmp_path):
    odd = write_run(tmp_path / "=SUM(A1)<script>", tiny, 10, packs="@<b>x")
    begun = write_run(tmp_path / "begun", tiny)
    (begun / runs.MODEL).unlink()
    page, *tables = compared(odd, begun)
    assert "<script>" not in page and "<b>x" not in page and "no model yet" in page
    assert tables[0][0][1] == tables[2][1][0] == "'=SUM(A1)<script>" and ["packs", "'@<b>x", ""] in tables[0]


def test_logged_scores_need_no_torch(tiny, tmp_path):
    folders = [write_run(tmp_path / name, tiny, 10) for name in "ab"]
    code = "import sys; from perception.cli.compare import main; main(); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, *folders, "--out", tmp_path / "out.html"], check=True)


@pytest.mark.parametrize(
    ("names", "fault"), [(["a", "a/"], "at least two"), (["a", "b"], "not a run folder"), (["a", "base"], "The base")]
)
def test_what_is_not_two_runs_is_refused(names, fault, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=fault):
        compare.main(names)


def test_a_long_curve_is_thinned_to_means():
    steps, values = Curve(np.arange(1, 7), np.array([0.0, 2, 4, 6, 8, 12])).thinned(3)
    assert (steps.tolist(), values.tolist()) == ([1.5, 3.5, 5.5], [1, 5, 10])
