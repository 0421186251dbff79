"""Which frames a step sees. It is a pure function of the seed, so a run needs no loader state to resume."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Draw = tuple[int, tuple[int, ...]]
"""A frame's index, and the seed of its augmentation."""


@lru_cache(maxsize=64)
def _shuffled(length: int, *seed: int) -> NDArray[np.int64]:
    return np.random.default_rng(seed).permutation(length)


def draw(seed: int, stream: str, length: int, position: int) -> Draw:
    """Entry `position` of an endless run of shuffled epochs."""
    key = (seed, zlib.crc32(stream.encode()))
    epoch, offset = divmod(position, length)
    return int(_shuffled(length, *key, 0, epoch)[offset]), (*key, 1, position)


@dataclass(frozen=True)
class BatchShard:
    """A rank's share of a step's batch, which is cut first into micro-batches and then among the ranks."""

    micro_batches: int = 1
    rank: int = 0
    ranks: int = 1

    def rows(self, batch: int, micro_batch: int) -> range:
        """The rows of the batch that make up one micro-batch, over all ranks."""
        return range(batch * micro_batch // self.micro_batches, batch * (micro_batch + 1) // self.micro_batches)


def batch_draws(
    seed: int, stream: str, length: int, batch: int, steps: range, shard: BatchShard
) -> Iterator[list[Draw]]:
    """This rank's share of every micro-batch of every step."""
    for step in steps:
        for micro_batch in range(shard.micro_batches):
            rows = shard.rows(batch, micro_batch)[shard.rank :: shard.ranks]
            yield [draw(seed, stream, length, step * batch + row) for row in rows]
