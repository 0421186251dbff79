"""Videos as players show them, whatever the recorder did."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from perception_datasets import InputError
from perception_datasets.io.video import Video
from tests.filming import damage, drive, joined, video_frames, view, write_two_cameras, write_video
from tests.test_media import gap


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_the_display_matrix_turns_and_then_mirrors(rotation, mirrored, tmp_path):
    stored = np.rot90(np.fliplr(view(0)) if mirrored else view(0), -rotation // 90)
    video = Video(write_video(tmp_path / "a 12:30.mp4", [stored] * 2, 25, rotation, mirrored=mirrored))
    assert (video.rate, video.size) == (25, (160, 96)) and gap(next(video.frames()).pixels(), view(0)) < 15


def test_wide_pixels_are_made_square_even_if_they_change(tmp_path):
    wide = [cv2.resize(view(0), (120, 96))] * 2
    path = write_video(tmp_path / "a.mp4", wide, pixel_aspect=Fraction(4, 3))
    assert [frame.shape for frame in video_frames(path)] == [(96, 160, 3)] * 2
    parts = [write_video(tmp_path / "a.ts", wide, pixel_aspect=Fraction(k, 3)).read_bytes() for k in (4, 3)]
    (tmp_path / "a.ts").write_bytes(b"".join(parts))
    assert [frame.shape[1] for frame in video_frames(tmp_path / "a.ts")] == [160, 160, 120, 120]


@pytest.mark.parametrize(
    "text", ["ffconcat version 1.0\nfile real.ts\n", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nreal.ts\n", ""]
)
def test_a_playlist_is_no_video(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(video_frames(write_video(tmp_path / "real.ts", drive(3)))) == 3
    (tmp_path / "a.mp4").write_text(text)
    with pytest.raises(InputError, match=r"a\.mp4: it is not a whole video"):
        Video(tmp_path / "a.mp4")


def test_the_first_of_two_cameras_is_taken_unless_another_is_chosen(tmp_path):
    path = write_two_cameras(tmp_path / "a.mp4", drive(3), drive(3, start=50))
    assert Video(path).streams == 2 and gap(video_frames(path)[0], view(0)) < 20
    assert gap(video_frames(path, 1)[0], view(50)) < 15 and gap(video_frames(path, "best")[0], view(50)) < 15
    with pytest.raises(InputError, match="none is number 2"):
        Video(path, 2)


def test_a_recorder_that_restarts_upright_keeps_each_frames_shape_and_a_rising_time(tmp_path):
    frames = list(Video(joined(tmp_path / "a.ts", drive(3), drive(2, size=(96, 160)))).frames())
    assert [frame.pixels().shape[:2] for frame in frames] == [(96, 160)] * 3 + [(160, 96)] * 2
    assert [frame.time for frame in frames] == pytest.approx([0, 0.1, 0.2, 0.3, 0.4])
    assert [frame.follows_gap for frame in frames] == [False, False, False, True, False]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_frames_keep_their_own_times(name, tmp_path):
    times = [0, 1 / 30, 2 / 30, 0.2, 0.3, 60.3, 60.4]
    video = Video(write_video(tmp_path / name, drive(7), times=times))
    assert [frame.time for frame in video.frames()] == pytest.approx(times, abs=1e-3) and not video.faults


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi", "a.h264"])
def test_a_video_is_read_from_any_moment(name, tmp_path):
    video = Video(write_video(tmp_path / name, drive(50, 0.2), 25, g="10", preset="veryfast", sc_threshold="0"))
    whole = list(video.frames())
    assert len(whole) == 50 and abs(len(video) - 50) <= 2 and not video.faults
    for number in (3, 20, 37):
        frame = next(video.frames(whole[number].time))
        assert frame.time == pytest.approx(whole[number].time)
        assert np.array_equal(frame.pixels(), whole[number].pixels())


@pytest.mark.parametrize("preset", ["ultrafast", "medium"])
def test_a_damaged_packet_costs_one_frame_and_leaves_a_gap(preset, tmp_path):
    video = Video(damage(write_video(tmp_path / "a.mp4", drive(30), g="10", preset=preset), 19))
    frames = list(video.frames())
    (lost,) = set(range(30)) - {round(10 * frame.time) for frame in frames}
    assert frames[lost].follows_gap and not any(frame.follows_gap for frame in frames[:10])
    assert video.faults == {"has damaged frames"}


def coded(path, luma, colours, chroma=(512, 512)):
    """Stripes of 10-bit video levels, as shares of the range."""
    planes = np.stack(np.broadcast_arrays(64 + 876 * np.tile(np.repeat(luma, 16), (16, 1)), *chroma)).astype(np.uint16)
    frame = av.VideoFrame(planes.shape[2], 16, "yuv444p10le")
    for plane, values in zip(frame.planes, planes, strict=True):
        plane.update(values.tobytes())
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 10, options={"qp": "0"} | colours)
        stream.width, stream.height, stream.pix_fmt = frame.width, 16, "yuv444p10le"
        container.mux(stream.encode(frame) + stream.encode())
    return video_frames(path)[0][8, 8::16].astype(int)


@pytest.mark.parametrize(
    ("transfer", "levels"), [("smpte2084", [0, 0.38, 0.58, 0.75]), ("arib-std-b67", [0, 0.38, 0.75, 1])]
)
def test_hdr_is_tone_mapped(transfer, levels, tmp_path):
    """The levels are black, mid grey, paper white and a highlight. Wide-gamut colour is dull until it is converted."""
    colours = {"color_trc": transfer, "color_primaries": "bt2020", "colorspace": "bt2020nc"}
    black, grey, white, highlight = coded(tmp_path / "a.mp4", levels, colours)[:, 1]
    assert black < 3 and 60 < grey < 130 < white < highlight - 20
    mapped = coded(tmp_path / "b.mp4", levels, colours, (480, 550))[2]
    plain = coded(tmp_path / "c.mp4", levels, {"colorspace": "bt2020nc"}, (480, 550))[2]
    assert np.ptp(mapped) > 1.3 * np.ptp(plain)


def test_the_stated_colour_matrix_is_used(tmp_path):
    red = coded(tmp_path / "a.mp4", [0.2126] * 2, {"colorspace": "bt709"}, (409, 960))[0]
    assert abs(red - [255, 0, 0]).max() <= 3
