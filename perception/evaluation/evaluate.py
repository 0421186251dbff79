"""The one pass over a reader's frames that every score comes from. Ranks share the frames, and all get the result."""

import math
import time
from collections.abc import Callable, Sequence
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

    def score(index: int) -> Any:
        truth = protocol.truth(reader, index)
        return protocol.compare(truth, predict(index, size_of(truth)), reader.keys[index])

    results = map_frames(score, range(len(reader)) if frames is None else frames, ranks, seconds)
    return protocol.summarise({reader.keys[index]: result for index, result in results.items()})


def map_frames(
    work: Callable[[int], T], frames: Sequence[int], ranks: Ranks, seconds: float = math.inf
) -> dict[int, T]:
    """Nothing is padded, and results come in the frames' order, so sums do not depend on the number of ranks."""
    own, deadline = {}, time.monotonic() + seconds
    with ranks.sync_errors():
        shard = frames[ranks.index :: ranks.count]
        for index in tqdm(shard, unit="image", leave=False, disable=not ranks.is_main or None):
            own[index] = work(index)
            if time.monotonic() >= deadline:
                break
    return dict(sorted(item for results in ranks.gather(own) for item in results.items()))
