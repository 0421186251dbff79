"""One network at one size, as a checked graph in any precision."""

from functools import cached_property
from typing import NamedTuple

from onnx import ModelProto

from perception.config.run import Config
from perception.export.checking import Reference
from perception.export.deployed import Deployed
from perception.export.fp16 import to_fp16
from perception.export.frames import Frames
from perception.export.int8 import to_int8
from perception.export.tracing import trace


class Graph(NamedTuple):
    model: ModelProto
    precision: str
    differences: dict[str, float]
    """From PyTorch, by output, as the precision's tolerance measures them."""


class Exporter:
    """Tracing and PyTorch's side of the check are done once, however many precisions are asked for.

    `mount` holds the defaults of the optional inputs.
    """

    def __init__(self, deployed: Deployed, config: Config, mount: dict[str, float] | None = None) -> None:
        self.deployed, self.mount = deployed, mount or {}
        self.frames = Frames(config, deployed.size)
        self._reference = Reference(deployed, self.frames.checking)

    def export(self, precision: str) -> Graph:
        """Raises `TooDifferent` if the graph is beyond the tolerance."""
        model = self._traced
        if precision == "fp16":
            model = to_fp16(model)
        elif precision == "int8":
            model = to_int8(model, self.frames.calibrating)
        return Graph(model, precision, self._reference.check(model, precision))

    @cached_property
    def _traced(self) -> ModelProto:
        return trace(self.deployed, self.mount)
