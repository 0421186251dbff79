"""How far a graph's outputs are from PyTorch's in float32, and how far they may be."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from onnx import ModelProto
from torch import Tensor

from perception.errors import NOT_FINITE
from perception.export.deployed import Deployed, Tensors
from perception.export.sessions import Arrays, Session
from perception.geometry.warping import resize
from perception_datasets import InputError

BATCH = 2
"""More than one image, so that a graph which mixed them up would fail."""


class Tolerance(NamedTuple):
    statistic: str
    """What is taken of the pixels' differences: the `largest` or the `mean`."""
    labels: float
    """How much less likely PyTorch finds the graph's label than its own. Near a tie, either is right."""
    probability: float
    depth: float
    """As a share of PyTorch's."""

    def limit(self, output: str) -> float:
        return {"labels": self.labels, "depth": self.depth}.get(output, self.probability)


TOLERANCES = {
    "fp32": Tolerance("largest", labels=0.001, probability=0.001, depth=0.001),
    "fp16": Tolerance("mean", labels=0.0001, probability=0.003, depth=0.003),
    "int8": Tolerance("mean", labels=0.003, probability=0.03, depth=0.03),
}
STATISTICS: dict[str, Callable[[Tensor], Tensor]] = {"largest": torch.max, "mean": torch.mean}


class TooDifferent(InputError):
    """A graph is beyond its precision's tolerance."""


class Reference:
    """PyTorch's results for some frames, with which any number of graphs can be compared."""

    @torch.no_grad()
    def __init__(self, deployed: Deployed, frames: Sequence[Arrays]) -> None:
        self._deployed = deployed
        batches = (frames[start : start + BATCH] for start in range(0, len(frames), BATCH))
        self._batches = [
            {name: np.concatenate([x[name] for x in batch]) for name in deployed.inputs} for batch in batches
        ]
        self._maps = [
            deployed.maps({name: torch.from_numpy(x) for name, x in batch.items()}) for batch in self._batches
        ]
        if not all(values.isfinite().all() for maps in self._maps for values in maps.values()):
            raise InputError(NOT_FINITE)

    def check(self, model: ModelProto, precision: str) -> dict[str, float]:
        """Each output's difference. Raises if one is beyond the tolerance."""
        session, tolerance = Session(model), TOLERANCES[precision]
        gaps = [self._gaps(session(batch), maps) for batch, maps in zip(self._batches, self._maps, strict=True)]
        statistic = STATISTICS[tolerance.statistic]
        found = {name: statistic(torch.cat([each[name] for each in gaps]).abs()).item() for name in gaps[0]}
        limits = {name: tolerance.limit(name) for name in found}
        if faults := [
            f"{name} by {x:.2g} (limit {limits[name]:g})" for name, x in found.items() if not x <= limits[name]
        ]:
            raise TooDifferent(f"In {precision}, the graph differs from PyTorch: {', '.join(faults)}.")
        return found

    def _gaps(self, outputs: Arrays, maps: Tensors) -> Tensors:
        """By output, for each pixel."""
        expected, gaps = self._deployed.finish(maps), {}
        for name, values in outputs.items():
            found, wanted = torch.from_numpy(values), expected[name]
            if name == "labels":
                chances = resize(maps["logits"], found.shape[1:]).softmax(1)
                # 255 is the last group, which no class covers.
                pair = torch.stack([wanted, found], dim=1).long().clamp(max=chances.shape[1] - 1)
                gaps[name] = chances.gather(1, pair).diff(dim=1)
            elif name == "logits":
                gaps[name] = (found.softmax(1) - wanted.softmax(1)).abs().amax(1)
            elif name == "depth":
                gaps[name] = (found / wanted - 1).where(found != wanted, 0)  # both are 0 where a lens sees nothing
            else:
                gaps[name] = found - wanted
        return gaps
