"""The one pass over a reader's frames that every score comes from. Ranks share the frames, and all get the result."""

import math
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from numpy.typing import NDArray
from tqdm import tqdm

from perception.evaluation.depth import DepthProtocol
from perception.evaluation.segmentation import LabelProtocol
from perception.inference.pipeline import Item
from perception.inference.plans import Plan
from perception.inference.predictor import Predictor
from perception.ranks import Ranks
from perception_datasets import Reader, Size, size_of

T = TypeVar("T")
PredictFrame = Callable[[int, Size], NDArray]
"""From a frame's index and its truth's size to a map (H, W) of that size: metres, or class indices."""


@dataclass(frozen=True)
class NetworkPredictions:
    """A `PredictFrame` that can also take many frames at once, as the predict command does."""

    predictor: Predictor
    plan: Callable[[int, Size], Plan[NDArray]]

    def __call__(self, index: int, output: Size) -> NDArray:
        return self.plan(index, output).run(self.predictor.forward)


def evaluate(
    reader: Reader,
    predict: PredictFrame,
    protocol: LabelProtocol | DepthProtocol,
    ranks: Ranks,
    frames: Sequence[int] | None = None,
    seconds: float = math.inf,
) -> Any:
    """The `LabelScores` or `DepthScores` of `frames`, by default all. Those not reached in `seconds` are left out."""
    frames = range(len(reader)) if frames is None else frames
    if isinstance(predict, NetworkPredictions):

        def plan(index: int) -> Plan[Any]:
            truth, key = protocol.truth(reader, index), reader.keys[index]
            return predict.plan(index, size_of(truth)).then(lambda values: protocol.compare(truth, values, key))

        results = map_plans(plan, predict.predictor, frames, ranks, seconds)
    else:
        results = map_frames(partial(score_frame, reader, predict, protocol), frames, ranks, seconds)
    return protocol.summarise({reader.keys[index]: result for index, result in results.items()})


def score_frame(reader: Reader, predict: PredictFrame, protocol: LabelProtocol | DepthProtocol, index: int) -> Any:
    """One frame's part of what `protocol` summarises."""
    truth = protocol.truth(reader, index)
    return protocol.compare(truth, predict(index, size_of(truth)), reader.keys[index])


def map_frames(
    work: Callable[[int], T], frames: Sequence[int], ranks: Ranks, seconds: float = math.inf, shows_bar: bool = True
) -> dict[int, T]:
    """By frame, its result."""
    return _share_frames(lambda shard: (work(index) for index in shard), frames, ranks, seconds, shows_bar)


def map_plans(
    plan: Callable[[int], Plan[T]], predictor: Predictor, frames: Sequence[int], ranks: Ranks, seconds: float = math.inf
) -> dict[int, T]:
    """Like `map_frames`, with reading and scoring beside the network, which takes the frames in batches."""

    def results(shard: Sequence[int]) -> Generator[T, None, None]:
        with closing(predictor.run(Item(partial(plan, index)) for index in shard)) as items:
            yield from map(Item.result, items)

    return _share_frames(results, frames, ranks, seconds, shows_bar=True)


def _share_frames(
    results: Callable[[Sequence[int]], Generator[T, None, None]],
    frames: Sequence[int],
    ranks: Ranks,
    seconds: float,
    shows_bar: bool,
) -> dict[int, T]:
    """Nothing is padded, and results come in the frames' order, so sums do not depend on the number of ranks."""
    own, deadline = {}, time.monotonic() + seconds
    shard = frames[ranks.index :: ranks.count]
    with ranks.sync_errors(), closing(results(shard)) as made:
        for index in tqdm(shard, unit="image", leave=False, disable=None if ranks.is_main and shows_bar else True):
            own[index] = next(made)
            if time.monotonic() >= deadline:
                break
    return dict(sorted(item for results in ranks.gather(own) for item in results.items()))
