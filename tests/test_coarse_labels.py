"""Labels that are coarser than a run's classes, and classes that a source cannot know."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from perception.config.load import load_config
from perception.config.run import Domain
from perception.data.streams import Stream
from perception.data.survey import load_surveyed_config
from perception.losses.segmentation import balancing_weights
from perception.models.regroup import Regroup
from perception.training.terms.source import LabelError, SourceLabels
from perception_datasets import IGNORE, DatasetSpec, InputError, class_set
from perception_datasets.catalogue import dataset_classes
from perception_datasets.classes import OwnClass
from perception_datasets.custom.labelled import Labelled
from perception_datasets.custom.preprocessing import Preprocessor

TINY = Path(__file__).with_name("tiny-base.yaml")
FINE = class_set("19")
ADDED = [*map(OwnClass, FINE.names), OwnClass("cone"), OwnClass("marking", part_of="road")]
NAMES = class_set(ADDED).names


def labelled(*labels):
    return DatasetSpec("labelled", root="mine", table={str(raw): label for raw, label in enumerate(labels)})


def write_pair(folder, mask, name="a", seed=0):
    image = np.random.default_rng(seed).integers(256, size=(*mask.shape, 3))
    for kind, pixels in (("images", image), ("masks", mask)):
        (folder / kind).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(folder / kind / f"{name}.png")


def groups_of(spec):
    classes = class_set(ADDED)
    told = dataset_classes(spec, classes)
    return {name: {NAMES[k] for k in group} for name, group in zip(told.names, classes.groups(told), strict=True)}


def test_each_dataset_tells_its_own_classes_apart():
    assert dataset_classes(DatasetSpec("camvid"), FINE) is class_set("7")
    assert dataset_classes(labelled("flat", "sky", "ignore"), FINE) is class_set("7")
    assert dataset_classes(labelled("road", "car"), FINE) is FINE
    assert dataset_classes(DatasetSpec("kitti_semantics"), class_set(ADDED)) is FINE
    mixed = groups_of(labelled("car", "vehicle", "cone"))
    assert mixed["vehicle"] == {"truck", "bus", "train", "motorcycle", "bicycle"}
    assert (mixed["car"], mixed["cone"], mixed["road"]) == ({"car"}, {"cone"}, {"road", "marking"})
    assert groups_of(labelled("other", "cone")) == {"other": set(NAMES) - {"cone"}, "cone": {"cone"}}


def test_a_label_that_cuts_across_a_class_is_refused():
    classes = class_set([OwnClass("road"), OwnClass("background", ["sidewalk", "sky"])])
    with pytest.raises(InputError, match=r"table of mine.*background"):
        dataset_classes(labelled("flat"), classes)


def source(spec, labels=((0,),)):
    reader = type("Reader", (list,), {"sample": lambda *_: SimpleNamespace(labels=np.array(labels))})([0])
    reader.offers = frozenset({"labels"})
    return Stream("mine", Domain((64, 64), spec), True, False, reader)


@pytest.mark.parametrize(
    ("spec", "label", "right", "unknown"),
    [
        (DatasetSpec("camvid"), "person", ["person", "rider"], ["cone"]),
        (DatasetSpec("world"), "road", ["road", "marking"], ["cone"]),
        (DatasetSpec("world"), "sky", ["sky"], ["cone"]),
        (labelled("flat", "cone"), "road", ["road", "sidewalk", "marking"], []),
        (labelled("road", "marking"), "road", ["road"], ["cone"]),
    ],
)
def test_a_label_teaches_what_it_covers_and_nothing_of_what_it_cannot_know(spec, label, right, unknown):
    config = load_config(TINY, {"add_classes": {"cone": None, "marking": {"part_of": "road"}}, "sources.mine": {
        "stills": {"name": "labelled", "root": "mine"}, "size": [64, 64]}})  # fmt: skip
    logits = torch.randn(1, len(NAMES), 1, 1, requires_grad=True)
    error = LabelError(config, source(spec))([logits], torch.tensor([[[NAMES.index(label), IGNORE]]]))
    chance = dict(zip(NAMES, logits.flatten().softmax(0), strict=True))
    expected = -(sum(chance[name] for name in right) / (1 - sum(chance[name] for name in unknown))).log()
    assert error.flatten().tolist() == pytest.approx([expected.item(), 0], rel=1e-4)
    error.sum().backward()
    assert [name for name, pull in zip(NAMES, logits.grad.flatten(), strict=True) if pull == 0] == unknown


def test_worlds_do_not_drown_a_labelled_folder():
    streams = [source(DatasetSpec("world")) for _ in range(4)] + [source(labelled("road", "sky"))]
    term = SourceLabels(load_config(TINY), SimpleNamespace(head_names=["agnostic"]), streams)
    assert [term.share(stream) for stream in streams] == [0.25] * 4 + [1]


def test_rare_classes_weigh_more_within_a_limit():
    pixels = torch.tensor([3600.0, 900, 1, 0])
    weights = balancing_weights(pixels, 5)
    assert (weights / weights[0]).tolist() == pytest.approx([1, 2, 5, 5])
    assert weights @ pixels / pixels.sum() == pytest.approx(1)


def test_a_group_is_as_likely_as_its_members_however_far_below_the_rest():
    logits = torch.tensor([500.0, 0, 0, 7])[None, :, None, None]
    assert Regroup([[1, 2], [0]], 4)(logits).flatten().tolist() == pytest.approx([np.log(2), 500])


def test_indices_that_may_be_of_the_seven_classes_need_a_table(tmp_path):
    write_pair(tmp_path, np.array([[0, 4, 6, 255]]))
    with pytest.raises(InputError, match='`table: "7"`'):
        Labelled(tmp_path, None, FINE, Preprocessor())
    for name, expected in ((7, ["road", "sky", "car"]), ("19", ["road", "fence", "traffic light"])):
        stills = {"name": "labelled", "root": str(tmp_path), "table": name}
        table = load_config(TINY, {"sources.mine": {"stills": stills, "size": [64, 64]}}).sources["mine"].stills.table
        assert Labelled(tmp_path, table, FINE, Preprocessor()).labels(0).tolist() == [
            [*map(FINE.names.index, expected), IGNORE]
        ]
    write_pair(tmp_path, np.array([[0, 13, 6, 255]]))
    assert Labelled(tmp_path, None, FINE, Preprocessor()).labels(0).tolist() == [[0, 13, 6, 255]]


def test_coarse_weights_go_to_the_fine_classes():
    config = load_config(TINY, {"source_labels.class_weights": {"human": 2, "rider": 3}})
    assert config.source_labels.class_weights == {"person": 2, "rider": 3}


def test_a_bare_labelled_source_is_seen_as_its_target_is(tmp_path):
    write_pair(tmp_path, np.full((90, 200), 13))
    folder = {"stills": {"name": "labelled", "root": str(tmp_path)}}
    photos = {"photos": str(tmp_path / "images"), "camera": {"fov": 110}}
    alone = load_surveyed_config(TINY, {"sources.mine": folder}).sources["mine"]
    config = load_surveyed_config(TINY, {"sources.mine": folder, "targets.day": photos})
    assert (alone.size, alone.crop, alone.jitter, alone.flip) == ((112, 64), None, 0, False)
    assert config.sources["mine"].size == config.targets["day"].size != alone.size
