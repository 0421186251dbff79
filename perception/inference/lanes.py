"""Two passes of a network side by side, each on half of a CPU's threads.

The threads of one pass wait for each other after every layer, so all stand still whenever a thread that decodes or
encodes takes a core from one of them. The other lane then has work for the idle cores.
"""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from queue import SimpleQueue

import torch

from perception.inference.plans import Forward, Maps, View
from perception.inference.predictor import Predictor

FEWEST_FRAMES = 16
"""A shorter job gains too little. It keeps one lane, and so rounds exactly as a call of the predictor does."""


def lane_count(device: torch.device | str, frames: int) -> int:
    """An odd number of threads cannot be halved."""
    can_split = torch.device(device).type == "cpu" and torch.get_num_threads() % 2 == 0
    return 2 if can_split and frames >= FEWEST_FRAMES else 1


@contextmanager
def in_lanes(predictor: Predictor, lanes: int) -> Iterator[Forward]:
    """A `forward` that `lanes` threads may call at once. It is for threads that start within the block."""
    idle = SimpleQueue[Predictor]()
    for _ in range(lanes):
        idle.put(_twin(predictor))

    def forward(views: Sequence[View]) -> list[Maps]:
        own = idle.get()
        try:
            return own.forward(views)
        finally:
            idle.put(own)

    threads = torch.get_num_threads()
    torch.set_num_threads(threads // lanes)
    try:
        yield forward
    finally:
        torch.set_num_threads(threads)


def _twin(predictor: Predictor) -> Predictor:
    """With the same weights in modules of its own, since some of timm's encoders keep a pass's maps in theirs."""
    twin, network = copy.copy(predictor), predictor.network
    twin.network = copy.deepcopy(network, {id(x): x for x in chain(network.parameters(), network.buffers())})
    return twin
