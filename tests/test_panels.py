"""The picture and the video with the footage, labels and depth side by side."""

from itertools import combinations

import av
import numpy as np
import pytest
from PIL import Image

from perception.pictures.colours import colour_depth
from perception.pictures.panels import SCREEN, TEXT, arrange, draw_panels
from perception_datasets import class_set, size_of
from tests.filming import drive, joined
from tests.test_predict import command, make_run, photo


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize(
    "shape", [(1242, 375), (1920, 1080), (640, 480), (500, 500), (1080, 1920), (20000, 1), (1, 900)]
)
def test_the_parts_fit_a_screen_keep_their_shape_and_never_overlap(shape, count):
    size, panels, *key = arrange(shape, count)
    assert len(panels) == count and size[0] <= SCREEN[0] and size[1] <= SCREEN[1]
    zoom = max(panels[0][2:]) / max(shape)
    assert panels[0][2:] == pytest.approx((zoom * shape[0], zoom * shape[1]), abs=3)
    assert all(box.left + box.width <= size[0] and box.top + box.height <= size[1] for box in (*panels, *key))
    for a, b in combinations((*panels, *key), 2):
        assert a.left + a.width <= b.left or b.left + b.width <= a.left or a.top + a.height <= b.top
    maps = np.zeros(shape[::-1], np.uint8), np.ones(shape[::-1], np.float32) if count == 3 else None
    assert size_of(draw_panels(np.zeros((*shape[::-1], 3), np.uint8), *maps, class_set("19"), True, shape)) == size


def test_a_depth_has_the_colour_that_the_scale_shows_at_its_tick():
    classes, shape = class_set("19"), (160, 90)
    image, labels = np.full((90, 160, 3), 100, np.uint8), np.full((90, 160), 13, np.uint8)
    picture = draw_panels(image, labels, np.full((90, 160), 10, np.float32), classes, True, shape)
    _, (footage, labelled, depth), legend, scale = arrange(shape, 3)
    assert (picture[footage.window] == 100).all() and (picture[depth.window] == colour_depth(np.array([10.0]))).all()
    assert np.allclose(picture[labelled.window], 0.75 * np.array(classes.colours[13]) + 25, atol=1)
    assert set(map(tuple, classes.colours)) <= set(map(tuple, picture[legend.window].reshape(-1, 3).tolist()))
    bar, ticks = (picture[scale.window][round(row * TEXT)].astype(int) for row in (3, 3.7))
    starts = np.flatnonzero(np.diff((ticks[:, 0] > 200).astype(int)) == 1) + 1
    assert len(starts) == 6 and np.allclose(bar[starts[2]], picture[depth.window][0, 0], atol=4)


def test_the_video_is_one_that_browsers_play_even_if_its_frames_turn(tmp_path):
    photo(tmp_path / "in/x.png"), joined(tmp_path / "in/a.ts", drive(2), drive(1, size=(96, 160)))
    command(make_run(tmp_path), tmp_path / "in", tmp_path / "out", "--save", "panels")
    assert Image.open(tmp_path / "out/x_panels.jpg").size == arrange((120, 80), 3).size
    with av.open(tmp_path / "out/a_panels.mp4") as video:
        assert (video.streams.video[0].codec.name, video.streams.video[0].profile) == ("h264", "High")
        found = [(frame.format.name, (frame.width, frame.height)) for frame in video.decode(video=0)]
    assert found == [("yuv420p", arrange((160, 96), 3).size)] * 3
