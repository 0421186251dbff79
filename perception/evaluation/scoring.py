"""Passes over a reader's frames, shared among the ranks. Every rank gets the whole result."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tqdm import tqdm

from perception.evaluation.depth import DepthProtocol, ImageErrors, Scores, image_errors, summary
from perception.evaluation.predictions import Source
from perception.evaluation.segmentation import LabelProtocol, confusion
from perception.evaluation.sets import require
from perception.evaluation.sheets import writing
from perception.ranks import Ranks
from perception_datasets.classes import ClassSet
from perception_datasets.errors import InputError
from perception_datasets.reader import Reader
from perception_datasets.sample import resize_map

T = TypeVar("T")


def each_frame(work: Callable[[int], T], reader: Reader, ranks: Ranks, every: int = 1) -> list[T]:
    """The results in the frames' own order, so that sums do not depend on the number of ranks."""
    chosen = range(0, len(reader), every)
    with ranks.together():
        places = tqdm(ranks.share(len(chosen)), unit="image", leave=False, disable=not ranks.is_main or None)
        mine = {chosen[place]: work(chosen[place]) for place in places}
    results = {index: result for share in ranks.gather(mine) for index, result in share.items()}
    return [results[index] for index in chosen]


def score_depth(reader: Reader, source: Source, protocol: DepthProtocol, ranks: Ranks) -> Scores:
    require(reader, "depth")

    def score(index: int) -> ImageErrors:
        truth = reader.depth(index)
        return image_errors(truth, source(index, (truth.shape[1], truth.shape[0])), protocol, reader.keys[index])

    return summary(each_frame(score, reader, ranks))


def count_labels(
    reader: Reader, source: Source, protocol: LabelProtocol, ranks: Ranks, every: int = 1
) -> NDArray[np.int64]:
    """The `confusion` of all frames together, or of `every` so many."""
    if "labels" not in reader.offers:
        raise InputError(
            f"Frames such as {reader.keys[0]} have no public labels to score against. "
            "--write DIR saves predictions for a test server."
        )

    def count(index: int) -> NDArray[np.int64]:
        truth = reader.labels(index)
        size = protocol.size or (truth.shape[1], truth.shape[0])
        return confusion(resize_map(truth, size), source(index, size), len(protocol.classes))

    counts = np.sum(each_frame(count, reader, ranks, every), axis=0)
    if not counts.any():
        raise InputError(f"No pixel of {reader.keys[0]} or the other frames has a label to score against.")
    return counts


def write_label_ids(reader: Reader, source: Source, classes: ClassSet, folder: Path, ranks: Ranks) -> None:
    """One PNG of Cityscapes label ids per frame, at the image's size and at its own path below `folder`."""
    ids = np.zeros(256, np.uint8)  # 0 is `unlabeled`
    ids[: len(classes)] = classes.cityscapes_ids()

    def write(index: int) -> None:
        height, width = reader.image(index).shape[:2]
        picture = Image.fromarray(ids[source(index, (width, height))])
        with writing(path := folder / f"{reader.keys[index]}.png"):
            picture.save(path)

    each_frame(write, reader, ranks)
