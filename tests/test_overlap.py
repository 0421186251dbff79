"""No score counts an image that the run trained on as unseen."""

import json
import shutil

import numpy as np
import pytest

from perception.cli import eval_depth, eval_seg, train
from perception.config.load import load_config
from perception.data.seen import thumbnails
from perception.data.streams import open_streams
from perception_datasets import DatasetSpec, InputError, class_set, resize_image
from perception_datasets.catalogue import open_dataset
from perception_datasets.thumbnails import are_among
from tests.filming import drive, view, write_image, write_video
from tests.test_card import SMALL, day
from tests.test_footage import FOV, config_file


def test_a_scored_world_has_its_own_streets_by_default_and_may_not_be_given_the_sources(tiny):
    scored = {"targets.fog.val_labels": {"name": "world", "world": {"frames": 1}}}
    config = load_config(tiny, scored)
    assert config.targets["fog"].val_labels.world.seed != config.sources["world"].stills.world.seed
    with pytest.raises(InputError, match=r"world\.stills trains on the streets that fog\.val_labels scores"):
        open_streams(load_config(tiny, scored | {"targets.fog.val_labels.world.seed": 0}))


@pytest.mark.parametrize("has_record", [True, False])
def test_a_frame_of_the_footage_is_known_in_another_folder_size_and_format(has_record, tmp_path, capsys):
    write_video(tmp_path / "a.mp4", drive(5), crf="23")
    for name, metres in (("seen", 0.6), ("unseen", 20)):
        write_image(tmp_path / f"set/images/{name}.jpg", resize_image(view(metres), (320, 192)))
        write_image(tmp_path / f"set/masks/{name}.png", np.full((192, 320), 1, np.uint8))
        write_image(tmp_path / f"set/depth/{name}.png", np.full((192, 320), 2560, np.uint16))
    run, scores = tmp_path / "run", tmp_path / "scores.json"
    train.main(["--config", str(config_file(tmp_path, day("a.mp4"), **SMALL)), "--out", str(run), "--no_report"])
    (tmp_path / "a.mp4" if has_record else run / "seen.npz").unlink()
    shutil.rmtree(tmp_path / "cache")
    flags = ["--checkpoint", str(run), "--folder", str(tmp_path / "set"), "--json", str(scores), "--fov", str(FOV)]
    eval_seg.main(flags)
    found = json.loads(scores.read_text())
    assert found["targets"]["set"]["images"] == 1 and found["protocol"]["sets"]["set"]["left_out"] == ["seen"]
    eval_depth.main(flags)
    protocol = json.loads(scores.read_text())["protocol"]
    assert (protocol["images"], protocol["own_footage"]) == (2, 1)
    assert "1 image(s) are the run's own unlabelled footage" in capsys.readouterr().out


def test_two_of_kittis_labelled_images_are_frames_of_the_training_drive(real_data, tmp_path):
    def opened(*spec, video=False):
        options = {"data_root": real_data, "cache_dir": tmp_path, "classes": class_set("7"), "size": (64, 64)}
        return open_dataset(DatasetSpec(*spec), video=video, **options)

    scored, drive = opened("kitti_semantics", "training"), opened("kitti_raw", "mini_train_files.txt", video=True)
    shared = are_among(thumbnails(scored, tmp_path), thumbnails(drive, tmp_path))
    assert [scored.keys[index][-9:] for index in np.flatnonzero(shared)] == ["000002_10", "000003_10"]
