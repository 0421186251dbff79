"""Every reader on a small tree in its official format, and on the ways such a tree goes wrong."""

import json
import pickle
import shutil

import numpy as np
import pytest
from PIL import Image

from perception_datasets.catalogue import READERS, open_dataset, reader_class
from perception_datasets.classes import IGNORE, class_set
from perception_datasets.errors import InputError
from perception_datasets.spec import DatasetSpec
from tests import trees
from tests.trees import FRAMES, METRES, PARTS, SIZE, paint, save

LABELLED = [name for name in READERS if "labels" in reader_class(name).holds]


def opened(root, name, split=None, classes="7", video=False):
    return open_dataset(
        DatasetSpec(name, split),
        data_root=root,
        cache_dir=root / "cache",
        classes=class_set(classes),
        size=SIZE,
        video=video,
    )


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    return trees.write_all(tmp_path_factory.mktemp("data"))


@pytest.fixture
def own(pristine, tmp_path):
    """Copies one dataset to where a test may spoil it."""

    def copy(name):
        for folder in ("splits", "kitti_raw" if name == "kitti_improved" else name):
            shutil.copytree(pristine / folder, tmp_path / folder)
        return tmp_path

    return copy


@pytest.mark.parametrize(
    ("name", "split", "count"),
    [
        ("bdd100k", None, 5), ("bdd100k", "val", 5), ("camvid", None, 10), ("camvid", "train_dusk", 5),
        ("camvid", "test_day", 5), ("camvid", "val", 5), ("cityscapes", None, 5), ("cityscapes", "val", 5),
        ("gta5", None, 5), ("idd", None, 10), ("idd", "val", 10), ("kitti_improved", None, 3),
        ("kitti_raw", "eigen", 5), ("kitti_semantics", None, 5), ("mapillary", None, 5),
        ("mapillary", "val", 5), ("synthia", None, 5), ("vkitti1", None, 10),
        ("vkitti1", "train_disjoint", 5), ("vkitti2", None, 10), ("vkitti2", "train_disjoint", 5),
        ("vkitti2", "train_stereo", 20),
    ],
)  # fmt: skip
def test_every_frame_is_listed_once_and_gives_all_that_is_offered(pristine, name, split, count):
    reader = pickle.loads(pickle.dumps(opened(pristine, name, split)))
    assert len(set(reader.keys)) == len(reader) == count
    for index in range(count):
        assert all(path.is_file() for path in reader.files(index, reader.offers))
        sample = reader.sample(index, reader.offers, (96, 48))
        assert sample.image.shape == (48, 96, 3)
        assert "labels" not in reader.offers or sample.labels.shape == (48, 96)
        assert "depth" not in reader.offers or (sample.depth.shape, sample.depth.dtype) == ((48, 96), "f4")
        assert "camera" not in reader.offers or reader.camera(index).size == SIZE


@pytest.mark.parametrize("name", LABELLED)
@pytest.mark.parametrize("classes", ["7", "16", "19"])
def test_labels_mean_the_same_in_every_dataset(pristine, name, classes):
    names = class_set(classes).names
    parts = ("sky", "construction", "flat", "vehicle", "nature") if classes == "7" else PARTS
    if name == "camvid" and classes != "7":  # the first class that a coarse label covers stands for all
        parts = ("sky", "building", "road", "car", "vegetation")
    expected = paint([names.index(part) if part in names else IGNORE for part in parts], frame=2)
    np.testing.assert_array_equal(opened(pristine, name, classes=classes).labels(2), expected)


@pytest.mark.parametrize(
    ("name", "split", "sky"),
    [
        ("vkitti1", None, np.inf), ("vkitti2", None, np.inf), ("synthia", None, np.inf),
        ("cityscapes", "val", 0), ("kitti_raw", "eigen_benchmark", 0), ("kitti_improved", None, 0),
    ],
)  # fmt: skip
def test_depth_is_in_metres(pristine, name, split, sky):
    frame = 1 if name.startswith("kitti") else 0
    expected = paint((sky, *METRES[1:]), frame, dtype=np.float32)
    # The Eigen protocol mixes up the outermost columns.
    np.testing.assert_allclose(opened(pristine, name, split).depth(0)[:, 1:-1], expected[:, 1:-1], rtol=1e-3)


def test_cameras_follow_the_size_of_their_image(pristine):
    camera = opened(pristine, "cityscapes").sample(0, {"camera"}, (1024, 512)).camera
    assert (camera.fx, camera.cx) == pytest.approx((1131.26, 548.24))
    assert opened(pristine, "vkitti2").camera(0).resized((1242, 375)).fx == pytest.approx(725.0087)


@pytest.mark.parametrize("name", ["vkitti1", "vkitti2"])
def test_two_sequences_of_five_frames_give_six_triplets(pristine, name):
    stills, video = opened(pristine, name), opened(pristine, name, video=True)
    assert video.keys == [stills.keys[index] for index in (1, 2, 3, 6, 7, 8)]
    assert {"camera", "neighbours"} <= video.offers and "neighbours" not in stills.offers
    np.testing.assert_array_equal(video.neighbours(3), [stills.image(5), stills.image(7)])


@pytest.mark.parametrize("split", ["train", "val"])
def test_cityscapes_video_takes_each_snippets_own_camera(own, split):
    root = own("cityscapes")
    stills = opened(root, "cityscapes", split)
    for index in range(FRAMES):
        path = stills.files(index, {"camera"})[1]
        rig = json.loads(path.read_text())
        rig["intrinsic"]["fx"] = 2000 + 16 * index
        save(path, rig)
    video = opened(root, "cityscapes", split, video=True)
    assert video.offers == {"camera", "neighbours"}
    assert [video.camera(index).fx for index in range(len(video))] == np.repeat(range(125, 130), 3).tolist()
    np.testing.assert_array_equal(video.neighbours(0)[1], stills.image(0))


def test_cityscapes_needs_only_images_and_labels(own):
    root = own("cityscapes")
    for folder in ("camera", "disparity", "leftImg8bit_sequence"):
        shutil.rmtree(root / "cityscapes" / folder)
    assert opened(root, "cityscapes").offers == {"labels"}
    with pytest.raises(InputError, match=r"leftImg8bit_sequence.*cityscapes-dataset\.com"):
        opened(root, "cityscapes", video=True)


@pytest.mark.parametrize("name", ["bdd100k", "cityscapes", "idd", "kitti_semantics", "mapillary"])
def test_withheld_labels_are_refused(pristine, name):
    reader = opened(pristine, name, reader_class(name).splits[-1])
    assert "labels" not in reader.offers
    with pytest.raises(InputError, match="not public"):
        reader.labels(0)


@pytest.mark.parametrize("name", READERS)
def test_listing_needs_no_truth_and_truth_needs_no_image(own, name):
    root, split = own(name), "eigen" if name == "kitti_raw" else None
    reader = opened(root, name, split)
    truths = reader.offers & {"labels", "depth"}
    image, *others = reader.files(0, truths)
    expected = [getattr(reader, field)(0) for field in truths]
    image.write_bytes(b"not an image")
    for field, values in zip(truths, expected, strict=True):
        np.testing.assert_array_equal(getattr(reader, field)(0), values)
    with pytest.raises(InputError, match=image.name):
        reader.image(0)
    for path in others:
        path.unlink(missing_ok=True)
    assert opened(root, name, split).keys == reader.keys
    for field in truths:
        with pytest.raises(InputError, match=r"Expected the file .*https://"):
            getattr(reader, field)(0)


@pytest.mark.parametrize("name", READERS)
def test_a_truncated_truth_file_is_named(own, name):
    reader = opened(own(name), name, "eigen" if name == "kitti_raw" else None)
    for field in reader.offers & {"labels", "depth"}:
        path = reader.files(0, {field})[1]
        for length in (100, 0):
            path.write_bytes(path.read_bytes()[:length])
            with pytest.raises(InputError, match=path.name):
                getattr(reader, field)(0)


@pytest.mark.parametrize("name", READERS)
def test_a_missing_or_empty_folder_fails_at_once(tmp_path, name):
    folder = tmp_path / name.replace("improved", "raw")
    for _ in ("missing", "empty"):
        with pytest.raises(InputError, match=rf"{folder}.*https://"):
            opened(tmp_path, name)
        folder.mkdir(exist_ok=True)


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("cityscapes", np.full((4, 4), 34, np.uint8)), ("gta5", np.full((4, 4), 35, np.uint8)),
        ("camvid", np.full((4, 4), 12, np.uint8)), ("bdd100k", np.full((4, 4), 19, np.uint8)),
        ("mapillary", np.full((4, 4), 108, np.uint8)), ("synthia", np.full((4, 4, 3), 259, np.uint16)),
        ("vkitti2", np.full((4, 4, 3), 251, np.uint8)),
    ],
)  # fmt: skip
def test_an_unknown_id_fails_with_file_and_value(own, name, ids):
    reader = opened(own(name), name)
    path = reader.files(0, {"labels"})[1]
    save(path, ids)
    with pytest.raises(InputError, match=rf"{path.name} holds the .*\b{ids.max()}\b"):
        reader.labels(0)


@pytest.mark.parametrize("name", ["gta5", "synthia"])
def test_labels_converted_to_8_bit_colour_are_refused(own, name):
    reader = opened(own(name), name)
    path = reader.files(0, {"labels"})[1]
    Image.open(path).convert("RGB").save(path)
    with pytest.raises(InputError, match=f"{path.name}: expected"):
        reader.labels(0)


def test_idd_warns_of_a_polygon_it_does_not_know(own):
    reader = opened(own("idd"), "idd")
    path, before = reader.files(0, {"labels"})[1], reader.labels(0)
    drawing = json.loads(path.read_text())
    drawing["objects"].append({"label": "ground", "polygon": [[0, 0], [40, 0], [0, 40]]})
    path.write_text(json.dumps(drawing), encoding="utf-8-sig")
    with pytest.warns(UserWarning, match=f"{path.name}.*'ground'"):
        np.testing.assert_array_equal(reader.labels(0), before)


def test_both_mapillary_downloads_give_the_same_labels(pristine, tmp_path):
    trees.write_mapillary(tmp_path / "mapillary", version="1.2")
    (tmp_path / "mapillary/training").rename(tmp_path / "mapillary/train")
    for split in ("train", "val"):
        old, new = opened(tmp_path, "mapillary", split), opened(pristine, "mapillary", split)
        np.testing.assert_array_equal(old.labels(1), new.labels(1))


@pytest.mark.parametrize(
    ("images", "labels"), [("10k", "labels"), ("images/10k", "labels"), ("seg/images", "seg/labels")]
)
def test_every_release_of_bdd100k_gives_the_same_frames(pristine, tmp_path, images, labels):
    expected = opened(pristine, "bdd100k", "val")
    shutil.copytree(pristine / "bdd100k/images/10k", tmp_path / "bdd100k" / images)
    for path in (pristine / "bdd100k/labels/sem_seg/masks/val").iterdir():
        save(tmp_path / "bdd100k" / labels / f"val/{path.stem}_train_id.png", np.asarray(Image.open(path)))
    reader = opened(tmp_path, "bdd100k", "val")
    assert len(reader) == FRAMES
    np.testing.assert_array_equal(reader.image(3), expected.image(3))
    np.testing.assert_array_equal(reader.labels(3), paint((4, 1, 0, 6, 3), 3))


def test_synthia_gives_depth_only_with_a_camera_from_the_user(own):
    root = own("synthia")
    (root / "synthia/camera.json").unlink()
    reader = opened(root, "synthia")
    assert reader.offers == {"labels"}
    with pytest.raises(InputError, match=r"no camera.*camera\.json"):
        reader.require("depth")
    file = root / "synthia/RAND_CITYSCAPES/camera.yaml"
    save(file, "{fx: 200, fy: 200, cx: 127.5, cy: 63.5, width: 256, height: 128}")
    reader = opened(root, "synthia")
    assert reader.offers == {"camera", "labels", "depth"} and file in reader.files(0, {"camera"})
    assert (reader.camera(0).fx, reader.camera(0).cx) == (100, 63.5)


def test_stray_files_and_other_formats_change_nothing(own):
    root = own("cityscapes")
    clean = opened(root, "cityscapes")
    first, second, third = (clean.files(index)[0] for index in range(3))
    first.rename(first.with_suffix(".PNG"))
    Image.open(second).save(second.with_suffix(".jpg"))
    Image.open(third).save(third.with_suffix(".jpeg"))
    third.unlink()
    for name in (".DS_Store", f"._{first.name}", "Thumbs.db", "../.ipynb_checkpoints/x.png", "../notes.txt"):
        save(first.parent / name, "")
    reader = opened(root, "cityscapes")
    assert reader.keys == clean.keys
    assert [reader.files(index)[0].suffix for index in range(3)] == [".PNG", ".png", ".jpeg"]
    assert reader.sample(2, reader.offers, SIZE).size == SIZE


@pytest.mark.parametrize(
    ("name", "split", "video", "message"),
    [
        ("kiti", None, False, "no dataset 'kiti'.*kitti_raw"),
        ("gta5", None, True, "has no video"),
        ("mapillary", "validation", False, "no split 'validation'.*'val'"),
        ("camvid", "train_night", False, "no split 'train_night'"),
        ("kitti_raw", "eigne", False, "no split 'eigne'.*'eigen'"),
    ],
)
def test_a_wrong_request_says_what_is_possible(pristine, name, split, video, message):
    with pytest.raises(InputError, match=message):
        opened(pristine, name, split, video=video)


def test_real_virtual_kitti_colours_decode(real_data, tmp_path):
    if not (real_data / "samples/vkitti2").is_dir():
        pytest.skip("needs Virtual KITTI 2 frames in samples/vkitti2")
    trees.write_vkitti2(tmp_path / "vkitti2")
    reader = opened(tmp_path, "vkitti2", classes="19")
    image, labels, legend = reader.files(0, {"labels"})
    shutil.copy(real_data / "samples/vkitti2/left_rgb_00000.jpg", image)
    shutil.copy(real_data / "samples/vkitti2/classgt_00000.png", labels)
    rest = "Tree 0 199 0\nVegetation 90 240 0\nGuardRail 250 100 255\nTrafficSign 255 255 0\n"
    rest += "TrafficLight 200 200 0\nPole 255 130 0\nMisc 80 80 80\nTruck 160 60 60\nVan 0 139 139\n"
    legend.write_text(legend.read_text() + rest)
    names, found = class_set("19").names, reader.labels(0)
    assert reader.camera(0).fx == 725.0087
    assert np.bincount(found[-20:, 560:680].ravel()).argmax() == names.index("road")
    assert {names.index("sky"), names.index("car")} <= set(np.unique(found))
