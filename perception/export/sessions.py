"""Graphs in onnxruntime, on the CPU."""

from collections.abc import Mapping

import onnxruntime
import torch
from numpy.typing import NDArray
from onnx import ModelProto

Arrays = dict[str, NDArray]
"""A graph's inputs or outputs, by name."""


def session_options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # it warns of every input that has a default
    options.intra_op_num_threads = torch.get_num_threads()
    return options


class Session:
    def __init__(self, model: ModelProto) -> None:
        self._inputs = {entry.name for entry in model.graph.input}
        self._outputs = [entry.name for entry in model.graph.output]
        content = model.SerializeToString()
        self._session = onnxruntime.InferenceSession(content, session_options(), providers=["CPUExecutionProvider"])

    def __call__(self, inputs: Mapping[str, NDArray]) -> Arrays:
        """Inputs that the graph does not take are left out."""
        feed = {name: values for name, values in inputs.items() if name in self._inputs}
        return dict(zip(self._outputs, self._session.run(None, feed), strict=True))
