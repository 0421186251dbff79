"""Both commands on a run folder. Its network is random, so the tests compare rather than expect values."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from PIL import Image

from perception import runs
from perception.cli import eval_depth, eval_seg
from perception.config.load import load_config, to_yaml
from perception.evaluation.depth import blend_flipped
from perception.evaluation.segmentation import label_protocol
from perception.evaluation.sets import depth_benchmark
from perception.inference.predictor import Predictor
from perception.models.network import Network
from perception_datasets.camera import Camera
from perception_datasets.classes import class_set
from tests import trees

SIZE = [96, 64]
TARGETS = {
    "kitti": {
        "size": SIZE,
        "video": {"name": "kitti_raw"},
        "val_labels": {"name": "kitti_semantics"},
        "val_depth": {"name": "kitti_raw", "split": "three.txt"},
    },
    "city": {
        "size": [128, 64],
        "stills": {"name": "cityscapes"},
        "val_labels": {"name": "cityscapes"},
        "val_depth": {"name": "cityscapes"},
    },
    "dashcam": {"size": SIZE, "stills": {"name": "bdd100k"}},
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = trees.write_all(tmp_path_factory.mktemp("data"))
    (root / "kitti_raw/three.txt").write_text(trees.kitti_lines([trees.TEST_DRIVE], range(3)))
    return root


def make_run(folder, data, **changes):
    settings = {
        "targets": TARGETS,
        "stages": {"only": {"steps": 1, "weights": {"sfm": 1}}},
        "classes": "19",
        "model": {"encoder": {"name": "test_resnet", "weights": "random"}, "pyramid": {"width": 16}},
        "data_root": str(data),
        "cache_dir": str(folder / "cache"),
    }
    folder.mkdir(parents=True)
    (folder / runs.CONFIG).write_text(yaml.safe_dump(settings | changes, sort_keys=False))
    config = load_config(folder / runs.CONFIG)
    (folder / runs.CONFIG).write_text(to_yaml(config))
    torch.manual_seed(0)
    runs.save_tensors(folder / runs.MODEL, Network.for_run(config, pretrained=False).state_dict(), step=1)
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory, data):
    return make_run(tmp_path_factory.mktemp("work") / "runs/first", data)


@pytest.fixture
def scores(tmp_path):
    def call(command, *flags):
        command.main([*map(str, flags), "--json", str(tmp_path / "out/scores.json")])
        return json.loads((tmp_path / "out/scores.json").read_text())

    return call


def test_the_bare_commands_take_the_newest_run_and_its_own_sets(run, scores, monkeypatch, capsys):
    monkeypatch.chdir(run.parent.parent)
    depth, labels = scores(eval_depth, "--kitti"), scores(eval_seg, "--targets")
    assert list(depth) == ["protocol", "unscaled", "median_scaled", "scale_ratio"]
    assert (depth["protocol"]["split"], depth["protocol"]["images"]) == ("three.txt", 3)
    assert list(labels["targets"]) == ["kitti", "city"]
    assert labels["protocol"]["sets"]["city"]["split"] == "val"
    assert labels["mean_miou"] == pytest.approx(np.mean([t["miou"] for t in labels["targets"].values()]))
    printed = capsys.readouterr().out
    assert printed.count("newest run: runs/first") == 2
    for words in ("Protocol eigen: Garg crop, cap 80 m", "Protocol full-resolution", "`val_labels`: dashcam"):
        assert words in printed


def test_several_depth_sets_are_averaged(run, scores):
    report = scores(eval_depth, "--checkpoint", run)
    sets = report["sets"].values()
    assert [each["protocol"]["name"] for each in sets] == ["eigen", "cityscapes"]
    assert report["unscaled"]["rmse"] == pytest.approx(np.mean([each["unscaled"]["rmse"] for each in sets]))


@pytest.mark.parametrize(
    ("protocol", "split", "expected"),
    [
        (None, None, ("eigen", "kitti_raw", "three.txt")),
        (None, "mine.txt", ("eigen", "kitti_raw", "mine.txt")),
        (None, "eigen_benchmark", ("eigen-improved", "kitti_improved", "eigen_benchmark")),
        ("eigen", "eigen_benchmark", ("eigen", "kitti_raw", "eigen_benchmark")),
        ("eigen-improved-garg", None, ("eigen-improved-garg", "kitti_improved", "eigen_benchmark")),
    ],
)
def test_which_kitti_frames_are_scored(run, protocol, split, expected):
    config = runs.run_config(run)
    config.targets["kitti"].val_depth.root = "elsewhere"
    chosen = depth_benchmark(config, protocol, split)
    assert (chosen.protocol.name, chosen.spec.name, chosen.spec.split) == expected
    assert (chosen.spec.root, chosen.size) == ("elsewhere", tuple(SIZE))


def test_kitti_means_the_eigen_split_for_a_run_without_a_list(run):
    config = runs.run_config(run)
    config.targets["kitti"].val_depth = None
    chosen = depth_benchmark(config, None, None)
    assert (chosen.spec.split, chosen.size) == ("eigen", tuple(SIZE))


@pytest.mark.parametrize("flip", [False, True])
def test_a_run_scores_like_its_saved_depth(run, data, scores, tmp_path, flip):
    predictor, maps = Predictor.load(run), []
    camera = Camera(trees.KITTI_FOCAL, trees.KITTI_FOCAL, 64, 30, *trees.SIZE)
    for path in sorted(data.glob(f"kitti_raw/*/{trees.TEST_DRIVE}/image_02/data/*")):
        image = np.asarray(Image.open(path))
        views = (image, camera), (image[:, ::-1], camera.flipped())
        plain, mirrored = (1 / predictor(*view, SIZE).depth for view in views)
        maps.append(blend_flipped(plain, mirrored[:, ::-1]) if flip else plain)
    np.save(tmp_path / "maps.npy", maps)
    direct = scores(eval_depth, "--checkpoint", run, "--split", "eigen", *["--flip"] * flip)
    saved = scores(eval_depth, "--predictions", tmp_path / "maps.npy", "--data_root", data)
    for part in ("unscaled", "median_scaled", "scale_ratio"):
        assert direct[part] == pytest.approx(saved[part], rel=1e-6)


@pytest.mark.parametrize("classes", ["19", "16", "7"])
def test_a_run_scores_like_its_written_labels(run, data, scores, tmp_path, classes):
    targets = ["--targets", "kitti", "idd", "mapillary", "bdd100k"]
    eval_seg.main([*targets, "--checkpoint", str(run), "--write", str(tmp_path / "ids")])
    direct = scores(eval_seg, *targets, "--classes", classes, "--checkpoint", run)
    saved = scores(eval_seg, *targets, "--classes", classes, "--predictions", tmp_path / "ids", "--data_root", data)
    assert direct["targets"] == saved["targets"]
    assert direct["mean_miou"] > 0


def test_labels_for_the_test_server_need_no_truth_and_replace_nothing(run, tmp_path):
    flags = ["--checkpoint", str(run), "--targets", "city", "--split", "test"]
    with pytest.raises(SystemExit, match="no public labels"):
        eval_seg.main(flags)
    eval_seg.main([*flags, "--write", str(tmp_path)])
    written = sorted(tmp_path.rglob("*.png"))
    assert [path.name for path in written] == [f"berlin_{n:06}_000019_leftImg8bit.png" for n in range(5)]
    with Image.open(written[0]) as ids:
        assert (ids.mode, ids.size) == ("L", trees.SIZE)
        assert set(np.unique(ids)) <= {7, 8, 11, 12, 13, 17, *range(19, 29), 31, 32, 33}
    with pytest.raises(SystemExit, match="not empty"):
        eval_seg.main([*flags, "--write", str(tmp_path)])


def test_own_heads(run, scores):
    own, city, agnostic = (
        scores(eval_seg, "--checkpoint", run, "--head", head)["targets"] for head in ("own", "city", "agnostic")
    )
    assert own["city"] == city["city"] != agnostic["city"]
    assert own["kitti"] != city["kitti"]


def test_the_mtda_protocol_has_its_own_size_and_tables(run, scores):
    flags = ["--checkpoint", run, "--targets", "kitti", "--protocol", "mtda"]
    assert label_protocol(class_set("19"), "mtda").size == (1024, 512)
    coarse = scores(eval_seg, *flags, "--classes", 7)["protocol"]
    assert (coarse["name"], coarse["classes"], coarse["size"]) == ("mtda", "7-mtda", [640, 320])


@pytest.mark.parametrize(("command", "rows"), [(eval_depth, 3 + 4), (eval_seg, 4 + 4)])
def test_pictures(run, tmp_path, capsys, command, rows):
    command.main(["--checkpoint", str(run), "--pictures", str(tmp_path / "sheet.png")])
    assert str(tmp_path / "sheet.png") in capsys.readouterr().out
    with Image.open(tmp_path / "sheet.png") as sheet:
        assert (sheet.width, sheet.height // (240 + 18)) == (3 * 480, rows)


@pytest.mark.parametrize(
    ("command", "flags", "message"),
    [
        (eval_seg, ["--head", "paris"], "no head 'paris'; it has agnostic, kitti"),
        (eval_seg, ["--targets", "dashcam"], "no labels to score 'dashcam'"),
        (eval_seg, ["--classes", "16", "--protocol", "mtda"], "defined for 7 and 19"),
        (eval_seg, ["--data_root", "nowhere"], "nowhere/kitti_semantics.*https://"),
        (eval_depth, ["--data_root", "nowhere"], "nowhere/kitti_raw.*https://"),
        (eval_depth, ["--cap", "0"], "positive number of metres"),
        (eval_depth, ["--pictures", "sheet.txt"], r"\.png"),
        (eval_depth, ["--json", "."], "Cannot write"),
    ],
)
def test_bad_requests_end_in_a_message(run, command, flags, message):
    with pytest.raises(SystemExit, match=message):
        command.main(["--checkpoint", str(run), *flags])


@pytest.mark.parametrize("command", [eval_depth, eval_seg])
def test_a_diverged_network_is_not_scored(data, tmp_path, command):
    run = make_run(tmp_path / "run", data)
    tensors, _ = runs.load_tensors(run / runs.MODEL)
    runs.save_tensors(run / runs.MODEL, {k: v * np.nan if v.ndim == 4 else v for k, v in tensors.items()})
    with pytest.raises(SystemExit, match="not finite"):
        command.main(["--checkpoint", str(run)])


BOTH_COMMANDS = """
import os, sys
from multiprocessing import get_context
from pathlib import Path

from perception.cli import eval_depth, eval_seg

def work(rank):
    os.environ.update(RANK=rank, LOCAL_RANK=rank)
    run, out = sys.argv[1], Path(sys.argv[2])
    eval_depth.main(["--checkpoint", run, "--json", str(out / rank / "depth.json")])
    eval_seg.main(["--checkpoint", run, "--json", str(out / rank / "labels.json")])
    try:
        eval_depth.main(["--checkpoint", run, "--split", "second_is_missing.txt"])
    except SystemExit as stop:
        (out / f"stop{rank}").write_text(str(stop))

if "RANK" in os.environ:
    work(os.environ["RANK"])
else:
    for rank in range(int(os.environ["WORLD_SIZE"])):
        get_context("fork").Process(target=work, args=[str(rank)]).start()
"""


def launcher(processes):
    """The command and environment. Three ranks are forked, which saves importing torch three more times."""
    environment = {"ACCELERATE_USE_CPU": "1", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    if processes == 2:
        flags = "--multi_gpu --num_processes 2 --num_machines 1 --main_process_ip 127.0.0.1 --main_process_port 0"
        return [Path(sys.executable).with_name("accelerate"), "launch", *flags.split()], environment
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    return [sys.executable], environment | address | {"WORLD_SIZE": str(processes)}


@pytest.mark.parametrize("processes", [2, 3])
def test_scores_do_not_depend_on_the_number_of_processes(tmp_path, scores, processes):
    # Three processes divide 22 frames unevenly, and with the world's two frames one has nothing to do.
    data = tmp_path / "data"
    trees.write_kitti_raw(data / "kitti_raw")
    trees.save(data / "kitti_raw/three.txt", trees.kitti_lines([trees.TEST_DRIVE], range(3)))
    trees.save(data / "kitti_raw/second_is_missing.txt", trees.kitti_lines([trees.TEST_DRIVE], [0, 99]))
    for frame in range(22):
        trees.save_photo(data / f"kitti_semantics/training/image_2/{frame}.png", frame)
        trees.save(data / f"kitti_semantics/training/semantic/{frame}.png", trees.paint(trees.CITYSCAPES_IDS, frame))
    world = {"name": "world", "world": {"frames": 2}}
    rendered = {"size": [64, 64], "stills": world, "val_labels": world, "val_depth": world}
    run = make_run(tmp_path / "run", data, targets={"world": rendered, "kitti": TARGETS["kitti"]})

    (tmp_path / "both.py").write_text(BOTH_COMMANDS)
    command, environment = launcher(processes)
    done = subprocess.run(
        [*command, tmp_path / "both.py", run, tmp_path],
        env=os.environ | environment, capture_output=True, text=True, timeout=300,
    )  # fmt: skip
    assert done.returncode == 0 and len(list(tmp_path.glob("stop*"))) == processes, done.stderr
    assert "0000000099.bin" in (tmp_path / "stop0").read_text()  # which was rank 1's frame
    assert done.stdout.count("Mean mIoU") == done.stdout.count("Mean of world, kitti") == 1
    assert not (tmp_path / "1").exists()

    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # as in the launch, so that sums round alike
    depth, labels = scores(eval_depth, "--checkpoint", run), scores(eval_seg, "--checkpoint", run)
    torch.set_num_threads(threads)
    assert labels["targets"]["kitti"]["images"] == 22
    assert depth["sets"]["world"]["protocol"]["name"] == "whole-image"
    assert json.loads((tmp_path / "0/labels.json").read_text()) == labels
    assert json.loads((tmp_path / "0/depth.json").read_text()) == depth
