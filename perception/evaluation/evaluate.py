"""The one pass over a reader's frames that every score comes from. Ranks share the frames, and all get the result."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from numpy.typing import NDArray
from tqdm import tqdm

from perception.evaluation.depth import DepthProtocol
from perception.evaluation.segmentation import LabelProtocol
from perception.ranks import Ranks
from perception_datasets import Reader, Size, size_of

T = TypeVar("T")
PredictFrame = Callable[[int, Size], NDArray]
"""From a frame's index and its truth's size to a map (H, W) of that size: metres, or class indices."""


def evaluate(
    reader: Reader,
    predict: PredictFrame,
    protocol: LabelProtocol | DepthProtocol,
    ranks: Ranks,
    frames: Sequence[int] | None = None,
    seconds: float = math.inf,
) -> Any:
    """The `LabelScores` or `DepthScores` of `frames`, by default all. Those not reached in `seconds` are left out."""
    score = partial(score_frame, reader, predict, protocol)
    results = map_frames(score, range(len(reader)) if frames is None else frames, ranks, seconds)
    return protocol.summarise({reader.keys[index]: result for index, result in results.items()})


def score_frame(reader: Reader, predict: PredictFrame, protocol: LabelProtocol | DepthProtocol, index: int) -> Any:
    """One frame's part of what `protocol` summarises."""
    truth = protocol.truth(reader, index)
    return protocol.compare(truth, predict(index, size_of(truth)), reader.keys[index])


def map_frames(
    work: Callable[[int], T], frames: Sequence[int], ranks: Ranks, seconds: float = math.inf, shows_bar: bool = True
) -> dict[int, T]:
    """Nothing is padded, and results come in the frames' order, so sums do not depend on the number of ranks."""
    own, deadline = {}, time.monotonic() + seconds
    with ranks.sync_errors():
        shard = frames[ranks.index :: ranks.count]
        for index in tqdm(shard, unit="image", leave=False, disable=None if ranks.is_main and shows_bar else True):
            own[index] = work(index)
            if time.monotonic() >= deadline:
                break
    return dict(sorted(item for results in ranks.gather(own) for item in results.items()))
