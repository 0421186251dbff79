"""What prediction leaves on the disk: after another input, a signal, a full disk, and for long videos."""

import json
import shutil
import signal
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from PIL import Image

from perception import Predictor, runs
from perception.cli import train
from perception.inference import prediction, predictor
from perception.signals import INTERRUPTED
from perception_datasets.io.atomic import PARTIAL_FILES
from perception_datasets.io.identity import digest
from perception_datasets.io.video import Video
from tests.filming import drive, joined, video_frames, view, write_image, write_two_cameras, write_video
from tests.launching import start
from tests.test_cache import full_disk
from tests.test_card import SMALL, day
from tests.test_footage import FOV, config_file
from tests.test_predict import command, files, make_run, photo, pixels
from tests.test_signals import wait_for


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("run"))


@pytest.mark.parametrize("second", ["tue/clip.mp4", "mon/clip.mp4"])
def test_another_input_of_the_same_name_is_refused_unless_it_is_to_replace(run, tmp_path, second, capsys):
    out, flags = tmp_path / "out", ["--fov", 60, "--save", "labels", "overlay"]
    command(run, write_video(tmp_path / "mon/clip.mp4", drive(4)), out, *flags)
    monday, tuesday = files(out), write_video(tmp_path / second, drive(2, start=9))
    for more in (flags, ["--fov", 60, "--save", "depth"]):
        with pytest.raises(SystemExit, match="1 of 1"):
            command(run, tuesday, out, *more)
        assert files(out) == monday and "so it is kept" in capsys.readouterr().err
    command(run, tuesday, out, *flags, "--replace")
    assert len(list(out.glob("clip_predictions/*.png"))) == len(video_frames(out / "clip_overlay.mp4")) == 2


def test_predictions_whose_ledger_names_no_input_are_kept(run, tmp_path):
    old = photo(tmp_path / "out/x_labels.png", seed=1)
    (tmp_path / "out/.predictions").write_text(json.dumps([old.name, digest(old)]) + "\n")
    with pytest.raises(SystemExit, match="1 of 1"):
        command(run, photo(tmp_path / "x.png"), tmp_path / "out")
    command(run, tmp_path / "x.png", tmp_path / "out", "--replace")
    assert Image.open(old).mode == "L"


def test_labels_of_two_class_sets_never_share_a_folder(run, tmp_path):
    command(run, photo(tmp_path / "x.png"), tmp_path / "out")
    with pytest.raises(SystemExit, match="other classes"):
        command(make_run(tmp_path, classes="19"), photo(tmp_path / "y.png", seed=1), tmp_path / "out")
    command(tmp_path, tmp_path / "x.png", tmp_path / "out")
    assert len(json.loads((tmp_path / "out/classes.json").read_text())) == 19


def test_a_rerun_does_only_what_is_missing_even_after_a_torn_ledger(run, tmp_path, monkeypatch):
    for seed in range(4):
        photo(tmp_path / f"in/{seed}.png", seed=seed)
    command(run, tmp_path / "in", out := tmp_path / "out")
    whole, ledger = files(out), out / ".predictions"
    ledger.write_bytes(ledger.read_bytes()[:-30])
    (out / "0_labels.png").unlink()
    calls, plain = [], Predictor.plan
    monkeypatch.setattr(Predictor, "plan", lambda *args, **more: calls.append(1) or plain(*args, **more))
    for expected in (2, 2):
        command(run, tmp_path / "in", out)
        assert files(out) == whole and len(calls) == expected
    command(run, tmp_path / "in", out, "--size", 64, 64)
    assert len(calls) == 6


@pytest.mark.parametrize("kind", ["depth", "ply", "overlay", "maps"])
def test_a_full_disk_ends_the_job_and_leaves_only_whole_files(run, tmp_path, kind):
    source = write_video(tmp_path / "a.mp4", drive(6))
    command(run, source, tmp_path / "whole", "--fov", 60, "--save", kind)
    with pytest.raises(SystemExit, match="Make room on the disk"), full_disk(5000):
        command(run, source, tmp_path / "out", "--fov", 60, "--save", kind)
    assert set(files(tmp_path / "out")) == {"classes.json"} and not list(tmp_path.rglob(PARTIAL_FILES))
    command(run, source, tmp_path / "out", "--fov", 60, "--save", kind)
    assert files(tmp_path / "out") == files(tmp_path / "whole")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_videos_that_play_up_to_that_frame(run, tmp_path, number):
    source, out = write_video(tmp_path / "a.mp4", [view(0)] * 2000), tmp_path / "out"
    process = start(
        "tools/predict.py", source, "--out", out, "--checkpoint", run, "--save", "labels", "overlay", "heatmap"
    )
    wait_for((out / "a_predictions/000002_labels.png").exists, process)
    process.send_signal(number)
    said, done = process.communicate(timeout=60)[0], len(list(out.glob("*/*.png")))
    assert process.returncode == INTERRUPTED and "Traceback" not in said and f"first {done} frames" in said
    assert len(video_frames(out / "a_overlay.mp4")) == len(video_frames(out / "a_heatmap.mp4")) == done


def test_a_video_gives_videos_of_its_own_times_and_about_its_own_size(run, tmp_path):
    times = [k / 30 for k in range(30)] + [1 + k / 10 for k in range(10)] + [4, 4.1]
    source = write_video(tmp_path / "a.mp4", drive(42, size=(320, 192)), times=times, crf="28")
    command(run, source, tmp_path / "out", "--fov", 60)
    written = files(tmp_path / "out")
    assert set(written) == {"classes.json", "a_overlay.mp4", "a_heatmap.mp4"}
    assert sum(map(len, written.values())) < 1.5 * source.stat().st_size
    assert [x.time for x in Video(tmp_path / "out/a_overlay.mp4").frames()] == pytest.approx(times, abs=1e-3)


def test_frames_of_another_shape_are_never_stretched_and_compact_maps_hold_them_all(run, tmp_path):
    source, out = joined(tmp_path / "a.ts", drive(2), drive(1, size=(96, 160))), tmp_path / "out"
    command(run, source, out, "--fov", 60, "--save", "depth", "maps", "overlay")
    first, turned = (np.load(out / f"a_predictions/00000{k}_depth.npy") for k in (0, 2))
    expected = Predictor.load(run)(video_frames(source)[2], fov=np.degrees(2 * np.arctan(0.6 * np.tan(np.pi / 6))))
    assert np.allclose(turned, expected.depth, rtol=1e-4)
    assert video_frames(out / "a_overlay.mp4")[2][:, :40].max() < 20
    with h5py.File(out / "a_maps.h5") as maps:
        assert maps["time"][:].tolist() == pytest.approx([0, 0.1]) and maps["labels"].shape == maps["depth"].shape
        small = Image.fromarray(first).resize(maps["depth"].shape[:0:-1], Image.Resampling.NEAREST)
        assert np.allclose(maps["depth"][0], small, rtol=0.0045)
        assert maps["{}x{}/time".format(*expected.input_size)][:].tolist() == pytest.approx([0.2])


def test_two_cameras_of_one_file_keep_their_own_predictions(run, tmp_path, capsys):
    source = write_two_cameras(tmp_path / "a.mp4", drive(2), drive(3, start=50))
    command(run, source, tmp_path / "out")
    assert "--video_stream 1" in capsys.readouterr().out
    command(run, source, tmp_path / "out", "--video_stream", 1)
    assert [len(video_frames(tmp_path / f"out/{stem}_overlay.mp4")) for stem in ("a", "a_stream1")] == [2, 3]


def test_what_cannot_fit_is_refused_before_it_starts(run, tmp_path, monkeypatch):
    source = write_video(tmp_path / "a.mp4", drive(20))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1_000_000))
    with pytest.raises(SystemExit, match=r"about 0\.00123 GB.* 0\.001 GB free"):
        command(run, source, tmp_path / "out", "--fov", 60, "--save", "depth")
    assert not (tmp_path / "out").exists()
    command(run, source, tmp_path / "out", "--fov", 60)


def test_an_absurd_size_is_refused_and_a_photo_too_large_for_memory_costs_no_other(run, tmp_path, monkeypatch, capsys):
    photo(tmp_path / "in/big.png", (300, 200)), photo(tmp_path / "in/small.png")
    with pytest.raises(SystemExit, match="at most 16 megapixels, not 40000x20000"):
        command(run, tmp_path / "in", tmp_path / "out", "--size", 40000, 20000)
    plain = prediction.best_class
    monkeypatch.setattr(prediction, "best_class", lambda x, size: plain(x, (2**44, 1) if size[0] == 300 else size))
    with pytest.raises(SystemExit, match="1 of 2"):
        command(run, tmp_path / "in", tmp_path / "out")
    assert "big.png: it is too large for the memory" in capsys.readouterr().err
    assert (tmp_path / "out/small_labels.png").exists()


def test_a_runs_mask_travels_with_its_model_and_hides_only_its_own_cameras_pixels(tmp_path):
    write_video(tmp_path / "in/a.mp4", drive(4))
    hidden = np.zeros((96, 160), bool)
    hidden[72:, :80] = True
    write_image(tmp_path / "in/bonnet.png", ~hidden)
    hidden[:24] = True
    targets = day("a.mp4", mask={"image": "bonnet.png", "boxes": [[0, 0, 1, 0.25]]})
    train.main(
        ["--config", str(config_file(tmp_path / "in", targets, **SMALL)), "--out", str(tmp_path / "run"), "--no_report"]
    )
    shutil.rmtree(tmp_path / "in")
    model = Predictor.load(tmp_path / "run")
    for found in (model(view(0)), model(view(0), fov=FOV), model(view(0), fov=50, mask="day")):
        assert np.array_equal(found.labels == 255, hidden) and np.array_equal(found.depth == 0, hidden)
    for found in (model(view(0), mask=False), model(view(0), fov=50), model(view(0, (96, 160)), fov=FOV)):
        assert found.depth.all()
    command(tmp_path / "run", write_image(tmp_path / "x.png", view(0)), tmp_path / "out")
    assert np.array_equal(np.load(tmp_path / "out/x_depth.npy") == 0, hidden)


def test_a_run_stopped_before_its_agnostic_head_trains_labels_with_a_head_that_did(tiny, tmp_path):
    flags = ["--config", str(tiny), "--out", str(tmp_path), "--stages.warm_up.rates.agnostic_head", "0", "--resume"]
    for step, head in ((2, "dusk"), (3, "agnostic")):
        train.main([*flags, "--stop_after", str(step)])
        model = Predictor.load(tmp_path)
        assert np.array_equal(model(pixels(), None).confidence, model(pixels(), None, head=head).confidence)
        assert model.trained_head("fog") == head.replace("dusk", "fog")


def test_prediction_sees_a_targets_frames_at_the_size_that_scores_them(tmp_path):
    (tmp_path / runs.CONFIG).write_text("base: street-mini")
    assert predictor.input_size(runs.run_config(tmp_path), (1242, 375)) == (1120, 336)


def test_a_class_file_that_is_edited_labels_anew(tmp_path):
    run, found = make_run(tmp_path, classes="19"), []
    for text in ("{a: [flat, sky, nature], b: [vehicle, human]}", "{a: [vehicle, human], b: [flat, sky, nature]}"):
        (tmp_path / "mine.yaml").write_text(text)
        command(run, photo(tmp_path / "x.png"), tmp_path / "out", "--classes", tmp_path / "mine.yaml")
        found.append(np.asarray(Image.open(tmp_path / "out/x_labels.png")))
    assert (found[0] < 2).any() and np.array_equal(found[0] == 0, found[1] == 1)


def test_a_name_that_another_job_takes_after_the_check_is_refused(run, tmp_path, monkeypatch):
    def overtaken(*_):
        monkeypatch.undo()
        command(run, photo(tmp_path / "tue/x.png", (50, 50)), tmp_path / "out")
        return 0

    monkeypatch.setattr("perception.cli.jobs.predict.check_room", overtaken)
    with pytest.raises(SystemExit, match="1 of 1"):
        command(run, photo(tmp_path / "mon/x.png"), tmp_path / "out")
    assert Image.open(tmp_path / "out/x_labels.png").size == (50, 50)
