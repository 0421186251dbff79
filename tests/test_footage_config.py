"""From a short config for a user's own files to a complete one: sizes, tilt and worlds."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from perception.cli import train
from perception.config.load import differences, load_config, load_settings, to_yaml
from perception.data.survey import load_surveyed_config
from perception_datasets.custom import card
from perception_datasets.errors import InputError
from tests.filming import SIZE, drive, view, write_frames, write_video
from tests.test_footage import CAMERA, config_file


def test_kittis_camera_gives_these_sizes_and_the_control_differs_only_in_weights(tmp_path):
    write_frames(tmp_path / "frames", [np.zeros((375, 1242, 3), np.uint8)])
    targets = {"day": {"footage": "frames", "camera": {"fov": 81.4, "mount_height": 1.65}}}
    config = load_surveyed_config(config_file(tmp_path, targets))
    world, day = config.sources["world"], config.targets["day"]
    assert (world.size, world.crop, world.scale) == ((1232, 368), (208, 336), (0.92, 1.1))
    assert (day.size, day.crop) == ((1120, 336), (240, 336))
    assert (config.init_from, config.classes, list(config.stages)) == (
        "base",
        "19",
        ["source", "warm_up", "self_training"],
    )
    control = load_surveyed_config(config_file(tmp_path, targets, base="footage-source-only"))
    assert all(".weights." in key for key in differences(config, control))
    assert not any(control.weighs(loss) for loss in ("points", "sfm", "pseudo_labels", "distillation"))
    other = load_surveyed_config(config_file(tmp_path, targets, model={"encoder": {"name": "resnet18"}}))
    assert other.init_from is None and other.model.pyramid.kind == "fpn" and other.stages["source"].steps > 0


def test_each_distinct_camera_gets_a_world_and_the_saved_config_needs_no_file(tmp_path, monkeypatch):
    folder = tmp_path / "mes vidéos"
    write_frames(folder / "a/b", drive(1))
    (folder / "c.yaml").write_text("{fx: 100, fy: 100, cx: 70, cy: 40, width: 160, height: 96, k1: -0.1}")
    low = {"photos": "..\\mes vide\u0301os\\a\\b", "camera": {"file": "c.yaml", "mount_height": 0.5}}
    targets = {"day": {"photos": "a", "camera": CAMERA}, "dusk": {"photos": "a", "camera": CAMERA}, "low": low}
    monkeypatch.chdir(tmp_path)
    config = load_surveyed_config(config_file(Path("mes vidéos"), targets), {"sources.world.stills.world.frames": 10})
    worlds = {name: source.stills.world for name, source in config.sources.items()}
    assert {name: (w.frames, w.mount_height, w.camera.cx) for name, w in worlds.items()} == {
        "world_day": (5, 1.3, 79.5),
        "world_low": (5, 0.5, 70),
    }
    assert config.targets["low"].camera.resolve((320, 192)).distortion[0] == -0.1
    assert config.targets["low"].stills.root == str(folder / "a/b")
    assert not any(stage.weights.get("sfm") for stage in config.stages.values())
    shutil.rmtree(folder)
    (tmp_path / "config.yaml").write_text(to_yaml(config))
    assert load_config(tmp_path / "config.yaml") == config


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"camera": None}, "targets.day needs its `camera`"),
        ({"camera": {"fov": 80}}, "needs `mount_height`"),
        ({"camera": {"fov": 1.4}}, "camera: fov is 1.4"),
        ({"camera": {"fov": 80, "mount_height": 165}}, "mount_height is 165"),
        ({"camera": {"fov": 80, "height": 1.65}}, "camera.height"),
        ({"camera": {"fvo": 80}}, "camera.fvo: no such setting"),
        ({"camera": {"fx": 1.08, "cx": 958, "fy": -1}}, "targets.day.camera: fx = 1.08.*fy = -1.*cx = 958"),
        ({"camera": {"fx": 500, "width": 640, "height": 480}}, "another shape"),
        ({"mask": {"boxes": [[0, 900, 1920, 1080]]}}, "fractions of the frame"),
        ({"footage": "empty"}, "Expected videos or frames in .*empty"),
        ({"footage": "absent.mp4"}, "absent.mp4, but there is none"),
        ({"footage": 2024}, "in quotes"),
    ],
)
def test_a_bad_target_is_refused_by_field(changes, message, tmp_path):
    write_frames(tmp_path / "frames", drive(1)), (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match=message):
        load_surveyed_config(config_file(tmp_path, {"day": {"footage": "frames", "camera": CAMERA} | changes}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a0: &a0 [x]\n" + "".join(f"a{k + 1}: &a{k + 1} [*a{k}, *a{k}, *a{k}]\n" for k in range(25)), "20,000 values"),
        ("a: &a {b: *a}", "20,000 values"),
        ("a: " + "[" * 500, "30 levels"),
        ('data_root: "C:\\Users"', "single quotes"),
        ("base: footage", "no target has one"),
        ("base: demo\nclasses: [road, cone]", "no source teaches the class cone"),
        ("base: demo\nclasses: {a: road, b: [road]}", "a and b both cover road"),
        ("base: demo\nclasses: {a: road, b: lorry}", "b covers lorry"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused(text, message, tmp_path):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_surveyed_config(tmp_path / "mine.yaml")


@pytest.mark.parametrize(("degrees", "given"), [(6, {}), (-4, {}), (0, {"tilt": 3})])
def test_the_world_is_rendered_at_the_tilt_that_the_footage_shows(tmp_path, degrees, given):
    write_video(tmp_path / "a.mp4", [view(0.3 * k, tilt=np.radians(degrees)) for k in range(14)])
    targets = {"day": {"footage": "a.mp4", "camera": CAMERA | given, "size": list(SIZE)}}
    world = load_surveyed_config(config_file(tmp_path, targets)).sources["world"].stills.world
    assert world.tilt == pytest.approx(given.get("tilt", degrees), abs=1)


def test_loading_settings_opens_no_footage_and_a_survey_is_made_once(tmp_path, monkeypatch, capsys):
    path = config_file(tmp_path, {"day": {"footage": "a.mp4", "camera": CAMERA}})
    assert load_settings(path)["targets"]["day"]["video"]["root"] == str(tmp_path / "a.mp4")  # which does not exist
    assert list(tmp_path.iterdir()) == [path]

    def printed():
        train.main(["--config", str(path), "--print_config"])
        return yaml.safe_load(capsys.readouterr().out)["targets"]["day"]

    write_video(tmp_path / "a.mp4", [view(0.3 * k, tilt=np.radians(6)) for k in range(14)])
    day = printed()
    assert day["camera"]["tilt"] == pytest.approx(6, abs=1.5) and day["size"] == [800, 480]
    with monkeypatch.context() as patch:
        patch.setattr(card, "measure_tilt", None)
        assert printed() == day
    write_video(tmp_path / "a.mp4", [view(0.3 * k, tilt=np.radians(-4)) for k in range(14)])
    assert printed()["camera"]["tilt"] == pytest.approx(-4, abs=1.5)
