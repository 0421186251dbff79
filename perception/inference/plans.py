"""A prediction cut in three: what goes into the network, the network, and what is made of its outputs.

The first and the last part need no network, so they can run in other threads, and the middle one in batches.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from perception_datasets import Camera, Size, resize_image

T = TypeVar("T")
U = TypeVar("U")
Maps = dict[str, Tensor]
"""The network's outputs for one image, each (1, C, h, w)."""


class View(NamedTuple):
    """One input of the network."""

    pixels: NDArray[np.uint8]
    camera: Camera | None
    """The pinhole of these pixels. Without one, no depth is computed."""
    head: str
    rates_depth: bool = False
    """Whether `depth_confidence` is wanted, which takes a second pass."""

    @classmethod
    def stretched(cls, image: NDArray[np.uint8], camera: Camera | None, size: Size, head: str) -> "View":
        return cls(resize_image(image, size), camera and camera.resized(size), head)

    @property
    def kind(self) -> tuple[object, ...]:
        """Views of one kind can share a batch. None is ever padded, since that would change its result."""
        return self.pixels.shape, self.camera is None, self.head, self.rates_depth


Forward = Callable[[Sequence[View]], list[Maps]]
"""A network's outputs for views of one kind, on the CPU."""


@dataclass(frozen=True)
class Plan(Generic[T]):
    views: list[View]
    finish: Callable[[list[Maps]], T]
    """Takes the outputs for `views`, in their order."""

    def then(self, step: Callable[[T], U]) -> "Plan[U]":
        return Plan(self.views, lambda outputs: step(self.finish(outputs)))

    def rating_depth(self) -> "Plan[T]":
        """With `depth_confidence` beside each `depth`."""
        return Plan([view._replace(rates_depth=True) for view in self.views], self.finish)

    def run(self, forward: Forward) -> T:
        """At once, in this thread."""
        return self.finish([forward([view])[0] for view in self.views])


def join(plans: Sequence[Plan[T]]) -> Plan[list[T]]:
    def finish(outputs: list[Maps]) -> list[T]:
        remaining = iter(outputs)
        return [plan.finish(list(islice(remaining, len(plan.views)))) for plan in plans]

    return Plan([view for plan in plans for view in plan.views], finish)
