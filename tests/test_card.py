"""A memory card: hours of clips, damaged ones among them, and a run that must know them again."""

import os
import shutil

import numpy as np
import pytest
import yaml

from perception import runs
from perception.cli import pack, train
from perception.config.load import load_config, to_yaml
from perception.data.streams import open_streams
from perception.data.survey import load_surveyed_config
from perception_datasets import InputError
from perception_datasets.custom import card
from perception_datasets.custom.selection import Selection
from perception_datasets.io.video import Video
from tests.filming import SIZE, damage, drive, joined, view, write_frames, write_two_cameras, write_video
from tests.launching import same_tensors
from tests.test_footage import CAMERA, config_file, footage, numbers
from tests.test_media import gap

SMALL = {
    "sources": {"world": {"stills": {"world": {"frames": 1}}}},
    "model": {"encoder": {"name": "test_vit", "weights": "random"}, "pyramid": {"width": 16}},
    "sfm": {"pose_encoder": "test_resnet", "pose_weights": "random"},
    "stages": {"source": None, "warm_up": {"steps": 2}, "self_training": None},
}


def day(path, **more):
    return {"day": {"footage": path, "camera": CAMERA | {"tilt": 0}, "size": [96, 64]} | more}


def test_no_triplet_crosses_damage_and_all_bad_clips_are_named(tmp_path, capsys):
    damage(write_video(tmp_path / "card/2.mp4", drive(30), g="1"), 14)
    whole = write_video(tmp_path / "card/4.mkv", drive(20)).read_bytes()
    (tmp_path / "card/4.mkv").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "card/5.mp4").write_bytes((tmp_path / "card/2.mp4").read_bytes()[:9000])  # it never got its index
    (tmp_path / "card/1.mp4").touch(), (tmp_path / "card/3.mp4").touch()
    *_, video = open_streams(load_surveyed_config(config_file(tmp_path, day("card"), sources={"world": None})))
    said = capsys.readouterr().err
    assert all(said.count(f"card/{name}") == 1 for name in ("1.mp4", "2.mp4", "3.mp4", "4.mkv", "5.mp4"))
    own = [[int(x[-6:]) for x in video.reader.neighbour_keys(key)] for key in video.reader.keys if "2.mp4" in key]
    assert len(own) == 25 and not any(before < 14 <= after for before, after in own)
    assert any("4.mkv" in key for key in video.reader.keys)


def test_a_pause_parts_triplets_and_costs_no_others(tmp_path):
    times = [0.1 * k + 60 * (k >= 5) for k in range(10)]
    assert numbers(write_video(tmp_path / "a.mp4", drive(10), times=times))[:, 1].tolist() == [1, 2, 3, 6, 7, 8]


def test_frames_of_another_shape_are_left_out(tmp_path):
    reader = footage(joined(tmp_path / "a.ts", drive(4), drive(5, size=(96, 160))), video=False)
    assert len(reader) == 4 and "turns to 96x160" in reader.warnings[0]


def test_a_second_camera_is_announced_and_can_be_chosen(tmp_path):
    path = write_two_cameras(tmp_path / "a.mp4", drive(4), drive(4, start=50))
    first, second = (footage(path, video=False, selection=Selection(stream=k)) for k in (None, 1))
    assert gap(first.image(0), view(0)) < 20 and "video_stream: 1" in first.warnings[0]
    assert gap(second.image(0), view(50)) < 15 and not second.warnings


@pytest.fixture(scope="module")
def long_card(tmp_path_factory):
    """Twelve clips of 10 s. Only every third one moves, and the last of those is dark."""
    folder = tmp_path_factory.mktemp("long") / "card"
    for number in range(12):
        frames = drive(100, start=number) if number % 3 == 2 else [view(number)] * 100
        write_video(folder / f"{number}.mp4", [x // 2 for x in frames] if number == 11 else frames, g="10")
    return folder


def test_moving_stretches_from_all_over_the_card_fill_the_budget(long_card, monkeypatch):
    decoded, plain = [], Video._decoded
    monkeypatch.setattr(Video, "_decoded", lambda *args: (decoded.append(1) or frame for frame in plain(*args)))
    reader = footage(long_card, selection=Selection(frames=80))
    assert {key.partition("/")[0] for key in reader.keys} == {"2.mp4", "5.mp4", "8.mp4", "11.mp4"}
    assert len(set(reader.keys)) == len(reader) == 4 * 18 and len(decoded) < 600
    assert "4 moving stretches are used, from 4 of 12 clips. They hold 80 of 1,200 frames" in reader.notes[0]
    assert len(footage(long_card, selection=Selection(frames=240))) == 12 * 18


def test_a_long_folder_of_frames_is_bounded_too(tmp_path):
    reader = footage(write_frames(tmp_path / "frames", drive(250, 0.1)), video=False, selection=Selection(frames=60))
    assert 30 <= len(reader) <= 60 and np.array_equal(reader.image(0), view(0.1 * int(reader.keys[0][5:-4])))


@pytest.mark.parametrize("clock", ["restarts", "pauses.mp4", "pauses.mkv", "strides"])
def test_the_budget_counts_frames_whatever_the_clock_says(clock, tmp_path):
    if clock == "restarts":
        path = joined(tmp_path / "a.ts", *(drive(80, 0.1, start=10 * k) for k in range(3)))
    elif clock == "strides":  # a folder of frames has no clock, and these are too far apart to skip any
        path = write_frames(tmp_path / "frames", [view(k % 30) for k in range(240)])
    else:
        times = [k / 10 + 3600 * (k >= 100) for k in range(240)]
        path = write_video(tmp_path / clock, drive(240, 0.1), times=times, g="10")
    reader = footage(path, video=False, selection=Selection(frames=120))
    assert "They hold 120 of 240 frames" in reader.notes[0] and len(set(reader.keys)) == len(reader) > 50


def test_a_cut_clip_is_named_though_only_stretches_are_decoded(tmp_path):
    whole = write_video(tmp_path / "card/a.mkv", drive(100), g="10").read_bytes()
    (tmp_path / "card/b.mkv").write_bytes(whole[: len(whole) // 2])
    reader = footage(tmp_path / "card", selection=Selection(frames=20))
    assert reader.warnings == [f"{tmp_path}/card/b.mkv is cut short."]


def as_first_release_saved_it(run):
    saved = yaml.safe_load((run / runs.CONFIG).read_text())
    for domain in (*saved["sources"].values(), *saved["targets"].values()):
        del domain["footage_frames"], domain["video_stream"]
    (run / runs.CONFIG).write_text(yaml.safe_dump(saved, sort_keys=False))
    (run / runs.INPUTS).unlink()


@pytest.mark.parametrize("with_config", [False, True])
def test_a_run_and_a_pack_from_before_the_budget_keep_all_their_frames(with_config, tmp_path, monkeypatch):
    write_video(tmp_path / "a.mp4", drive(60), g="10")
    path, run, packs = str(config_file(tmp_path, day("a.mp4"), **SMALL)), tmp_path / "run", str(tmp_path / "packs")
    unbounded = ["--config", path, "--targets.day.footage_frames", "all", "--targets.day.video_stream", "best"]
    train.main([*unbounded, "--out", str(tmp_path / "whole"), "--no_report"])
    train.main([*unbounded, "--out", str(run), "--stop_after", "1"])
    pack.main([*unbounded, "--packs", packs])
    as_first_release_saved_it(run)
    monkeypatch.setattr(card, "BUDGET", 20)
    train.main(["--resume", "--out", str(run), "--no_report", *["--config", path] * with_config])
    assert same_tensors(run, tmp_path / "whole")
    assert [len(open_streams(load_surveyed_config(path, {"packs": x}))[-1].reader) for x in (packs, None)] == [58, 18]


def test_a_run_knows_its_clips_by_their_content(tmp_path):
    write_video(tmp_path / "card/a.mp4", drive(5)), write_video(tmp_path / "card/b.mp4", drive(5, start=9))
    path, run = str(config_file(tmp_path, day("card"), **SMALL)), str(tmp_path / "run")
    train.main(["--config", path, "--out", str(tmp_path / "whole"), "--no_report"])
    train.main(["--config", path, "--out", run, "--stop_after", "1"])
    shutil.copytree(tmp_path / "card", tmp_path / "moved", copy_function=shutil.copy)
    before = (tmp_path / "card/b.mp4").stat()
    os.utime(write_video(tmp_path / "card/b.mp4", drive(5, start=20)), ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(SystemExit, match=r"other files:\n  b\.mp4 has changed\nTo"):
        train.main(["--resume", "--out", run])
    train.main(["--resume", "--out", run, "--no_report", "--targets.day.footage", str(tmp_path / "moved")])
    assert same_tensors(tmp_path / "run", tmp_path / "whole")


def test_weights_that_cannot_be_had_fail_before_any_decoding_or_rendering(tmp_path):
    write_video(tmp_path / "a.mp4", drive(12))
    path = config_file(tmp_path, {"day": {"footage": "a.mp4", "camera": CAMERA}}, **SMALL)
    unmapped = ["--stages.warm_up.weights", "{points: 0, sfm: 1}"]
    for key, more in (
        ("--model.encoder.weights", []),
        ("--points.guide_weights", []),
        ("--sfm.pose_weights", unmapped),
    ):
        with pytest.raises(SystemExit, match="No weights file"):
            train.main(["--config", str(path), "--out", str(tmp_path / "run"), key, "absent", *more])
    assert not (tmp_path / "cache").exists()


def test_all_missing_datasets_are_named_before_any_rendering(tmp_path):
    with pytest.raises(InputError, match=r"(?s)kitti_semantics.*kitti_raw.*camvid"):
        open_streams(load_config("street-mini", {"data_root": str(tmp_path), "cache_dir": str(tmp_path / "cache")}))
    assert not list(tmp_path.glob("cache/world-*"))


def test_a_camera_that_is_added_to_a_saved_config_gets_its_own_world(tmp_path):
    write_frames(tmp_path / "frames", drive(1))
    (tmp_path / "saved.yaml").write_text(to_yaml(load_surveyed_config(config_file(tmp_path, day("frames")))))
    lorry = {"footage": "frames", "camera": CAMERA | {"mount_height": 2.6}}
    config = load_surveyed_config(
        config_file(tmp_path, {"lorry": lorry, "dusk": day("frames")["day"]}, base="saved.yaml")
    )
    worlds = {name: source.stills.world for name, source in config.sources.items()}
    assert {name: world.mount_height for name, world in worlds.items()} == {"world": 1.3, "world_lorry": 2.6}
    assert worlds["world"].seed != worlds["world_lorry"].seed


def test_a_tilt_that_cannot_be_measured_is_not_taken_for_level(tmp_path):
    write_frames(tmp_path / "photos", drive(1))
    path = config_file(tmp_path, {"day": {"photos": "photos", "camera": CAMERA, "size": [96, 64]}})
    world, _ = open_streams(load_surveyed_config(path, {"sources.world.stills.world.frames": 4}))
    assert len({world.reader.camera(index).tilt for index in range(4)}) == 4


def test_a_diagonal_field_of_view_follows_from_the_frames_shape(tmp_path):
    write_frames(tmp_path / "frames", [view(0, (160, 120))])
    camera = {"diagonal_fov": 90, "mount_height": 1.3}
    found = load_surveyed_config(config_file(tmp_path, day("frames", camera=camera, size=SIZE))).targets["day"].camera
    assert found.resolve((160, 120)).fx == pytest.approx(100)  # half of the diagonal


@pytest.mark.parametrize(
    ("name", "options", "blocks"), [("convnext_atto", {}, None), ("vit_base_patch14_dinov2", {"patch_size": 16}, 0)]
)
def test_an_encoder_of_another_family_starts_from_its_own_options(name, options, blocks, tmp_path):
    (tmp_path / "local.yaml").write_text("base: street-mini\nmodel: {encoder: {weights: small.safetensors}}")
    (tmp_path / "other.yaml").write_text(f"base: local.yaml\nmodel: {{encoder: {{name: {name}}}}}")
    flags = {"model.encoder.options.drop_path_rate": 0.1, "model.encoder.name": name}
    by_file, by_flags = load_config(tmp_path / "other.yaml"), load_config(tmp_path / "local.yaml", flags)
    encoder = by_file.model.encoder
    assert (encoder.options, encoder.trained_blocks, encoder.weights) == (options, blocks, "hub")
    assert by_flags.model.encoder.options == options | {"drop_path_rate": 0.1}
