"""The footage, its labels and its depth side by side, with a legend and a scale in metres."""

import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import matplotlib
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont, ImageOps

from perception.pictures.colours import DEPTH_RANGE, colour_depth, colour_labels
from perception_datasets import ClassSet, Size, same_shape, size_of

SCREEN = (1920, 1080)
"""What the picture fits in."""
GAP = 8
KEY_WIDTH, KEY_HEIGHT = 440, 170
"""The room of the legend and the scale: beside the panels, and below them."""
TICKS = (2, 5, 10, 20, 40, 80)
"""Metres."""
PAPER, INK = (24, 24, 27), (235, 235, 235)
FONT = Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf"
"""Unlike Pillow's own, it has the letters of most class names."""
TEXT = 26
"""Pixels to a letter's height, where there is room."""
LABELS_SHARE = 0.75
"""The rest is the footage, in grey so that the colours stay those of the legend."""


class Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @property
    def window(self) -> tuple[slice, slice]:
        return np.s_[self.top : self.top + self.height, self.left : self.left + self.width]


class Layout(NamedTuple):
    size: Size
    panels: list[Box]
    legend: Box
    scale: Box


def draw_panels(
    image: NDArray[np.uint8],
    labels: NDArray[np.uint8] | None,
    depth: NDArray[np.float32] | None,
    classes: ClassSet,
    is_metric: bool,
    shape: Size,
) -> NDArray[np.uint8]:
    """RGB, laid out for frames of `shape`. One of another shape gets black bars. A missing map gets no panel."""
    layout = arrange(shape, 1 + (labels is not None) + (depth is not None))
    size = layout.panels[0].width, layout.panels[0].height
    footage = _fitted(image, size, shape)
    pictures, entries = [footage], ()
    if labels is not None:
        grey = cv2.cvtColor(cv2.cvtColor(footage, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        colours = _fitted(colour_labels(labels, classes), size, shape)
        pictures.append(np.asarray(cv2.addWeighted(colours, LABELS_SHARE, grey, 1 - LABELS_SHARE, 0), np.uint8))
        entries = tuple(zip(classes.names, map(tuple, classes.colours), strict=True))  # type: ignore[assignment]
    if depth is not None:
        pictures.append(_fitted(colour_depth(depth), size, shape))
    canvas = _key(shape, entries, None if depth is None else is_metric).copy()
    for box, picture in zip(layout.panels, pictures, strict=True):
        canvas[box.window] = picture
    return canvas


def arrange(shape: Size, count: int) -> Layout:
    """`count` panels in a column, a row or a square, whichever shows frames of `shape` largest."""

    def grid(columns: int, rows: int, spare_width: int, spare_height: int) -> list[Box]:
        room = (SCREEN[0] - spare_width) // columns - GAP, (SCREEN[1] - spare_height) // rows - GAP
        zoom = min(room[0] / shape[0], room[1] / shape[1])
        width, height = (2 * max(int(zoom * side / 2), 1) for side in shape)  # video keeps colour for 2x2 pixels
        places = [divmod(number, columns) for number in range(columns * rows)]
        return [Box(column * (width + GAP), row * (height + GAP), width, height) for row, column in places]

    column = grid(1, count, KEY_WIDTH, 0)
    right, bottom = column[-1].width + GAP, max(column[-1].top + column[-1].height, 600)
    layouts = [Layout((right + KEY_WIDTH, bottom), column, *_stacked(Box(right, 0, KEY_WIDTH, bottom)))]

    row = grid(count, 1, 0, KEY_HEIGHT)
    right, bottom = max(row[-1].left + row[-1].width, 1200), row[-1].height + GAP
    third = right // 3
    key = Box(0, bottom, right - third, KEY_HEIGHT), Box(right - third, bottom, third, KEY_HEIGHT)
    layouts.append(Layout((right, bottom + KEY_HEIGHT), row, *key))

    *square, last = grid(2, 2, 0, 0)
    if count == len(square) and min(last.width, last.height) >= KEY_WIDTH - 100:
        layouts.append(Layout((last.left + last.width, last.top + last.height), square, *_stacked(last)))
    return max(layouts, key=lambda layout: layout.panels[0].width)


def _stacked(room: Box) -> tuple[Box, Box]:
    """The legend above the scale."""
    split = room.height - KEY_HEIGHT
    return room._replace(height=split), room._replace(top=room.top + split, height=KEY_HEIGHT)


def _fitted(picture: NDArray[np.uint8], size: Size, shape: Size) -> NDArray[np.uint8]:
    if not same_shape(size_of(picture), shape):
        return np.asarray(ImageOps.pad(Image.fromarray(picture), size))
    while picture.shape[1] >= 2 * size[0] and picture.shape[0] >= 2 * size[1]:  # halving is quick, and does not alias
        picture = np.asarray(cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
    return np.asarray(cv2.resize(picture, size), np.uint8)


@lru_cache(maxsize=4)
def _key(shape: Size, entries: tuple[tuple[str, tuple[int, ...]], ...], is_metric: bool | None) -> NDArray[np.uint8]:
    """All that is the same in every frame. `is_metric` is None without depth."""
    layout = arrange(shape, 1 + bool(entries) + (is_metric is not None))
    canvas = Image.new("RGB", layout.size, PAPER)
    if entries:
        _draw_legend(canvas, _inset(layout.legend), entries)
    if is_metric is not None:
        _draw_scale(canvas, _inset(layout.scale), is_metric)
    return np.asarray(canvas)


def _inset(box: Box) -> Box:
    return Box(box.left + TEXT, box.top + TEXT // 2, box.width - 2 * TEXT, box.height - TEXT)


def _draw_legend(canvas: Image.Image, box: Box, entries: Sequence[tuple[str, tuple[int, ...]]]) -> None:
    """In as many columns as make the text largest."""
    longest = max(ImageFont.truetype(FONT, 100).getlength(name) for name, _ in entries) / 100 + 2.2  # in heights

    def text_height(columns: int) -> float:
        return min(TEXT, box.width / columns / longest, box.height / math.ceil(len(entries) / columns) / 1.5)

    columns = max(range(1, len(entries) + 1), key=text_height)
    height, rows = text_height(columns), math.ceil(len(entries) / columns)
    draw, font = ImageDraw.Draw(canvas), ImageFont.truetype(FONT, max(height, 1))
    for number, (name, colour) in enumerate(entries):
        column, row = divmod(number, rows)
        x, y = box.left + column * box.width / columns, box.top + (row + 0.25) * 1.5 * height
        draw.rectangle((x, y, x + 1.2 * height, y + height), colour, outline="grey")
        draw.text((x + 1.6 * height, y + height / 2), " ".join(name.split()), INK, font, anchor="lm")


def _draw_scale(canvas: Image.Image, box: Box, is_metric: bool) -> None:
    near, far = DEPTH_RANGE
    draw, font = ImageDraw.Draw(canvas), ImageFont.truetype(FONT, min(TEXT, box.width / 14))
    draw.text((box.left, box.top + TEXT // 2), "Depth in metres" if is_metric else "Depth, without a scale", INK, font)
    top, bottom, right = box.top + 2 * TEXT, box.top + 3 * TEXT, box.left + box.width - 1
    colours = colour_depth(np.tile(np.geomspace(near, far, box.width), (TEXT, 1)))
    canvas.paste(Image.fromarray(colours), (box.left, top))
    draw.rectangle((box.left, top, right, bottom), outline="grey")
    marks = {metres: str(metres) for metres in TICKS} if is_metric else {near: "near", far: "far"}
    for metres, text in marks.items():
        x = box.left + (box.width - 1) * math.log(metres / near) / math.log(far / near)
        draw.line((x, bottom, x, bottom + 8), INK, 2)
        draw.text((x, bottom + 12), text, INK, font, anchor={near: "la", far: "ra"}.get(metres, "ma"))
