"""Photos, videos and calibration files as people have them."""

import json
import struct
import zlib
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from perception_datasets.camera import Camera, remapping
from perception_datasets.camera.calibration import read_calibration
from perception_datasets.errors import InputError
from perception_datasets.io.listing import list_media
from perception_datasets.io.photos import photo_size, read_photo
from tests.filming import view, write_image

CAMERA = Camera(150.0, 152.0, 161.0, 118.0, 320, 240)
INTRINSICS = {name: getattr(CAMERA, name) for name in ("fx", "fy", "cx", "cy", "width", "height")}
BARREL = replace(CAMERA, distortion=(-0.2, 0.05, 0.002, -0.001, 0.0))
RATIONAL = replace(CAMERA, distortion=(0.3, 0.02, 0.001, 0.002, 0.001, 0.5, 0.05, 0.002))
FISHEYE = replace(CAMERA, distortion=(0.05, -0.01, 0.002, 0.0), fisheye=True)


def gap(first, second):
    return np.abs(first.astype(float) - second).mean()


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.PNG", "L"), ("a.png", "LA"), ("a.png", "RGBA"), ("a.gif", "P"), ("a.tif", "CMYK"), ("é 1.5.bmp", "RGB")],
)
def test_every_colour_mode_gives_the_same_pixels(name, mode, tmp_path):
    grey = Image.fromarray(view(0)).convert("L")
    assert np.array_equal(read_photo(write_image(tmp_path / name, grey.convert(mode))), grey.convert("RGB"))


@pytest.mark.parametrize("name", ["a.png", "a.tiff", "a.pgm"])
def test_16_bits_are_scaled(name, tmp_path):
    path = write_image(tmp_path / name, np.array([[0, 257 * 100, 65535]], np.uint16))
    assert read_photo(path)[0, :, 1].tolist() == [0, 100, 255]


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
def test_exif_rotation(name, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = write_image(tmp_path / name, np.rot90(view(0)), exif=exif)
    assert photo_size(path) == (160, 96) and gap(read_photo(path), view(0)) < 15


@pytest.mark.parametrize("side", [10_000, 60_000])
def test_a_huge_photo_is_refused_from_its_header(side, tmp_path):
    data = bytearray(write_image(tmp_path / "a.png", view(0)).read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(InputError, match=r"a\.png.*limit.* 80 megapixels"):
        read_photo(tmp_path / "a.png")


def test_an_empty_heic_photo_is_named_and_not_passed_over(tmp_path):
    (tmp_path / "a.HEIC").touch()
    with pytest.raises(InputError, match=r"Cannot read .*a\.HEIC"):
        read_photo(*list_media(tmp_path))


def test_listing_is_in_natural_order_and_passes_over_litter(tmp_path):
    wanted = ["clip2/frame2.JPG", "clip2/frame10.jpg", "clip10/a.MP4"]
    for name in [*wanted, "Thumbs.db", ".DS_Store", "clip2/._frame2.JPG", "__MACOSX/a.jpg", ".trash/a.png"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "clip2/up").symlink_to(tmp_path)
    assert list(list_media(tmp_path)) == [tmp_path / name for name in wanted]


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
def test_what_opencv_writes(suffix, tmp_path):
    file = cv2.FileStorage(str(tmp_path / f"c.{suffix}"), cv2.FILE_STORAGE_WRITE)
    file.write("image_width", 320), file.write("image_height", 240)
    file.write("camera_matrix", CAMERA.matrix().astype(float))
    file.write("distortion_coefficients", np.array([BARREL.distortion]).T)
    file.release()
    assert read_calibration(tmp_path / f"c.{suffix}") == BARREL


@pytest.mark.parametrize(("model", "lens"), [("rational_polynomial", RATIONAL), ("equidistant", FISHEYE)])
def test_ros_camera_info_saved_on_windows(model, lens, tmp_path):
    text = f"""image_width: 320\nimage_height: 240\ncamera_name: front\ndistortion_model: {model}
camera_matrix:\n  rows: 3\n  cols: 3\n  data: [1.5e2, 0., 161, 0, 152, 118, 0, 0, 1]
distortion_coefficients:\n  rows: 1\n  data: {list(lens.distortion)}\n"""
    (tmp_path / "c.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert read_calibration(tmp_path / "c.yaml") == lens


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"fx": 1.08, "cx": 958, "fy": -152}, "fx = 1.08.*fy = -152.*cx = 958"),
        ({"fy": 600}, "fx = 150 and fy = 600"),
        ({"cy": "middle"}, "numbers under cy"),
        ({"k1": -3}, "distortion = .* folds"),
        ({"distortion": [0.1, 0, 0, 0]}, "fit two models"),
        ({"distortion_model": "omni"}, "distortion_model is omni"),
        ({"radial_distortion": [0.1]}, "under distortion_coefficients"),
    ],
)
def test_an_impossible_calibration_is_refused_by_field(changes, message, tmp_path):
    (tmp_path / "c.json").write_text(json.dumps(INTRINSICS | changes))
    with pytest.raises(InputError, match=message):
        read_calibration(tmp_path / "c.json")


@pytest.mark.parametrize("lens", [BARREL, RATIONAL, FISHEYE])
def test_the_lens_agrees_with_opencv(lens):
    model, matrix, k = cv2.fisheye if lens.fisheye else cv2, CAMERA.matrix().astype(float), np.array(lens.distortion)
    pixels = np.stack(np.meshgrid(np.arange(320), np.arange(240)), -1, dtype=np.float32)
    covered = remapping.covered(lens)
    assert 0.3 < covered.mean() < 0.99
    rays = lens.rays()[covered].astype(float)[::50, None]
    projected = model.projectPoints(rays, np.zeros(3), np.zeros(3), matrix, k)[0][:, 0]
    assert np.abs(projected - pixels[covered][::50]).max() < 0.01
    theirs = model.initUndistortRectifyMap(matrix, k, np.eye(3), matrix, CAMERA.size, cv2.CV_32FC1)
    assert np.abs(remapping.undistort(lens, pixels) - np.dstack(theirs)).max() < 0.05
    assert np.abs(remapping.distort(lens, remapping.undistort(lens, pixels)) - pixels)[covered].max() < 0.6


def test_a_lens_follows_a_resize_but_not_a_crop():
    assert BARREL.at_resolution((160, 120)) == Camera(75, 76, 80.25, 58.75, 160, 120, BARREL.distortion)
    with pytest.raises(InputError, match="320x180 is another shape"):
        BARREL.at_resolution((320, 180))


def test_a_wide_barrel_lens_is_inverted_out_to_its_corners():
    camera = Camera(70, 70, 95.5, 53.5, 192, 108, (-0.3, 0.1, 0, 0, 0))
    x, y, _ = camera.rays()[0, 0].astype(float)
    gain = 1 - 0.3 * (x * x + y * y) + 0.1 * (x * x + y * y) ** 2
    assert (70 * x * gain, 70 * y * gain) == pytest.approx((-95.5, -53.5), abs=1e-3)


def test_nothing_is_seen_past_the_fold_of_a_calibration():
    camera = Camera(60, 60, 95.5, 53.5, 192, 108, (-0.2, 0, 0, 0, 0))  # r - 0.2 r^3 peaks at r = 1.29
    radius = np.hypot(*np.moveaxis(camera.undistorted().rays()[..., :2], -1, 0))
    assert remapping.filled(camera)[radius < 1.28].all() and not remapping.filled(camera)[radius > 1.3].any()
    assert np.hypot(*camera.rays()[0, 0, :2]) == pytest.approx(1.29, abs=0.01)
