"""Calibration files as each tool writes them. What bears on geometry is applied, or refused by name."""

import json
import math
from dataclasses import asdict, astuple, replace

import cv2
import numpy as np
import pytest

from perception_datasets import Camera, InputError
from perception_datasets.camera import remapping
from perception_datasets.camera.calibration import read_calibration

PLAIN = {"fx": 500, "fy": 510, "cx": 322, "cy": 238, "width": 640, "height": 480}
PINHOLE = Camera(**PLAIN)
FIVE, FOUR = (-0.2, 0.05, 0.001, -0.002, 0.01), (-0.02, 0.01, -0.003, 0.001)
FOURTEEN = (*FIVE, 0.01, 0.02, 0.003, 0.004, -0.002, 0.003, 0.001, 0.02, -0.03)
BARREL, FISHEYE = replace(PINHOLE, distortion=FIVE), replace(PINHOLE, distortion=FOUR, fisheye=True)
K1_TO_K4 = dict(zip(("k1", "k2", "k3", "k4"), FOUR, strict=True))
YAML = "".join(f"{key}: {value}\n" for key, value in PLAIN.items())


@pytest.fixture
def read(tmp_path):
    def read(content, name="c.yaml"):
        if isinstance(content, dict):
            content, name = json.dumps(content), name.replace(".yaml", ".json")
        (tmp_path / name.partition("#")[0]).write_bytes(content.encode())
        return read_calibration(tmp_path / name)

    return read


def opencv_file(suffix, **entries):
    file = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for key, value in entries.items():
        if isinstance(value, tuple):
            file.startWriteStruct(key, cv2.FileNode_SEQ | cv2.FileNode_FLOW)
            for item in value:
                file.write("", item)
            file.endWriteStruct()
        else:
            file.write(key, value)
        file.writeComment("flags: +fix_k4")
    return file.releaseAndGetString()


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
def test_opencvs_calibration_sample(read, suffix):
    text = opencv_file(
        suffix,
        calibration_time="Sat Jan 2, at 5 o'clock // by http://lab",
        **{"nr_of_frames": 25, "image_width": 640, "image_height": 480, "board_width": 9, "board_height": 6},
        **{"square_size": 50.0, "fix_aspect_ratio": 1.0, "flags": 6158, "fisheye_model": 1},
        camera_matrix=PINHOLE.matrix(float),
        distortion_coefficients=np.array([FOUR]).T,
        per_view_reprojection_errors=np.array([[0.3, np.nan]]),
        extrinsic_parameters=np.ones((2, 6)),
    )
    assert read(text, f"c{suffix}") == FISHEYE


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
@pytest.mark.parametrize(
    ("written", "kept"), [(FIVE, FIVE), (FIVE + (0,) * 9, (*FIVE, 0, 0, 0)), (FOURTEEN[:12],) * 2, (FOURTEEN,) * 2]
)
def test_opencvs_interactive_calibration(read, suffix, written, kept):
    text = opencv_file(
        suffix,
        framesCount=20,
        cameraResolution=(640, 480),
        cameraMatrix=PINHOLE.matrix(float),
        cameraMatrix_std_dev=np.ones((4, 1)),
        dist_coeffs=np.array([written]),
        dist_coeffs_std_dev=np.ones((5, 1)),
    )
    assert read(text, f"c{suffix}") == replace(PINHOLE, distortion=kept)


def test_thin_prism_and_tilt_terms_are_applied_and_follow_a_flip():
    lens = replace(PINHOLE, distortion=FOURTEEN).resized((64, 48))
    rays = lens.rays().astype(float)
    pixels = np.dstack(np.meshgrid(np.arange(64), np.arange(48))).astype(np.float32)
    seen = cv2.projectPoints(rays.reshape(-1, 3), np.zeros(3), np.zeros(3), lens.matrix(float), np.array(FOURTEEN))[0]
    assert np.abs(seen.reshape(pixels.shape) - pixels).max() < 0.01
    assert np.abs(lens.flipped().rays()[:, ::-1] * (-1, 1, 1) - rays).max() < 1e-5
    there_and_back = remapping.distort(lens, remapping.undistort(lens, pixels))
    assert np.abs(there_and_back - pixels)[remapping.covered(lens)].max() < 0.6


@pytest.mark.parametrize(
    "model",
    [{"camera_model": "OPENCV_FISHEYE"}, {"is_fisheye": True}, {"model": "Kannala-Brandt"}, {"lens": "fisheye"}],
)
def test_k1_to_k4_of_a_named_fisheye(read, model):
    assert read(PLAIN | K1_TO_K4 | model) == FISHEYE


def test_a_fisheye_is_as_wide_as_its_model_says(read):
    entries = {"fx": 50, "fy": 50, "cx": 63.5, "cy": 35.5, "width": 128, "height": 72, "camera_model": "OPENCV_FISHEYE"}
    x = read(entries | dict.fromkeys(K1_TO_K4, 0)).rays()[36, -1, 0]
    assert 2 * math.degrees(math.atan(x)) == pytest.approx(145.5, abs=0.1)  # 63.5 / 50 radians to each side


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (K1_TO_K4, "ambiguous"),
        (K1_TO_K4 | {"camera_model": "pinhole"}, "ambiguous"),
        (K1_TO_K4 | {"fisheye": True, "p1": 0.01}, "p1 is not 0"),
        ({"fisheye": False, "distortion_model": "equidistant"}, "equidistant, but fisheye is False"),
        ({"fisheye": "maybe"}, "true or false under fisheye"),
        ({"distortion_model": "none", "k1": 0.1}, "distortion_model is none"),
        ({"distortion": FIVE, "k1": 0.1}, r"k1 gives \[0.1\], but distortion gives \[-0.2\]"),
        ({"distortion": FIVE, "D": [0.1, 0, 0, 0, 0]}, "distortion gives .* but D gives"),
        ({"camera_matrix": [600, 0, 322, 0, 510, 238, 0, 0, 1]}, "but camera_matrix gives"),
        ({"camera_matrix": [500, 3, 322, 0, 510, 238, 0, 0, 1]}, "skew of 3"),
        ({"camera_matrix": [500, 0, 0, 0, 510, 0, 322, 238, 1]}, "row by row"),
        ({"resolution": "1280x960"}, "but resolution gives"),
        ({"camera_model": "Double Sphere"}, "camera_model is Double Sphere"),
        ({"model": "mystery"}, "model is mystery"),
        ({"projection": "equirectangular"}, "projection is equirectangular"),
        ({"roi": [10, 10, 300, 200]}, "expected roi to hold"),
        ({"right": PLAIN}, "right.fx"),
        ({"lens": {"xi": 0.9}}, "lens.xi"),
        ({"distortion": FIVE, "distortion_order": "k1 k2 k3 p1 p2"}, "distortion_order would change"),
        ({"p1": 40}, "beyond 1"),
        ({"rotation": 180}, "rotation would change"),
    ],
)
def test_doubtful_geometry_is_refused_by_name(read, entries, message):
    with pytest.raises(InputError, match=rf"c\.json.*{message}"):
        read(PLAIN | entries)


@pytest.mark.parametrize(
    "key",
    [
        *("coeffs", "xi", "alpha", "beta", "omega", "w", "skew", "k7", "sx1", "b1", "t1", "radialDistortion", "poly"),
        *("crop_top", "flip", "binning", "scale", "pitch", "roll", "camera_height"),
    ],
)
def test_an_unknown_term_is_refused_unless_it_is_zero(read, key):
    assert read(PLAIN | {key: 0.0}) == PINHOLE
    with pytest.raises(InputError, match=f"{key} would change the geometry"):
        read(PLAIN | {key: 0.5})


def test_named_coefficients_take_opencvs_order(read):
    names = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "s1", "s2", "s3", "s4", "tauX", "tauY")
    assert read(PLAIN | dict(zip(names, FOURTEEN, strict=True))).distortion == FOURTEEN


def test_harmless_entries_are_passed_over(read):
    harmless = {
        **{"camera_name": "fisheye", "camera_model": "GoPro HERO9", "lens": "6 mm", "date": "2024-05-01", "rms": 0.3},
        **{"board": {"width": 9, "height": 6}, "distance_to_board": 1.5, "pixel_pitch": 3e-6, "resolution": "480p"},
        **{"focal_length_mm": 3.6, "fov": 65, "depth_scale": 0.001, "scale": 1, "rotation": [0.5, 0.5, 0.5, 0.5]},
        **{"P1": [1] * 12, "rectified": PLAIN | {"fx": 400}, "new_camera_matrix": [2] * 9, "roi": [5, 5, 600, 400]},
        "distortion_order": ["k1", "k2", "p1", "p2", "k3"],
        "camera_matrix": [500, 0.4, 322, 0, 510, 238, 0, 0, 1],
    }
    assert read(PLAIN | {"distortion": FIVE} | harmless) == BARREL


@pytest.mark.parametrize("camera", [PINHOLE, FISHEYE, replace(BARREL, mount_height=1.4, tilt=-2.5)])
def test_a_camera_that_was_saved_as_it_is(read, camera):
    assert read(asdict(camera)) == camera


def test_numbers_under_headings(read):
    focal = {key: PLAIN[key] for key in ("fx", "fy", "cx", "cy")}
    camera = {"intrinsics": focal, "distortion": K1_TO_K4 | {"model": "fisheye"}}
    assert read({"image_size": {"width": 640, "height": 480}, "front": camera}) == FISHEYE


def camera_info(binning=0, roi=(0, 0, 0, 0), second=1):
    return f"""header:\n  stamp: {{sec: {second}}}\n  frame_id: front
height: 480\nwidth: 640\ndistortion_model: "plumb_bob"\nD: {list(FIVE)}\nK: [500, 0, 322, 0, 510, 238, 0, 0, 1]
R: [0, 1, 0, 1, 0, 0, 0, 0, 1]\nP: [400, 0, 300, -40, 0, 400, 200, 0, 0, 0, 1, 0]
binning_x: {binning}\nbinning_y: {binning}
roi:\n  x_offset: {roi[0]}\n  y_offset: {roi[1]}\n  width: {roi[2]}\n  height: {roi[3]}\n  do_rectify: True\n---\n"""


@pytest.mark.parametrize("spell", [str, str.lower])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (500, 510, 322, 238, 640, 480)),
        ({"binning": 2}, (250, 255, 160.75, 118.75, 320, 240)),
        ({"roi": (100, 40, 400, 300)}, (500, 510, 222, 198, 400, 300)),
        ({"roi": (100, 40, 401, 300), "binning": 2}, (250, 255, 110.75, 98.75, 200, 150)),
    ],
)
def test_echoed_ros_messages(read, spell, options, expected):
    assert read(spell(camera_info(**options) + camera_info(**options, second=2))) == Camera(*expected, FIVE)


@pytest.mark.parametrize(
    ("options", "message"), [({"roi": (400, 0, 400, 300)}, "roi is 400x300"), ({"binning": 1.5}, "binning_x is 1.5")]
)
def test_an_impossible_ros_window(read, options, message):
    with pytest.raises(InputError, match=message):
        read(camera_info(**options))


def kalibr(name, distortion="radtan", model="pinhole", extra=""):
    return f"""{name}:\n  camera_model: {model}\n  intrinsics: [{extra}500, 510, 322, 238]\n  resolution: [640, 480]
  distortion_model: {distortion}\n  distortion_coeffs: {list(FOUR)}\n  rostopic: /{name}/image_raw\n  cam_overlaps: [1]
  timeshift_cam_imu: 0.01\n  T_cn_cnm1:\n  - [1, 0, 0, 0.1]\n  - [0, 1, 0, 0]\n  - [0, 0, 1, 0]\n  - [0, 0, 0, 1]\n"""


def test_a_kalibr_chain_needs_a_choice(read):
    assert read(kalibr("cam0", "equidistant")) == FISHEYE
    chain = kalibr("cam0") + kalibr("cam1", "equidistant") + kalibr("cam2", model="omni", extra="0.9, ")
    assert read(chain, "c.yaml#cam0") == replace(PINHOLE, distortion=FOUR)
    assert read(chain, "c.yaml#cam1") == FISHEYE
    with pytest.raises(InputError, match=r"several cameras: cam0, cam1, cam2\. Choose one, as in .*c\.yaml#cam0"):
        read(chain)
    with pytest.raises(InputError, match=r"no camera 'cam3'\. It holds cam0, cam1, cam2"):
        read(chain, "c.yaml#cam3")


@pytest.mark.parametrize(
    ("distortion", "model", "named"),
    [("radtan", "omni", "omni"), ("none", "ds", "ds"), ("none", "eucm", "eucm"), ("fov", "pinhole", "fov")],
)
def test_kalibrs_other_models_are_named(read, distortion, model, named):
    with pytest.raises(InputError, match=f"_model is {named},"):
        read(kalibr("cam0", distortion, model))


def test_a_file_may_have_a_hash_in_its_name(tmp_path):
    (tmp_path / "rig#2.yaml").write_text(YAML)
    assert read_calibration(tmp_path / "rig#2.yaml") == PINHOLE


@pytest.mark.parametrize(
    ("model", "numbers", "distortion"),
    [
        ("SIMPLE_PINHOLE", "500 320 240", ()),
        ("PINHOLE", "500 510 320 240", ()),
        ("SIMPLE_RADIAL", "500 320 240 0.1", (0.1, 0, 0, 0, 0, 0, 0, 0)),
        ("RADIAL", "500 320 240 0.1 0.2", (0.1, 0.2, 0, 0, 0, 0, 0, 0)),
        ("OPENCV", "500 510 320 240 0.1 0.2 0.03 0.04", (0.1, 0.2, 0.03, 0.04, 0, 0, 0, 0)),
        ("FULL_OPENCV", "500 510 320 240 .1 .2 .03 .04 .5 .06 .07 .08", (0.1, 0.2, 0.03, 0.04, 0.5, 0.06, 0.07, 0.08)),
        ("SIMPLE_FISHEYE", "500 320 240", (0, 0, 0, 0)),
        ("FISHEYE", "500 510 320 240", (0, 0, 0, 0)),
        ("SIMPLE_RADIAL_FISHEYE", "500 320 240 0.1", (0.1, 0, 0, 0)),
        ("RADIAL_FISHEYE", "500 320 240 0.1 0.2", (0.1, 0.2, 0, 0)),
        ("OPENCV_FISHEYE", "500 510 320 240 0.1 0.2 0.03 0.04", (0.1, 0.2, 0.03, 0.04)),
    ],
)
def test_colmaps_models(read, model, numbers, distortion):
    camera = read(f"# Number of cameras: 1\n1 {model} 640 480 {numbers}\n", "cameras.txt")
    assert camera == Camera(500, 510 if "510" in numbers else 500, 319.5, 239.5, 640, 480, distortion, "FISH" in model)


@pytest.mark.parametrize("model", ["FOV", "THIN_PRISM_FISHEYE", "RAD_TAN_THIN_PRISM_FISHEYE", "DIVISION", "EUCM"])
def test_colmaps_other_models_are_named(read, model):
    text = f"1 SIMPLE_PINHOLE 640 480 500 320 240\n7 {model} 640 480 500 510 320 240 0.5\n"
    assert read(text, "cameras.txt#1").fx == 500
    for name, message in (("cameras.txt", "several cameras: 1, 7"), ("cameras.txt#7", f"is {model},")):
        with pytest.raises(InputError, match=message):
            read(text, name)


NERF = {"fl_x": 500, "fl_y": 510, "cx": 322.5, "cy": 238.5, "w": 640.0, "h": 480.0, "aabb_scale": 16, "scale": 0.3}
FRAME = {"file_path": "a.png", "transform_matrix": np.eye(4).tolist(), "sharpness": 31.7}


@pytest.mark.parametrize("model", [{"camera_model": "OPENCV_FISHEYE"}, {"is_fisheye": True, "p1": 0, "p2": 0}])
def test_a_nerf_fisheye(read, model):
    assert read(NERF | K1_TO_K4 | model | {"camera_angle_x": 1.1, "frames": [FRAME] * 3}) == FISHEYE


def test_nerf_frames_with_cameras_of_their_own(read):
    transforms = NERF | {"frames": [FRAME, FRAME | {"fl_x": 520}]}
    assert read(transforms, "c.json#frames.1") == replace(PINHOLE, fx=520)
    with pytest.raises(InputError, match=r"several cameras: frames\.0, frames\.1"):
        read(transforms)


def test_a_nerf_camera_given_by_its_angle(read):
    camera = read({"camera_angle_x": math.pi / 2, "w": 640, "h": 480})
    assert astuple(camera)[:6] == pytest.approx((320, 320, 319.5, 239.5, 640, 480))


def test_nerfstudios_k4_is_not_opencvs(read):
    with pytest.raises(InputError, match="k4 is not 0"):
        read(NERF | K1_TO_K4 | {"camera_model": "OPENCV"})


def test_kittis_raw_calibration_is_for_rectified_images_unless_asked(read):
    text = "calib_time: 09-Jan-2012 13:57:47\ncorner_dist: 9.95e-02\n"
    for n, shift in (("02", 45), ("03", -340)):
        text += f"S_{n}: 640 480\nK_{n}: 500 0 322 0 510 238 0 0 1\nD_{n}: {' '.join(map(str, FIVE))}\nT_{n}: 1 0 0\n"
        text += f"S_rect_{n}: 6e+02 2e+02\nP_rect_{n}: 400 0 290 {shift} 0 400 90 0.2 0 0 1 0.003\n"
    assert read(text, "c.txt") == read(text, "c.txt#03") == Camera(400, 400, 290, 90, 600, 200)
    assert read(text, "c.txt#02_unrectified") == BARREL


def test_kittis_benchmark_calibration_gives_no_size(read):
    text = "".join(f"P{n}: 718.856 0 607 {-40 * n} 0 718.856 185 0 0 0 1 0\n" for n in range(4))
    text += "R_rect 1 0 0 0 1 0 0 0 1\nTr_velo_to_cam: 0 -1 0 0 0 0 -1 0 1 0 0 0\n"
    assert read(text, "calib.txt") == Camera(718.856, 718.856, 607, 185, 1241, 376)
    other_rig = text.replace("718.856", "900")
    with pytest.raises(InputError, match="Add image_width and image_height"):
        read(other_rig, "calib.txt")
    assert read(other_rig + "image_width: 1200\nimage_height: 400", "calib.txt").size == (1200, 400)


def test_cityscapes_camera_with_its_mount(read):
    pose = {"baseline": 0.21, "pitch": math.radians(2), "roll": 0.0, "x": 1.7, "y": 0.1, "yaw": -0.02, "z": 1.22}
    rig = {"extrinsic": pose, "intrinsic": {"fx": 2260, "fy": 2265, "u0": 1097, "v0": 513}}
    assert read(rig) == Camera(2260, 2265, 1097, 513, 2048, 1024, mount_height=1.22, tilt=2)
    with pytest.raises(InputError, match=r"roll is 11\.5 degrees"):
        read(rig | {"extrinsic": pose | {"roll": 0.2}})


@pytest.mark.parametrize("space", ["\t", "\u00a0", "\u202f"])
@pytest.mark.parametrize(
    ("name", "text"),
    [("c.yaml", YAML), ("c.json", json.dumps(PLAIN, indent=1)), ("c.txt", "1 PINHOLE 640 480 500 510 322.5 238.5\n")],
)
def test_pasted_and_saved_on_windows(read, name, text, space):
    assert read("\ufeff" + text.replace(" ", space).replace("\n", "\r\n"), name) == PINHOLE


def test_a_matrix_typed_in_rows_has_no_decimal_commas(read):
    assert read("K: [500,0,322, 0,510,238, 0,0,1]\nresolution: [640,480]") == PINHOLE


BROKEN = [
    ("c.json", "[" * 5000 + "]" * 5000, "nested more than 30"),
    ("c.json", '{"a":' * 100 + "1" + "}" * 100, "nested more than 30"),
    ("c.xml", "<a>" * 5000 + "</a>" * 5000, "nested more than 30"),
    ("c.yaml", "[" * 5000 + "]" * 5000, "30 levels"),
    ("c.json", json.dumps(PLAIN).replace("640", "9" * 5000), "finite numbers .* under width"),
    ("c.yaml", YAML.replace("640", "64000"), "64000x480"),
    ("c.yaml", YAML + "k1: nan", "finite numbers .* under k1"),
    ("c.yaml", YAML.replace("500", "500,5"), "under fx, but it holds '500,5'. Write decimals with a point"),
    ("c.yaml", "{fx: 500,5, fy: 510}", "decimal comma in 500,5"),
    ("c.yaml", "cam0:\n  fx: 500\n\tfy: 510", "line 3 is indented with a tab"),
    ("c.yaml", r'name: "\U99999999"', ""),
    ("c.yaml", YAML + "distortion: [0,1, 0, 0, 0]", "Write decimals with a point"),
    ("c.json", '{"fx": 500,5}', "Write decimals with a point"),
    ("c.yaml", YAML + "fx: 600", r"fx gives \[500.0\], but fx gives \[600.0\]"),
    ("c.json", json.dumps(PLAIN)[:-1] + ', "cy": 200}', "but cy gives"),
    ("c.yaml", kalibr("cam0") + kalibr("cam0").replace("510", "520"), "but intrinsics gives"),
    ("c.yaml", camera_info().replace("[500, 0, 322, 0, 510, 238, 0, 0, 1]", str([0] * 9)), "not been calibrated"),
    ("c.txt", "1 PINHOLE 640 480 500 510 322", r"6 number\(s\) under camera 1, PINHOLE"),
    ("c.txt", "1 PINHOLE 64 48 50 50 32 24\n1 PINHOLE 64 48 60 60 32 24", "camera 1 is given twice"),
    ("c.xml", "<opencv_storage><fx>", "no element found"),
    ("c.yaml", "", "expected a calibration"),
    ("c.yaml", "R: 1 0 0\nT: 0 0 0", "expected a calibration.* but it has R, T"),
]


@pytest.mark.parametrize(("name", "text", "message"), BROKEN, ids=range(len(BROKEN)))
def test_a_broken_file_gets_one_line_with_its_name_and_cause(read, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}") as refusal:
        read(text, name)
    assert "\n" not in str(refusal.value) and len(str(refusal.value)) < 500
