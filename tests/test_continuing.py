"""Runs that start from a run: with new targets, new clips and new classes."""

import json
import shutil

import numpy as np
import pytest
import torch
import yaml
from PIL import Image

from perception import Predictor, runs
from perception.cli import eval_seg
from perception.cli.train import main
from perception.config.load import load_config
from perception.data.survey import load_surveyed_config
from perception.report.page import write_report
from perception.training.starting import build_network
from perception_datasets import IGNORE, InputError, class_set
from tests.test_coarse_labels import FINE, TINY, write_pair
from tests.test_training import logged, train

IMAGE = np.random.default_rng(0).integers(256, size=(64, 128, 3), dtype=np.uint8)
HALVES = np.repeat([[0, 1]], 64, axis=1).repeat(64, axis=0)


def write_yaml(path, **settings):
    path.write_text(yaml.safe_dump(settings))
    return path


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """`first` has trained on the target `day`, which has a camera, a mask and coarse labels to score on."""
    home = tmp_path_factory.mktemp("continuing")
    for seed, name in enumerate(("day", "night", "scored", "taught")):
        write_pair(home / name, HALVES, seed=seed)
    Image.fromarray(np.repeat([255, 0], [48, 16])[:, None].repeat(128, axis=1).astype(np.uint8)).save(home / "mask.png")
    day = {
        "photos": "day/images",
        "camera": {"fov": 70},
        "mask": {"image": "mask.png"},
        "val_labels": {"name": "labelled", "root": "scored", "table": {0: "flat", 1: "vehicle"}},
    }
    stages = {"source": {"steps": 2, "weights": {"pseudo_labels": 1, "source_depth": 0}}}
    write_yaml(
        home / "recipe.yaml", base=str(TINY), cache_dir=str(home / "cache"), model={"head_classes": "19"}, stages=stages
    )
    train(write_yaml(home / "first.yaml", base="recipe.yaml", targets={"day": day}), home / "first")
    return home


def chances(network, head="agnostic"):
    image = torch.from_numpy(IMAGE).permute(2, 0, 1)[None] / 255
    return network.eval()(image, None, head)["logits"][0].softmax(0).detach()


def test_coarse_labels_score_a_fine_run_in_their_own_classes(home, tmp_path):
    scores = []
    for flags in ([], ["--classes", "7"]):
        eval_seg.main(["--checkpoint", str(home / "first"), "--targets", "--json", str(tmp_path / "x.json"), *flags])
        scores.append(json.loads((tmp_path / "x.json").read_text())["targets"]["day"])
    assert scores[0] == scores[1] and tuple(scores[0]["iou"]) == class_set("7").names and scores[0]["miou"] > 0
    write_report(home / "first", tmp_path / "report.html")
    assert "</i>vehicle</th>" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("settings", [{"base": "first"}, {"base": "recipe.yaml", "init_from": "first"}])
def test_a_new_target_joins_the_earlier_one(home, tmp_path, monkeypatch, settings):
    monkeypatch.chdir(home)
    config = write_yaml(home / "next.yaml", **settings, targets={"night": {"photos": "night/images"}})
    before, after = Predictor.load("first"), Predictor.load(train(config, tmp_path / "run", "--stop_after", 0))
    assert after.config.targets["day"] == before.config.targets["day"]
    for head, origin in (("day", "day"), ("night", "agnostic")):
        assert torch.equal(chances(after.network, head), chances(before.network, origin))
    train(config, tmp_path / "run", "--resume")
    assert {"loss_pseudo_labels/day", "loss_pseudo_labels/night"} <= set(logged(tmp_path / "run")[-1])


def test_a_target_that_was_dropped_stays_dropped(home, tmp_path):
    night = f"{{photos: {home / 'night/images'}}}"
    flags = ["--init_from", home / "first", "--targets.day", "null", "--targets.night", night, "--stop_after", 0]
    main([str(word) for word in (*flags, "--out", tmp_path / "run")])
    assert list(runs.run_config(tmp_path / "run").targets) == ["night"]


def test_a_target_whose_files_are_gone_is_kept_and_trains_again_when_they_are_back(home, tmp_path, capsys):
    gone = [home / "day", home / "mask.png"]
    for path in gone:
        shutil.move(path, tmp_path)
    try:
        with pytest.raises(SystemExit, match="typo"):
            train(home / "first", tmp_path / "typo", "--targets.night.photos", home / "typo")
        second = train(home / "first.yaml", tmp_path / "second", "--init_from", home / "first")
        prediction = Predictor.load(second)(IMAGE, head="day")
    finally:
        for path in gone:
            shutil.move(tmp_path / path.name, path)
    assert "day is paused" in capsys.readouterr().err and "loss_pseudo_labels/day" not in logged(second)[-1]
    assert prediction.lens.fov == pytest.approx(70)
    assert prediction.input_size == runs.run_config(home / "first").targets["day"].size
    assert (prediction.labels[48:] == IGNORE).all() and (prediction.labels[:48] != IGNORE).all()
    assert "loss_pseudo_labels/day" in logged(train(second, tmp_path / "third"))[-1]


def test_a_new_class_leaves_the_others_as_they_were_and_is_then_learnt_and_kept(home, tmp_path):
    image = np.where(HALVES[..., None], (255, 128, 0), IMAGE).astype(np.uint8)
    write_pair(tmp_path / "cones", HALVES)
    Image.fromarray(image).save(tmp_path / "cones/images/a.png")
    config = write_yaml(
        tmp_path / "cones.yaml",
        base=str(home / "first"),
        add_classes={"cone": None, "marking": {"part_of": "road"}},
        sources={
            "mine": {"stills": {"name": "labelled", "root": "cones", "table": {0: "other", 1: "cone", 2: "marking"}}}
        },
    )
    before = chances(Predictor.load(home / "first").network)
    unfitted = chances(build_network(load_surveyed_config(config)))
    assert torch.equal(unfitted.argmax(0), before.argmax(0))
    run = train(config, tmp_path / "run", "--stop_after", 0)
    start = chances(Predictor.load(run).network)
    torch.testing.assert_close(start[:19] / start[:19].sum(0), before)

    train(config, run, "--resume")
    for head in ("agnostic", "day"):
        found = Predictor.load(run)(image, None, head=head, mask=False)
        is_cone = (found.labels == 19) & (found.confidence > 0.7)  # an untrained rest is too diffuse to outvote it
        assert (is_cone == HALVES).mean() > 0.85
    assert Predictor.load(run, classes=7).network.groups[::7] == [[0, 1, 20], [19]]
    later = load_config(home / "recipe.yaml", {"init_from": str(run), "add_classes": ["kerb"], "sources.mine.stills": {
        "name": "labelled", "root": str(tmp_path / "cones")}, "sources.mine.size": [64, 64]})  # fmt: skip
    assert class_set(later.classes).names == (*FINE.names, "cone", "marking", "kerb")
    cones = (chances(network)[19:21] for network in (Predictor.load(run).network, build_network(later)))
    torch.testing.assert_close(*(x[0] / x[1] for x in cones))


def test_classes_are_carried_by_name_and_divided_but_never_joined(home, tmp_path):
    plain = {"model.head_classes": None, "targets.day": None, "init_from": str(home / "first")}
    before = chances(Predictor.load(home / "first").network)
    kept = chances(build_network(load_config(TINY, plain | {"classes": {"sky": None, "street": "road"}})))
    torch.testing.assert_close(kept, before[[10, 0]] / before[[10, 0]].sum(0))
    with pytest.raises(InputError, match=r"flat joins road, sidewalk.*head_classes"):
        build_network(load_config(TINY, plain | {"classes": "7"}))

    coarse = train(TINY, tmp_path / "coarse", "--classes", 7, "--cache_dir", home / "cache", "--stop_after", 0)
    divided = build_network(load_config(TINY, {"init_from": str(coarse)}))
    divided.groups = FINE.groups(class_set("7"))
    torch.testing.assert_close(chances(divided), chances(Predictor.load(coarse).network))


def test_own_classes_start_from_the_19_that_they_cover(home):
    classes = {"drivable": ["road"], "car": None, "other_vehicle": ["vehicle"], "cone": {"colour": [255, 128, 0]}}
    classes["background"] = ["sidewalk", "construction", "object", "nature", "sky", "human"]
    mine = {"stills": {"name": "labelled", "root": str(home / "taught"), "table": {0: "drivable", 1: "cone"}}}
    config = load_surveyed_config(home / "first", {"classes": classes, "sources.mine": mine})
    before, after = chances(Predictor.load(home / "first").network), chances(build_network(config))
    torch.testing.assert_close(after[2] / after[0], before[14:].sum(0) / before[0])
    assert (after[3] < after.amax(0)).all()


def test_masks_of_indices_are_not_renumbered_in_silence(home, tmp_path):
    write_pair(tmp_path / "mine", 13 * HALVES)
    stills = f"{{name: labelled, root: {tmp_path / 'mine'}}}"
    run = train(home / "first", tmp_path / "run", "--sources.mine.stills", stills, "--stop_after", 0)
    with pytest.raises(InputError, match="numbers its classes differently"):
        build_network(load_config(run, {"classes": "7"}))
