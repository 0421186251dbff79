"""Where a prediction's camera comes from, and what is written without one."""

import io
import json
import struct
from dataclasses import asdict, replace

import numpy as np
import pytest
from PIL import ExifTags, Image

from perception import Predictor
from perception.data.survey import load_surveyed_config
from perception_datasets import Camera, InputError
from tests.test_footage import config_file
from tests.test_predict import BARREL, clip, command, files, make_base, make_run, photo, pixels

SIZE = {"ExifImageWidth": 120, "ExifImageHeight": 80}
PHONE = SIZE | {"FocalLengthIn35mmFilm": 27}
"""On a 3:2 frame, 27 mm of 36 is 90 pixels of 120."""
REFLEX = SIZE | {"FocalLength": 18.0, "FocalPlaneXResolution": 50.0, "FocalPlaneResolutionUnit": 3}
"""18 mm at 5 pixels a millimetre is 90 pixels too."""
PICTURES = {"classes.json", "x_labels.png", "x_overlay.jpg", "x_heatmap.jpg"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_base(tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def model(run):
    return Predictor.load(run)


def tagged(path, tags, image=None, orientation=1, thumbnail=None):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif[ExifTags.IFD.Exif] = {ExifTags.Base[name]: value for name, value in tags.items()}
    content = exif.tobytes()
    if thumbnail:  # Pillow writes none. It is a second directory, which the first one's last word points to.
        thumbnail.save(jpeg := io.BytesIO(), "JPEG", quality=90)
        link, end = 6 + 8 + 2 + 12 * len(exif), len(content) - 6
        second = struct.pack(">HHHIIHHIII", 2, 0x201, 4, 1, end + 30, 0x202, 4, 1, jpeg.tell(), 0)
        content = content[:link] + struct.pack(">I", end) + content[link + 4 :] + second + jpeg.getvalue()
    path.parent.mkdir(exist_ok=True)
    (image or Image.fromarray(pixels())).save(path, exif=content)
    return path


@pytest.mark.parametrize(
    "tags",
    [
        PHONE,
        PHONE | {"DigitalZoomRatio": 0.0},
        {"FocalLengthIn35mmFilm": 27},
        REFLEX | {"FocalLengthIn35mmFilm": 0},
        SIZE | {"FocalLength": 18.0, "FocalPlaneXResolution": 127.0},  # an inch by default
    ],
)
@pytest.mark.parametrize(("orientation", "size"), [(1, (120, 80)), (6, (80, 120))])
def test_exif_gives_the_focal_length(model, tmp_path, tags, orientation, size):
    path = tagged(tmp_path / "x.jpg", tags, orientation=orientation)
    for image in (path, Image.open(path)):
        found = model(image)
        assert (found.camera_source, found.lens.size, found.depth.shape) == ("exif", size, size[::-1])
        assert found.lens.fx == found.lens.fy == pytest.approx(90)


@pytest.mark.parametrize(
    ("tags", "size", "reason"),
    [
        (SIZE | {"FocalLengthIn35mmFilm": 0}, (120, 80), "no EXIF gives"),
        (SIZE | {"FocalLength": 4.2}, (120, 80), "no EXIF gives"),
        (PHONE | {"DigitalZoomRatio": 2.0}, (120, 80), "digital zoom"),
        (PHONE, (120, 50), "were cropped from the 120x80"),
        (PHONE, (90, 60), "may have been cropped"),
        (PHONE, (53, 80), "may have been cropped"),
        ({"FocalLengthIn35mmFilm": 27}, (120, 50), "suggests a crop"),
        (REFLEX | {"FocalPlaneXResolution": 1.0}, (120, 80), "implausible"),
    ],
)
def test_doubtful_exif_gives_no_metres(model, tmp_path, tags, size, reason):
    with pytest.warns(UserWarning, match=f"{reason}.*give fov="):
        found = model(tagged(tmp_path / "x.jpg", tags, Image.fromarray(pixels(size))))
    assert found.depth is found.lens is found.camera_source is None
    assert found.labels.shape == size[::-1] and np.median(found.relative_depth) == pytest.approx(1)


@pytest.mark.parametrize("tags", [PHONE, REFLEX])
def test_the_thumbnail_tells_a_resize_from_a_crop_of_the_same_shape(model, tmp_path, tags):
    whole, thumbnail = Image.fromarray(pixels()), Image.new("RGB", (160, 120))
    thumbnail.paste(whole.resize((160, 106)), (0, 7))  # between black bars, as cameras write it
    resized = tagged(tmp_path / "x.jpg", tags, whole.resize((108, 72)), thumbnail=thumbnail)
    assert model(resized).lens.fx == pytest.approx(81)
    with pytest.warns(UserWarning, match="cropped"):
        assert model(tagged(resized, tags, whole.crop((6, 4, 114, 76)), thumbnail=thumbnail)).depth is None


def test_the_order_is_flags_then_exif_then_the_runs_own_camera_at_its_own_size(tmp_path):
    footage = {"video": {"name": "footage", "root": "gone.mp4"}, "size": [96, 64]}
    targets = {
        "wide": footage | {"camera": {"fx": 50, "width": 120, "height": 80, "mount_height": 1.2}},
        "long": footage | {"camera": {"fov": 40}, "frame_size": [150, 100], "size": [144, 96]},
        "left": footage | {"camera": {"fx": 50, "width": 90, "height": 90}},
        "right": footage | {"camera": {"fx": 70, "width": 90, "height": 90}},
    }
    model, path = Predictor.load(make_run(tmp_path, targets=targets)), tagged(tmp_path / "x.jpg", PHONE)
    found = [model(path, fov=90), model(path, Camera.from_focal(70, (120, 80))), model(path), model(pixels())]
    assert [(x.camera_source, round(x.lens.fx)) for x in found] == [
        ("fov", 60),
        ("camera", 70),
        ("exif", 90),
        ("run", 50),
    ]
    assert model(pixels((150, 100))).lens.fov == pytest.approx(40)
    assert [model.input_size((120, 80), Camera.from_fov(fov, (120, 80))) for fov in (95, 45)] == [(96, 64), (144, 96)]
    for size, reason in (((240, 160), "without EXIF"), ((90, 90), "2 different cameras")):
        with pytest.warns(UserWarning, match=reason):
            assert model(pixels(size)).depth is None
    with pytest.warns(UserWarning, match="unused"):
        assert model(pixels(), tilt=3).lens.mount().tolist() == pytest.approx([1.2, 3])


def test_a_config_records_its_frames_size_and_its_height_wins_over_its_files(tmp_path):
    photo(tmp_path / "photos/x.png")
    (tmp_path / "c.yaml").write_text(
        "{fx: 90, fy: 90, cx: 60, cy: 40, width: 120, height: 80, mount_height: 1, tilt: 3}"
    )
    cameras = {"day": {"fov": 70, "mount_height": 1.3}, "dusk": {"file": "c.yaml", "mount_height": 2}}
    targets = {name: {"photos": "photos", "camera": camera} for name, camera in cameras.items()}
    day, dusk = load_surveyed_config(config_file(tmp_path, targets)).targets.values()
    assert (day.frame_size, dusk.camera.mount_height, dusk.camera.tilt) == ((120, 80), 2, 3)


def test_the_command_names_each_source_once_and_writes_metres_only_with_one(run, model, tmp_path, capsys):
    for name in "ab":
        tagged(tmp_path / f"in/{name}.jpg", PHONE), photo(tmp_path / f"in/{name}_plain.png")
    command(run, tmp_path / "in", out := tmp_path / "out", "--mount_height", 2)
    printed = capsys.readouterr().out
    assert printed.count("photo's EXIF") == printed.count("give --fov") == printed.count("2 m high") == 1
    assert {path.name for path in out.glob("*_depth.*")} == {f"{x}_depth.{y}" for x in "ab" for y in ("npy", "png")}
    assert np.array_equal(np.load(out / "b_depth.npy"), model(tmp_path / "in/b.jpg", mount_height=2).depth)
    assert len(list(out.glob("*_heatmap.jpg"))) == 4


@pytest.mark.parametrize("flags", [["--ply"], ["--save", "depth"], ["--save", "labels", "kitti"]])
def test_asking_for_metres_fails_for_the_files_without_a_focal_length(run, tmp_path, capsys, flags):
    tagged(tmp_path / "in/a.jpg", PHONE), photo(tmp_path / "in/b.png")
    with pytest.raises(SystemExit, match="1 of 2 files failed"):
        command(run, tmp_path / "in", tmp_path / "out", *flags)
    assert "b.png: Cannot write" in capsys.readouterr().err
    assert list(tmp_path.glob("out/a_*")) and not list(tmp_path.glob("out/b_*"))


def test_earlier_metres_are_removed_but_never_the_users_files(run, tmp_path):
    source, out = photo(tmp_path / "x.png"), tmp_path / "out"
    command(run, source, out, "--fov", 60, "--ply")
    command(run, source, out, "--fov", 60, "--save", "overlay")
    assert set(files(out)) == PICTURES | {"x_depth.npy", "x_depth.png", "x_cloud.ply"}
    command(run, source, out, "--fov", 90)
    assert set(files(out)) == PICTURES | {"x_depth.npy", "x_depth.png"}
    (out / "x_depth.png").write_text("corrected by the user")
    command(run, source, out, "--save", "labels")
    assert set(files(out)) == PICTURES | {"x_depth.png"}


def test_a_videos_earlier_metres_are_removed(run, tmp_path):
    command(run, clip(tmp_path / "x.mp4", 3), out := tmp_path / "out", "--fov", 60, "--save", "depth", "kitti")
    assert len(list(out.rglob("*_depth.*"))) == 6
    command(run, tmp_path / "x.mp4", out)
    assert not list(out.rglob("*_depth.*"))


def test_height_and_tilt_reach_the_network_through_a_lens_and_flags_win(run, model, tmp_path):
    (path := tmp_path / "camera.json").write_text(json.dumps(asdict(BARREL) | {"mount_height": 1, "tilt": 4}))
    path.write_text(path.read_text().replace("0, 0]", "0, 0, 0]"))
    seen = []
    with model.network.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[3].tolist())):
        expected = model(pixels(), path, mount_height=2.5)
    assert seen == [[[2.5, 4]]] * 2
    command(run, photo(tmp_path / "x.png"), tmp_path / "out", "--camera", path, "--mount_height", 2.5)
    assert np.array_equal(np.load(tmp_path / "out/x_depth.npy"), expected.depth)
    assert not np.allclose(model(pixels(), path).depth, expected.depth, rtol=0.1)


@pytest.mark.parametrize("mount", [{"mount_height": 165}, {"mount_height": float("nan")}, {"tilt": -80}])
def test_an_impossible_mount_is_refused(run, model, tmp_path, mount):
    ((name, value),) = mount.items()
    for options in ({"fov": 60} | mount, {"camera": replace(BARREL, **mount)}):
        with pytest.raises(InputError, match=f"{name} is {value}"):
            model(pixels(), **options)
    with pytest.raises(SystemExit, match=f"{name} is {value}"):
        command(run, photo(tmp_path / "x.png"), tmp_path / "out", f"--{name}", value)


def test_the_command_says_when_the_mount_is_unused(run, tmp_path, capsys):
    for folder, is_unused in ((run, False), (make_run(tmp_path), True)):
        command(folder, photo(tmp_path / "x.png"), tmp_path / "out", "--fov", 60, "--tilt", 2)
        assert ("unused" in capsys.readouterr().out) == is_unused
