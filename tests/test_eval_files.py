"""Both commands on other programs' predictions, where the right scores are known."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

from perception.cli import eval_depth, eval_seg
from tests import trees

LABELS = "cityscapes/gtFine/val/frankfurt"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return trees.write_all(tmp_path_factory.mktemp("data"))


@pytest.fixture
def scores(tmp_path, data):
    def call(command, predictions, *flags, root=data):
        flags = [*flags, "--predictions", predictions, "--data_root", root, "--json", tmp_path / "scores.json"]
        command.main(list(map(str, flags)))
        return json.loads((tmp_path / "scores.json").read_text())

    return call


@pytest.fixture
def depth(scores, tmp_path):
    def call(maps, *flags, **where):
        np.save(tmp_path / "maps.npy", maps)
        return scores(eval_depth, tmp_path / "maps.npy", *flags, **where)

    return call


def true_inverse(frames=range(trees.FRAMES)):
    return 1 / np.stack([trees.paint(trees.METRES, frame, dtype=np.float32) for frame in frames])


def test_all_14_scores_equal_those_of_monodepth2(real_data, depth):
    expected = json.loads((real_data / "kitti_raw/expected.json").read_text())["scores"]
    i, v, u = np.ogrid[:20, :192, :640]
    maps = 0.02 + 0.0015 * np.maximum(v - 88, 0) + 0.00002 * abs(u - 320) * (1 + i % 3)
    report = depth(maps.astype(np.float32), "--kitti", "--split", "mini_test_files.txt", root=real_data)
    for part in ("unscaled", "median_scaled"):
        assert report[part] == pytest.approx(expected[part], abs=1e-4)


@pytest.mark.parametrize(
    ("flags", "frames", "name"),
    [(["--kitti"], range(5), "eigen"), (["--protocol", "eigen-improved-garg"], range(1, 4), "eigen-improved-garg")],
)
def test_half_the_true_depth(depth, flags, frames, name):
    report = depth(2 * true_inverse(frames), *flags)
    assert (report["protocol"]["name"], report["protocol"]["images"]) == (name, len(frames))
    assert report["unscaled"]["abs_rel"] == pytest.approx(0.5)
    assert report["median_scaled"]["abs_rel"] == pytest.approx(0, abs=1e-6)
    assert report["scale_ratio"]["median"] == pytest.approx(2)


def test_the_cap_leaves_out_what_lies_beyond_it(depth):
    maps = true_inverse(range(1, 4))
    maps[maps < 1 / 50] = 1 / 40  # wrong on the buildings at 80 m, which are a third of the known pixels
    assert depth(maps, "--split", "eigen_benchmark")["unscaled"]["abs_rel"] == pytest.approx(0.5 / 3)
    assert depth(maps, "--split", "eigen_benchmark", "--cap", 50)["unscaled"]["rmse"] < 1e-5


def test_cityscapes_predictions_end_above_the_bonnet(depth):
    report = depth(true_inverse()[:, :48], "--protocol", "cityscapes")
    assert report["protocol"]["split"] == "test"
    assert report["unscaled"]["abs_rel"] < 1e-3  # disparity is stored in steps of 1/256 pixel
    with pytest.raises(SystemExit, match="cover 128 x 48 pixels"):
        depth(true_inverse(), "--protocol", "cityscapes")


def test_maps_may_come_in_the_order_of_a_list(depth, tmp_path):
    trees.write_cityscapes(tmp_path / "cityscapes")
    names = sorted(path.name[:-14] for path in (tmp_path / "cityscapes/disparity/test").rglob("*.png"))
    (listed := tmp_path / "test_files.txt").write_text("".join(f"{x.split('_')[0]} {x}\n" for x in names[::-1]))
    backwards, flags = true_inverse()[::-1, :48], ["--protocol", "cityscapes"]
    assert depth(backwards, *flags, "--frames", listed)["unscaled"]["abs_rel"] < 1e-3
    assert depth(backwards, *flags)["unscaled"]["abs_rel"] > 5e-3
    listed.write_text("\n".join(names[1:]))
    with pytest.raises(SystemExit, match=f"name the frame .*{names[0]}"):
        depth(backwards, *flags, "--frames", listed)


def test_a_missing_archive_is_named(depth, tmp_path):
    trees.write_cityscapes(tmp_path / "cityscapes")
    shutil.rmtree(tmp_path / "cityscapes/disparity")
    with pytest.raises(SystemExit, match=r"_disparity\.png.*https://"):
        depth(true_inverse()[:, :48], "--protocol", "cityscapes", root=tmp_path)


@pytest.mark.parametrize(
    ("maps", "message"),
    [
        (np.ones((4, 8, 16)), r"shape \(5, H, W\)"),
        (np.ones((5, 1, 8, 16)), r"shape \(5, H, W\)"),
        (np.ones((5, 0, 16)), r"shape \(5, H, W\)"),
        (np.ones((5, 8, 16), np.uint16), "holds uint16"),
        (np.ones((5, 16, 8)), "8 wide and 16 high"),
        (np.full((5, 8, 16), np.nan), "not finite"),
        (np.full((5, 8, 16), np.inf), "not finite"),
        (-np.ones((5, 8, 16)), "negative"),
        (np.zeros((5, 8, 16)), "infinitely far"),
        (np.array([{}] * 5), "Cannot read"),
    ],
)
def test_bad_depth_arrays_are_refused(depth, maps, message):
    with pytest.raises(SystemExit, match=message):
        depth(maps, "--kitti")


@pytest.mark.parametrize("kept", [0, 20, 200])
def test_a_truncated_array_is_refused(scores, tmp_path, kept):
    np.save(path := tmp_path / "maps.npy", true_inverse())
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(SystemExit, match="Cannot read"):
        scores(eval_depth, path)


@pytest.fixture
def perfect(tmp_path):
    """Right label ids for the KITTI tree."""
    for frame in range(trees.FRAMES):
        trees.save(tmp_path / f"ids/{frame:06}_10.png", trees.paint(trees.CITYSCAPES_IDS, frame))
    return tmp_path / "ids"


@pytest.mark.parametrize("protocol", ["full-resolution", "mtda"])
def test_a_predicted_void_is_a_miss(scores, perfect, protocol, capsys):
    trees.save(perfect / "000000_10.png", trees.paint((0, *trees.CITYSCAPES_IDS[1:])))
    report = scores(eval_seg, perfect, "--targets", "kitti", "--protocol", protocol)
    iou = {"flat": 100, "construction": 100, "object": None, "nature": 100, "sky": 80, "human": None, "vehicle": 100}
    assert report["targets"] == {"kitti": {"miou": 96, "iou": iou, "images": 5}}
    assert "5.00% of scored pixels are predicted void" in capsys.readouterr().out


def test_stray_files_and_upper_case_change_nothing(scores, perfect):
    (perfect / "000001_10.png").rename(perfect / "000001_10.PNG")
    (perfect / "._000000_10.png").write_text("resource fork")
    trees.save(perfect / ".thumbnails/000002_10.png", np.zeros((4, 4), np.uint8))
    assert scores(eval_seg, perfect, "--targets", "kitti")["mean_miou"] == 100


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("000003_10.png", None, "Expected 000003_10.png below"),
        ("000003_10.png", "no picture", "Cannot read .*000003_10.png"),
        ("000003_10.png", np.full((32, 64), 7, np.uint8), "is 64x32 pixels, but its labels are 128x64"),
        ("000003_10.png", np.full((64, 128), 40, np.uint8), "000003_10.png holds 40"),
        ("000003_10.png", np.full((64, 128, 3), 7, np.uint8), "one channel"),
        ("older/000003_10.png", np.full((64, 128), 7, np.uint8), "Both .* Keep one"),
    ],
)
def test_bad_label_files_are_refused(scores, perfect, name, content, message):
    if content is None:
        (perfect / name).unlink()
    else:
        trees.save(perfect / name, content)
    with pytest.raises(SystemExit, match=message):
        scores(eval_seg, perfect, "--targets", "kitti")


def test_images_of_one_name_need_a_file_each(scores, tmp_path):
    for drive, size in ((10, trees.SIZE), (11, (192, 96))):
        for frame in range(trees.FRAMES):
            ids = trees.paint(trees.CITYSCAPES_IDS, frame, size)
            trees.save(tmp_path / f"ids/{drive}/{frame:06}_leftImg8bit.png", ids)
    assert scores(eval_seg, tmp_path / "ids", "--targets", "idd", "--classes", 19)["mean_miou"] == 100
    with pytest.raises(SystemExit, match="need a file each"):
        scores(eval_seg, tmp_path / "ids/10", "--targets", "idd")


def test_predictions_need_a_named_target(scores, perfect):
    with pytest.raises(SystemExit, match="name what to score"):
        scores(eval_seg, perfect, "--targets")


def test_iou_equals_that_of_cityscapes_scripts(scores, tmp_path, monkeypatch):
    from cityscapesscripts.evaluation import evalPixelLevelSemanticLabeling as official

    trees.write_cityscapes(tmp_path / "cityscapes")
    truths, predictions = sorted((tmp_path / LABELS).glob("*.png")), []
    rng = np.random.default_rng(0)
    for path in truths:
        # Every id, void ones too, except that no train (31) is anywhere and no bus (28) is in the truth.
        truth = rng.choice([i for i in range(34) if i not in (28, 31)], (32, 64)).astype(np.uint8)
        noise = rng.choice([i for i in range(34) if i != 31], truth.shape).astype(np.uint8)
        predictions.append(tmp_path / "ids" / path.name.replace("gtFine_labelIds", "leftImg8bit"))
        trees.save(predictions[-1], np.where(rng.random(truth.shape) < truth / 34, truth, noise))
        Image.fromarray(truth).save(path)
    settings = {"evalInstLevelScore": False, "quiet": True, "exportFile": str(tmp_path / "official.json")}
    for name, value in settings.items():
        monkeypatch.setattr(official.args, name, value)
    expected = official.evaluateImgLists(list(map(str, predictions)), list(map(str, truths)), official.args)

    for classes, each, mean in (
        (19, "classScores", "averageScoreClasses"),
        (7, "categoryScores", "averageScoreCategories"),
    ):
        report = scores(eval_seg, tmp_path / "ids", "--targets", "cityscapes", "--classes", classes, root=tmp_path)
        assert report["mean_miou"] == pytest.approx(100 * expected[mean], abs=1e-9)
        for name, iou in report["targets"]["cityscapes"]["iou"].items():
            assert (np.nan if iou is None else iou) == pytest.approx(100 * expected[each][name], nan_ok=True)
