"""A contact sheet: rows of captioned pictures, under a legend."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from perception.pictures.colours import Legend
from perception_datasets import size_of
from perception_datasets.io.atomic import atomic_path

TILE_WIDTH = 480
LINE_HEIGHT = 18
LEGEND_WIDTH = 120

Row = Sequence[tuple[str, NDArray[np.uint8]]]
"""Captions and RGB pictures. All take the shape of the first."""


def save_sheet(path: Path, rows: Sequence[Row], legend: Legend) -> None:
    width = TILE_WIDTH * max(map(len, rows))
    strips = [_legend_strip(legend, width), *(_row_strip(row, width) for row in rows)]
    with atomic_path(path) as partial:
        Image.fromarray(np.vstack(strips)).save(partial, Image.registered_extensions().get(path.suffix.lower(), "PNG"))


def _legend_strip(legend: Legend, width: int) -> NDArray[np.uint8]:
    per_line = width // LEGEND_WIDTH
    strip = Image.new("RGB", (width, LINE_HEIGHT * math.ceil(len(legend) / per_line)), "white")
    draw = ImageDraw.Draw(strip)
    for number, (text, colour) in enumerate(legend.items()):
        line, column = divmod(number, per_line)
        x, y = column * LEGEND_WIDTH + 3, line * LINE_HEIGHT + 3
        draw.rectangle((x, y, x + 20, y + 12), colour)
        draw.text((x + 25, y), text, "black")
    return np.asarray(strip)


def _row_strip(row: Row, width: int) -> NDArray[np.uint8]:
    columns, rows = size_of(row[0][1])
    size = TILE_WIDTH, round(TILE_WIDTH * rows / columns)
    strip = Image.new("RGB", (width, LINE_HEIGHT + size[1]), "white")
    for number, (caption, picture) in enumerate(row):
        ImageDraw.Draw(strip).text((number * TILE_WIDTH + 3, 3), caption, "black")
        strip.paste(Image.fromarray(picture).resize(size, Image.Resampling.BOX), (number * TILE_WIDTH, LINE_HEIGHT))
    return np.asarray(strip)
