"""A student learns from its teacher's answers for the targets' frames, and from nothing else of the targets."""

import shutil

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from perception import Predictor, runs
from perception.config.input_size import input_size
from perception.config.run import Domain
from perception.data.augment import zoom_and_crop
from perception.data.seen import load_seen
from perception.data.streams import open_streams
from perception.ranks import Ranks
from perception.report.page import write_report
from perception.training import teaching
from perception_datasets import IGNORE, Camera, Sample
from perception_datasets.world import WorldReader
from tests.filming import FOV, SIZE, drive, write_frames
from tests.launching import same_tensors
from tests.test_training import logged, train

SMALL = ["--model.encoder.name", "test_resnet", "--model.encoder.weights", "random", "--model.pyramid.width", 16]
SMALL += ["--stages.teaching.steps", 4, "--teaching.frames", 4, "--log_every", 1, "--threads", 1]


def student(home, name, *flags, teacher="teacher"):
    own = ["--teacher", home / teacher, "--cache_dir", home / "cache", "--sources.world.stills.world.frames", 1]
    return train("footage-student", home / name, *own, *SMALL, *flags)


@pytest.fixture(scope="module")
def home(tiny, tmp_path_factory):
    """`teacher` has trained on frames whose lowest quarter is masked, and `student` has learnt from it."""
    home = tmp_path_factory.mktemp("student")
    write_frames(home / "clip", drive(8))
    mask = np.full(SIZE[::-1], 255, np.uint8)
    mask[-SIZE[1] // 4 :] = 0
    Image.fromarray(mask).save(home / "mask.png")
    day = {"footage": "clip", "camera": {"fov": FOV, "mount_height": 1.3, "tilt": 0}, "mask": {"image": "mask.png"}}
    settings = {"base": str(tiny), "targets": {"day": day | {"size": [128, 96], "batch": 2}, "dusk": None, "fog": None}}
    (home / "teacher.yaml").write_text(yaml.safe_dump(settings))
    train(home / "teacher.yaml", home / "teacher", "--stages.self_training.steps", 0)
    student(home, "student")
    return home


def test_the_student_takes_its_teachers_targets_and_classes(home):
    ours, theirs = (runs.run_config(home / name) for name in ("student", "teacher"))
    assert ours.classes == theirs.classes == "7"
    for key in ("video", "camera", "mask", "size"):
        assert getattr(ours.targets["day"], key) == getattr(theirs.targets["day"], key)
    assert {"loss_teacher_labels/day.taught", "loss_teacher_depth/day.taught"} <= set(logged(home / "student")[0])
    assert Predictor.load(home / "student")(drive(1)[0]).camera_source == "run"


def test_it_is_taught_what_the_teacher_predicts_and_each_frame_is_labelled_once(home, monkeypatch):
    config, teacher = runs.run_config(home / "student"), Predictor.load(home / "teacher")
    monkeypatch.setattr(teaching, "_answer", lambda *_: pytest.fail("labelled again"))
    with teaching.taught(config, open_streams(config), Ranks()) as (stream,):
        sample = stream.reader.sample(2, {"labels", "depth"}, (128, 96))
    expected = teacher(sample.image, sample.camera, mask=False)
    assert len(stream.reader) == 4 and sample.camera.fov == pytest.approx(FOV)
    assert (sample.labels[:64] == expected.labels[:64]).all()
    assert sample.depth[:64] == pytest.approx(expected.depth[:64], rel=1e-3)
    assert (sample.labels[74:] == IGNORE).all() and not sample.depth[74:].any()


def test_a_targets_own_labels_and_depth_are_not_read(home, tiny, monkeypatch):
    for name in ("labels", "depth"):
        monkeypatch.setattr(WorldReader, name, lambda *_: pytest.fail("read a target's truth"))
    stages = {"warm_up": None, "self_training": None}
    stages["teaching"] = {"steps": 2, "weights": {"teacher_labels": 1, "teacher_depth": 1}}
    settings = {"base": str(tiny), "teacher": "teacher", "sources": {"world": None}, "stages": stages}
    (home / "worlds.yaml").write_text(yaml.safe_dump(settings))
    taught = {tag for tag in logged(train(home / "worlds.yaml", home / "worlds"))[0] if tag.startswith("loss_")}
    assert taught == {f"loss_teacher_{x}/{target}.taught" for x in ("labels", "depth") for target in ("dusk", "fog")}
    # What trained the teacher is not scored as unseen.
    seen = [load_seen(home / name, runs.run_config(home / name)).unlabelled for name in ("worlds", "teacher")]
    assert len(seen[0]) and (seen[0] == seen[1]).all()


def test_it_resumes_exactly_with_a_moved_teacher_and_not_with_another(home):
    run = student(home, "stopped", "--stop_after", 2)
    shutil.copytree(home / "teacher", home / "moved")
    shutil.copytree(home / "teacher", home / "other")
    shutil.copy(home / "student" / runs.MODEL, home / "other")
    with pytest.raises(SystemExit, match="The teacher has changed"):
        student(home, "stopped", "--resume", teacher="other")
    student(home, "stopped", "--resume", teacher="moved")
    assert same_tensors(run, home / "student")


def test_its_own_footage_is_seen_at_the_size_that_it_trained_at(home):
    config = runs.run_config(home / "student")
    config.targets["day"].size = (256, 64)
    assert input_size(config, SIZE, Camera.from_fov(FOV, SIZE)) == (256, 64)


def test_the_report_compares_it_with_its_teacher(home, tmp_path):
    write_report(home / "student", tmp_path / "report.html")
    assert "<b>Before</b> is the teacher" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("preset", "flags", "message"),
    [
        ("footage-student", [], "needs a teacher"),
        ("street-mini-student", [], "needs a teacher"),
        ("footage-student", ["--teacher", "base"], "base: footage-student"),
        ("footage-student", ["--teacher", "runs/mistyped"], "mistyped is not a run folder"),
        ("demo", ["--teacher", "base"], "No stage weighs teacher_labels"),
    ],
)
def test_a_missing_or_unused_teacher_is_named(tmp_path, preset, flags, message):
    with pytest.raises(SystemExit, match=message):
        train(preset, tmp_path / "run", *flags)


def test_rare_crops_find_a_small_thing():
    labels = np.zeros((128, 1024), np.uint8)
    labels[40:70, 900:912] = 5
    sample = Sample(np.zeros((128, 1024, 3), np.uint8), Camera.from_fov(90, (1024, 128)), labels)
    shown = {}
    for share in (0, 1):
        domain, rng = Domain((1024, 128), crop=(64, 64), rare_crops=share), np.random.default_rng(0)
        shown[share] = np.mean([zoom_and_crop(sample, domain, rng).labels.any() for _ in range(50)])
    assert shown[0] < 0.2 and shown[1] > 0.8


@given(st.floats(0.6, 1.6), st.floats(0, 1), st.floats(0, 1))
def test_resizing_a_crop_alone_gives_the_crop_of_the_resized_sample(zoom, across, down):
    image = drive(1)[0]
    rows, columns = np.indices(image.shape[:2], np.float32)
    sample = Sample(image, Camera.from_fov(FOV, SIZE), depth=rows + columns)
    size = round(zoom * SIZE[0]), round(zoom * SIZE[1])
    window = round(across * (size[0] - 40)), round(down * (size[1] - 30)), (40, 30)
    ours, plain = sample.resized_and_cropped(size, *window), sample.resized(size).cropped(*window)
    assert ours.camera == plain.camera and np.abs(ours.image.astype(int) - plain.image).max() <= 2
    assert np.abs(ours.depth - plain.depth).max() <= 2 and (ours.depth == plain.depth).mean() > 0.5
