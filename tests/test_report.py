"""The report: its history across resumes, its figures, its readings and its text."""

import json
import shutil
import struct
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import yaml
from torch.utils.tensorboard import SummaryWriter

from perception import runs
from perception.cli import eval_depth, eval_seg, report, train
from perception.config.load import load_config
from perception.data.seen import Seen
from perception.evaluation.segmentation import LabelScores
from perception.inference.predictor import Prediction, Predictor
from perception.report.health import signals
from perception.report.probe import Frame, Probe
from perception.report.scores import ScoredSet, ScoredSets, score_run
from perception.runs.metrics import Curve, append_entry, log_entry, read_log, rewind
from perception_datasets.classes import class_set
from tests.filming import FOV, drive, write_video
from tests.launching import same_tensors

HOSTILE = r"<script>alert(1)<i> $\frac$ & 夜"
FOG = {"name": "world", "world": {"frames": 3, "looks": ["fog"]}}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.pictures, self.words = set(), [], [], []
        self.feed(path.read_text("utf-8"))
        self.text = " ".join(self.words)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]
        self.pictures += [value for key, value in attributes if key == "alt"]

    def handle_data(self, data):
        self.words += data.split()


def call(command, *words):
    command.main([str(word) for word in words])


@pytest.fixture(scope="module")
def folder(tiny, tmp_path_factory):
    """`run` has a source-only stage, was stopped twice and finished. `early` is it at the end of that stage."""
    torch.set_num_threads(1)
    folder, base = tmp_path_factory.mktemp("report"), load_config(tiny)
    stages = {"warm_up": {"weights": {"sfm": 0, "confusion": 0, "adversary": 0}}, "self_training": {"steps": 2}}
    stages[HOSTILE] = {"steps": 1, "weights": base.stages["warm_up"].weights}
    lost = {"name": "camvid", "root": str(folder / HOSTILE)}
    targets = {"fog": {"val_labels": FOG, "val_depth": FOG}, "dusk": {"val_labels": lost}}
    (folder / "run.yaml").write_text(yaml.safe_dump({"base": str(tiny), "stages": stages, "targets": targets}))
    run = folder / HOSTILE / "run"
    call(train, "--config", folder / "run.yaml", "--out", run, "--stop_after", 2)
    shutil.copytree(run, folder / "early")
    call(train, "--out", run, "--resume", "--stop_after", 3)
    assert not (run / runs.REPORT).exists()
    call(train, "--out", run, "--resume")
    return folder


@pytest.fixture(scope="module")
def run(folder):
    return folder / HOSTILE / "run"


def test_a_run_ends_with_a_page_that_needs_nothing_else(run):
    page = Page(run / runs.REPORT)
    assert all(link.startswith(("data:image/", "#")) for link in page.links)
    shown = {alt.partition(" of ")[0] for alt in page.pictures}
    assert {"labels before", "labels after", "depth before", "depth after", "Photometric loss, by step"} <= shown
    assert all(title in page.text for title in ("Agreement", "Pseudo-labels", "Domain accuracy", "Waiting for data"))


def test_names_and_paths_stay_text(run):
    page = Page(run / runs.REPORT)
    assert "script" not in page.tags
    assert f"self_training {HOSTILE}" in page.text and str(run) in page.text


def test_before_is_the_network_at_the_end_of_the_source_only_stages(folder, run):
    (before, notes), (early, _) = runs.load_tensors(run / runs.BEFORE), runs.load_tensors(folder / "early" / runs.MODEL)
    assert notes["step"] == 2 and all(torch.equal(before[key], early[key]) for key in early)


def test_scores_are_those_of_the_evaluation_commands(folder, run, tmp_path):
    figures = []
    for each in (folder / "early", run):
        call(eval_seg, "--checkpoint", each, "--targets", "fog", "--json", tmp_path / "labels.json")
        call(eval_depth, "--checkpoint", each, "--json", tmp_path / "depth.json")
        labels, depth = (json.loads((tmp_path / f"{kind}.json").read_text()) for kind in ("labels", "depth"))
        figures.append((labels["mean_miou"], depth["unscaled"]["rmse"]))
    (old_miou, old_rmse), (miou, rmse) = figures
    text = Page(run / runs.REPORT).text
    assert (
        f"3 images, protocol full-resolution {miou:.1f} {old_miou:.1f}" in text and f"{rmse:.3f} {old_rmse:.3f}" in text
    )
    assert "sampled" not in text.replace("partners: sampled", "")  # the page quotes the config


def test_a_missing_validation_set_costs_one_line(run):
    assert "The labels of dusk are not scored" in Page(run / runs.REPORT).text


def test_out_of_time_both_networks_are_scored_on_the_same_sample(run):
    network = Predictor.load(run)
    (depth,) = score_run(network.config, Seen(), {"before": network, "after": network}, seconds=0).depth
    assert (depth.images, depth.total) == (1, 3) and depth.scores["before"] == depth.scores["after"]


def test_a_stopped_run_without_log_or_frames_is_reported_too(folder, tmp_path):
    shutil.copy(folder / "early" / runs.MODEL, tmp_path)
    settings = yaml.safe_load((folder / "early" / runs.CONFIG).read_bytes())
    settings["targets"]["fog"]["stills"] = {"name": "camvid"}
    (tmp_path / runs.CONFIG).write_text(yaml.safe_dump(settings))
    call(report, tmp_path, "--seconds", 0, "--data_root", tmp_path / "nowhere")
    text = Page(tmp_path / runs.REPORT).text
    for words in ("step 2 of 5", "There is no “before”", "holds no log", "sampled: 1 of 3", "no pictures of fog"):
        assert words in text


@pytest.mark.parametrize("has_source", [True, False], ids=["own classes", "video alone"])
def test_own_footage_that_adapts_from_the_first_step(tiny, tmp_path, has_source):
    write_video(tmp_path / "<script>.mp4", drive(5))
    camera, mask = {"fov": FOV, "mount_height": 1.3}, {"boxes": [[0, 0.9, 1, 1]]}
    targets = {"dusk": None, "fog": None, "day": {"footage": "<script>.mp4", "camera": camera, "mask": mask}}
    targets["day"]["size"] = [96, 64]
    settings = {"base": str(tiny), "targets": targets, "stages": {"warm_up": None, "self_training": None}}
    settings["stages"]["only"] = {"steps": 1, "weights": {"sfm": 1, "pseudo_labels": int(has_source)}}
    if has_source:
        settings["classes"] = {f"a/b {HOSTILE}": "flat", "sky": None}
    else:
        settings |= {"sources": {"world": None}, "model": {"head": "none"}}
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(settings))
    call(train, "--config", tmp_path / "mine.yaml", "--out", tmp_path / "run")

    page = Page(tmp_path / "run" / runs.REPORT)
    assert "script" not in page.tags and "<script>.mp4: 3 triplets" in page.text
    assert "the untrained network" in page.text and "Agreement" not in page.text
    assert (f"a/b {HOSTILE}" in page.text) == ("Metres per frame" in page.text) == has_source


def test_a_failing_report_loses_nothing(run, tmp_path, capsys):
    copy = shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns(runs.REPORT))
    (copy / runs.BEFORE).write_bytes(b"cut")
    call(train, "--out", copy, "--resume", "--no_report")
    assert "report" not in capsys.readouterr().err.replace(str(copy), "")
    call(train, "--out", copy, "--resume")
    assert "The report failed" in capsys.readouterr().err and same_tensors(copy, run, runs.MODEL)


def test_the_log_forgets_what_a_killed_launch_wrote_after_its_checkpoint(tmp_path):
    for step, value in enumerate([1.0, np.nan, 3.0, 4.0], start=1):
        append_entry(tmp_path, log_entry(step, {"loss/a": value}))
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"step": 5, "lo')
    rewind(tmp_path, 2)
    append_entry(tmp_path, log_entry(3, {"loss/a": 13.0}))
    assert "NaN" not in (tmp_path / "metrics.jsonl").read_text()
    np.testing.assert_array_equal(read_log(tmp_path, 9)["loss"]["a"], [[1, 2, 3], [1, np.nan, 13]])


def test_so_does_a_log_that_is_only_in_tensorboard(tmp_path):
    (tmp_path / "tensorboard").mkdir()
    for launch, steps in enumerate([(1, 2, 3, 4, 5), (3, 5, 6, 7)]):
        with SummaryWriter(tmp_path / "new", purge_step=steps[0]) as writer:
            for step in steps:
                writer.add_scalar("loss/a", 10 * launch + step, step)
                writer.add_image("picture", torch.rand(3, 32, 32), step)
        (file,) = (tmp_path / "new").iterdir()
        cut_short = struct.pack("<QI", 50, 0) + b"half"
        (tmp_path / f"tensorboard/events.out.tfevents.{launch}").write_bytes(file.read_bytes() + cut_short)
        file.unlink()
    steps, values = read_log(tmp_path, 6)["loss"]["a"]
    assert (steps.tolist(), values.tolist()) == ([1, 2, 3, 5, 6], [1, 2, 13, 15, 16])


def curve(first, last=None, entries=6):
    return Curve(np.arange(1, entries + 1), np.repeat([first, first if last is None else last], entries // 2))


def healthy_log():
    log = {f"pseudo_share_{name}": {"fog": curve(1 / 7)} for name in class_set("7").names}
    levels = {"loss_sfm": 0.1, "metres_per_frame": 1, "depth_spread": 0.7, "pseudo_top_share": 0.4}
    log |= {what: {"fog": curve(level)} for what, level in (levels | {"rectification": 0.9}).items()}
    log["domain_accuracy"] = {"world": curve(0), "fog": curve(1)}  # always saying "target" tells nothing apart
    return log | {"time": {"step": curve(1), "waiting_for_data": curve(0.1)}}


def worries(tiny, log, probes=(), scores=None):
    return [
        signal.title
        for signal in signals(load_config(tiny), log, probes, scores or ScoredSets(), True)
        if signal.worries
    ]


@pytest.mark.parametrize(
    ("what", "stream", "values", "title"),
    [
        ("loss_sfm", "fog", curve(0.1, 0.12), "Photometric loss"),
        ("metres_per_frame", "fog", curve(0.01), "Metres per frame"),
        ("metres_per_frame", "fog", curve(1, 0.6), "Metres per frame"),
        ("depth_spread", "fog", curve(0.7, 0.1), "Depth spread"),
        ("pseudo_share_human", "fog", curve(0.02, 0.001), "Pseudo-labels"),
        ("pseudo_top_share", "fog", curve(0.9), "Pseudo-labels"),
        ("rectification", "fog", curve(0.3), "Rectification"),
        ("domain_accuracy", "world", curve(1), "Domain accuracy"),
        ("time", "waiting_for_data", curve(0.5), "Waiting for data"),
        ("loss_sfm", "fog", Curve(np.arange(7), np.array([1, 1, 1, np.nan, 1, 1, 1])), "Skipped steps"),
        ("loss_sfm", "fog", curve(0.1, 0.5, entries=2), None),
    ],
)
def test_each_fault_in_the_log_worries_its_own_signal(tiny, what, stream, values, title):
    log = healthy_log()
    log[what][stream] = values
    assert worries(tiny, log) == ([title] if title else [])


@pytest.mark.parametrize(
    ("labels", "confidence", "metres", "titles"),
    [
        ([0] * 5 + [1] * 4 + [2], 0.9, 11, []),
        ([0] * 5 + [1] * 4 + [2], 0.8, 11, ["Confidence"]),
        ([1] * 5 + [0] * 4 + [2], 0.9, 10, ["Agreement, before and after"]),
        ([0] * 5 + [1] * 5, 0.9, 10, ["Classes, before and after"]),
        ([0] * 5 + [1] * 4 + [2], 0.9, 7, ["Metric scale, before and after"]),
    ],
)
def test_each_harm_of_adaptation_worries_its_own_signal(tiny, labels, confidence, metres, titles):
    before = Prediction(np.array([[0] * 5 + [1] * 4 + [2]]), np.full((1, 10), 0.9), np.full((1, 10), 10.0))
    after = Prediction(np.array([labels]), np.full((1, 10), confidence), np.full((1, 10), metres))
    image, everywhere = np.zeros((1, 10, 3), np.uint8), np.ones((1, 10), bool)
    frame = Frame("frame", image, everywhere, {"before": before, "after": after})
    wild = Prediction(np.full((1, 10), 5), np.zeros((1, 10)), np.ones((1, 10)))
    bonnet = Frame("masked", image, ~everywhere, {"before": before, "after": wild})
    assert worries(tiny, {}, [Probe("fog", [frame, bonnet])]) == titles


@pytest.mark.parametrize(("human", "titles"), [(0.0, ["Classes that are found"]), (20.0, []), (None, [])])
def test_a_class_that_was_never_learnt_worries_though_its_share_never_fell(tiny, human, titles):
    scores = {"after": LabelScores(40, {"flat": 90.0, "human": human}, 1, 0)}
    assert worries(tiny, {}, scores=ScoredSets([ScoredSet(SimpleNamespace(name="fog"), 1, 1, scores, None)])) == titles
