"""The range and the spread of each channel of a graph's tensors, over some frames."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import ModelProto, TensorProto, helper

from perception.export.sessions import Arrays, Session

SAMPLED = 1 << 15
"""Values of each tensor that are kept from each frame."""


class Statistics(NamedTuple):
    """By channel, (C,) each, and a sample."""

    low: NDArray
    high: NDArray
    mean: NDArray
    square: NDArray
    """The mean of the squares."""
    sample: NDArray
    """Some of the values, (C, N)."""

    @property
    def peak(self) -> NDArray:
        return np.maximum(self.high, -self.low)

    @property
    def variance(self) -> NDArray:
        return np.maximum(self.square - self.mean**2, 0)

    @classmethod
    def pooled(cls, parts: Iterable["Statistics"]) -> "Statistics":
        low, high, mean, square, samples = zip(*parts, strict=True)
        return cls(np.min(low, 0), np.max(high, 0), np.mean(mean, 0), np.mean(square, 0), np.hstack(samples))


def observe(model: ModelProto, channel_axes: Mapping[str, int], frames: Iterable[Arrays]) -> dict[str, Statistics]:
    """Of the tensors that `channel_axes` names."""
    probed = ModelProto()
    probed.CopyFrom(model)
    del probed.graph.output[:]
    probed.graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in channel_axes)
    session = Session(probed)
    found = [{name: _measure(x, channel_axes[name]) for name, x in session(frame).items()} for frame in frames]
    return {name: Statistics.pooled(frame[name] for frame in found) for name in channel_axes}


def _measure(values: NDArray, axis: int) -> Statistics:
    channels = torch.from_numpy(values).movedim(axis, 0).flatten(1)
    figures = channels.amin(1), channels.amax(1), channels.mean(1), channels.square().mean(1)
    cells = np.random.default_rng(0).permutation(channels.shape[1])[: SAMPLED // len(channels) + 1]
    low, high, mean, square = (x.double().numpy() for x in figures)
    return Statistics(low, high, mean, square, channels[:, cells].numpy())
