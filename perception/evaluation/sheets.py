"""Sheets of examples: one row per frame, of image, prediction and truth."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from perception.evaluation.depth import DepthProtocol
from perception.evaluation.predictions import Source
from perception.evaluation.segmentation import LabelProtocol
from perception.pictures.colours import colour_depth, colour_labels
from perception_datasets.classes import ClassSet
from perception_datasets.errors import InputError
from perception_datasets.reader import Reader
from perception_datasets.sample import resize_image, resize_map

EXAMPLES = 4
"""Frames per set, evenly spaced so that they are not chosen for their looks."""
TILE_WIDTH = 480
LINE_HEIGHT = 18
LEGEND_WIDTH = 120
NO_DEPTH = (128, 128, 128)
"""Grey, since the far end of the depth scale is black."""

Colour = tuple[int, int, int]


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Makes the folder of `path`, and blames `path` if it cannot be written."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error}") from None


def depth_rows(name: str, reader: Reader, source: Source, protocol: DepthProtocol) -> Iterator[NDArray]:
    for index in _examples(reader):
        truth = reader.depth(index)
        depth = source(index, (truth.shape[1], truth.shape[0]))
        truth = np.where(protocol.scored(truth), truth, 0)
        # Single LiDAR points would vanish when the map is shrunk.
        truth = np.where(truth > 0, truth, cv2.dilate(truth, np.ones((3, 3))))
        shown = np.where(truth[..., None] > 0, colour_depth(truth), np.array(NO_DEPTH, np.uint8))
        yield _row(f"{name}: {reader.keys[index]}", reader.image(index), colour_depth(depth), shown)


def label_rows(name: str, reader: Reader, source: Source, protocol: LabelProtocol) -> Iterator[NDArray]:
    for index in _examples(reader):
        truth = reader.labels(index)
        labels = source(index, protocol.size or (truth.shape[1], truth.shape[0]))
        pictures = (colour_labels(values, protocol.classes) for values in (labels, truth))
        yield _row(f"{name}: {reader.keys[index]}", reader.image(index), *pictures)


def depth_legend() -> dict[str, Colour]:
    metres = np.array([2, 5, 10, 20, 40, 80])
    scale = {f"{m} m": tuple(colour) for m, colour in zip(metres, colour_depth(metres).tolist(), strict=True)}
    return scale | {"unscored": NO_DEPTH}


def label_legend(classes: ClassSet) -> dict[str, Colour]:
    return dict(zip(classes.names, classes.colours, strict=True)) | {"unscored": (0, 0, 0)}


def save_sheet(path: Path, rows: Sequence[NDArray], legend: dict[str, Colour]) -> None:
    per_line = 3 * TILE_WIDTH // LEGEND_WIDTH
    key = Image.new("RGB", (3 * TILE_WIDTH, LINE_HEIGHT * -(-len(legend) // per_line)), "white")
    draw = ImageDraw.Draw(key)
    for number, (text, colour) in enumerate(legend.items()):
        x, y = number % per_line * LEGEND_WIDTH + 3, number // per_line * LINE_HEIGHT + 3
        draw.rectangle((x, y, x + 20, y + 12), colour)
        draw.text((x + 25, y), text, "black")
    with writing(path):
        Image.fromarray(np.vstack([np.asarray(key), *rows])).save(path, "PNG")


def _examples(reader: Reader) -> list[int]:
    return np.linspace(0, len(reader) - 1, min(EXAMPLES, len(reader))).round().astype(int).tolist()


def _row(caption: str, image: NDArray, prediction: NDArray, truth: NDArray) -> NDArray:
    size = TILE_WIDTH, round(TILE_WIDTH * image.shape[0] / image.shape[1])
    line = Image.new("RGB", (3 * TILE_WIDTH, LINE_HEIGHT), "white")
    for column, text in enumerate((caption, "prediction", "truth")):
        ImageDraw.Draw(line).text((column * TILE_WIDTH + 3, 3), text, "black")
    tiles = resize_image(image, size), resize_map(prediction, size), resize_map(truth, size)
    return np.vstack([np.asarray(line), np.hstack(tiles)])
