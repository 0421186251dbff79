"""KITTI's lists of frames, and its LiDAR ground truth."""

import hashlib
import json
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

from perception_datasets.errors import InputError
from perception_datasets.public import kitti_lists
from perception_datasets.public.kitti import eigen_depth
from tests import trees
from tests.test_readers import opened
from tests.trees import DATE, TEST_DRIVE, TRAIN_DRIVES, kitti_lines


@pytest.fixture
def root(tmp_path):
    trees.write_kitti_raw(tmp_path / "data/kitti_raw")
    return tmp_path / "data"


def listed(root, text, video=False, encoding="utf-8"):
    (root / "kitti_raw/mine.txt").write_bytes(text.encode(encoding))
    return opened(root, "kitti_raw", "mine.txt", video=video)


def test_video_keeps_to_frames_with_both_neighbours_from_one_camera(root):
    stills = listed(root, kitti_lines(TRAIN_DRIVES, range(5), "r"))
    video = opened(root, "kitti_raw", "mine.txt", video=True)
    assert video.keys == [stills.keys[index] for index in (1, 2, 3, 6, 7, 8)]
    assert video.keys[0] == f"{DATE}/{TRAIN_DRIVES[0]}/image_03/data/0000000001"
    np.testing.assert_array_equal(video.neighbours(3), [stills.image(5), stills.image(7)])


def test_a_listed_frame_that_is_missing_is_never_skipped(root):
    text = kitti_lines([TEST_DRIVE], [1, 77])
    with pytest.raises(InputError, match=r"0000000077\.png.*cvlibs"):
        listed(root, text).image(1)
    with pytest.raises(InputError, match=r"0000000077\.png.*cvlibs"):
        listed(root, text, video=True)


def test_a_list_is_found_by_the_root_then_the_working_directory(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.txt").write_text(kitti_lines([TEST_DRIVE], [1]))
    assert len(opened(root, "kitti_raw", "mine.txt")) == 1
    assert len(listed(root, kitti_lines([TEST_DRIVE], [1, 2]))) == 2
    assert len(opened(root, "kitti_raw", str(tmp_path / "mine.txt"))) == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_may_be_saved_by_any_editor(root, encoding):
    clean = kitti_lines([TEST_DRIVE], [2, 1])
    typed = "\n" + kitti_lines([TEST_DRIVE], [2, 1], digits=10).replace(" ", "\t").replace("\n", " \r\n\r\n")
    assert listed(root, typed, encoding=encoding).keys == listed(root, clean).keys


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "lists no frames"),
        (f"{DATE}/{TEST_DRIVE} 1 l\n{DATE}/{TEST_DRIVE} two l", "Line 2 of .*mine.txt"),
        (kitti_lines([TEST_DRIVE], [1, 2, 1]), "Lines 1 and 3 .* same frame"),
    ],
)
def test_a_faulty_list_names_its_line(root, text, message):
    with pytest.raises(InputError, match=message):
        listed(root, text)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("P_rect_02", "P_02", "no entry 'P_rect_02'"), ("8.000000e+01", "0.58", "Impossible camera.*fx = 0.58")],
)
def test_a_faulty_calibration_is_named(root, old, new, message):
    path = root / "kitti_raw" / DATE / "calib_cam_to_cam.txt"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        listed(root, kitti_lines([TEST_DRIVE], [1])).camera(0)


@pytest.fixture
def published(tmp_path, monkeypatch):
    """The Eigen list on a loopback server, with its hash as the known one."""
    trees.write_eigen_lists(tmp_path / "served")
    path = tmp_path / "served/eigen/test_files.txt"
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served"))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(kitti_lists, "BASE_URL", f"http://127.0.0.1:{server.server_port}/")
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    monkeypatch.setitem(kitti_lists.PUBLISHED, "eigen", ("eigen/test_files.txt", digest))
    yield path
    server.shutdown()
    server.server_close()


def test_a_published_list_is_downloaded_once(root, published):
    first = opened(root, "kitti_raw", "eigen")
    published.unlink()
    assert len(first) == 5
    assert opened(root, "kitti_raw", "eigen").keys == first.keys


def test_a_wrong_or_failed_download_is_not_kept(root, published):
    published.write_text(kitti_lines([TEST_DRIVE], [1]))
    with pytest.raises(InputError, match=r"splits/eigen/test_files\.txt.*SHA256"):
        opened(root, "kitti_raw", "eigen")
    published.unlink()
    with pytest.raises(InputError, match=r"404.*Save http://127"):
        opened(root, "kitti_raw", "eigen")
    assert not list((root / "cache").rglob("*.txt"))


def test_eigen_depth_keeps_the_nearest_point_one_pixel_up_and_left():
    # Focal length 10, centre (4, 3), and the camera half a metre ahead of the LiDAR.
    projection = np.array([[4, -10, 0, -2], [3, 0, -10, -1.5], [1, 0, 0, -0.5]])
    scan = np.array([[5, 0, 0], [3, 0, 0], [9, 0, 0], [-2, 0, 0], [10.5, -2, 1], [4, 50, 0]], np.float32)
    expected = np.zeros((6, 8))
    expected[2, 3], expected[1, 5] = 3, 10.5
    np.testing.assert_array_equal(eigen_depth(scan, projection, (8, 6)), expected)


def test_real_ground_truth_equals_monodepth2s(real_data):
    reader = opened(real_data, "kitti_raw", "mini_test_files.txt")
    expected = json.loads((real_data / "kitti_raw/expected.json").read_text())["ground_truth"]
    assert len(reader) == len(expected)
    for index, truth in enumerate(expected.values()):
        depth = reader.depth(index)
        assert np.count_nonzero(depth) == truth["points"]
        assert depth.sum(dtype=np.float64) == pytest.approx(truth["sum_m"], abs=0.1)
    camera = reader.camera(0)
    assert (camera.fx, camera.cx, camera.cy, camera.size) == (721.5377, 609.5593, 172.854, (1242, 375))


def test_real_lists_have_the_known_hashes(real_data):
    if not (real_data / "splits").is_dir():
        pytest.skip("needs the published lists in splits/")
    for name, digest in kitti_lists.PUBLISHED.values():
        assert hashlib.sha256((real_data / "splits" / name).read_bytes()).hexdigest() == digest


def test_a_real_annotated_depth_map(real_data, root):
    if not (real_data / "samples/kitti_annotated").is_dir():
        pytest.skip("needs an annotated depth map in samples/kitti_annotated")
    trees.write_eigen_lists(root / "splits")
    reader = opened(root, "kitti_improved")
    shutil.copy(real_data / "samples/kitti_annotated/000169.png", reader.files(0, {"depth"})[1])
    depth = reader.depth(0)
    assert (np.count_nonzero(depth), depth.max()) == (79826, pytest.approx(82.05, abs=0.01))
