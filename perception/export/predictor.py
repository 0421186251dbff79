"""A predictor whose network runs as an exported graph, so that the evaluators can score graphs."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from perception.export.deployed import Deployed
from perception.export.exporter import Exporter
from perception.export.frames import graph_inputs
from perception.export.sessions import Session
from perception.inference.plans import Maps, View
from perception.inference.predictor import Predictor
from perception_datasets import Camera, InputError, Size, size_of

MAX_GRAPHS = 8
"""Of one run, in one precision. A graph takes one size, and tracing it takes many seconds."""


class Loaded(NamedTuple):
    session: Session
    exporter: Exporter
    megabytes: float


class GraphPredictor(Predictor):
    """Exports `predictor` for each size that it is asked for. Predictors of several precisions may share `exporters`.

    The graphs have the usual outputs, and `logits`, from which labels follow at any size as they do in prediction.
    """

    def __init__(self, predictor: Predictor, precision: str, exporters: dict[tuple, Exporter]) -> None:
        vars(self).update(vars(predictor))
        self.graph_precision, self.exporters = precision, exporters
        self.graphs: dict[tuple, Loaded] = {}
        """In the order of their first use."""
        self._failures: list[InputError] = []

    def forward(self, views: Sequence[View]) -> list[Maps]:
        if self._failures:  # the pipeline goes on to the next image, which would repeat a long export
            raise self._failures[0]
        try:
            return [self._maps(view) for view in views]
        except InputError as error:
            self._failures.append(error)
            raise

    def _maps(self, view: View) -> Maps:
        size = size_of(view.pixels)
        camera = view.camera or Camera.from_fov(90, size)  # labels do not depend on it
        outputs = self._graph(size, view.head).session(graph_inputs(view.pixels, camera))
        maps = {"logits": torch.from_numpy(outputs["logits"])} if "logits" in outputs else {}
        if view.camera and "depth" in outputs:
            maps["depth"] = torch.from_numpy(outputs["depth"])[:, None]
        return maps

    def _graph(self, size: Size, head: str) -> Loaded:
        key = size, head, str(self.network.groups)
        if key not in self.exporters:
            if len(self.exporters) == MAX_GRAPHS:
                raise InputError(
                    f"These images need graphs of more than {MAX_GRAPHS} sizes. Score those of one camera."
                )
            outputs = ["labels", "confidence", "logits"] if self.network.head_names else []
            outputs += ["depth"] if self.network.depth is not None else []
            self.exporters[key] = Exporter(Deployed(self, size, head, outputs), self.config)
        if key not in self.graphs:
            model = self.exporters[key].export(self.graph_precision).model
            self.graphs[key] = Loaded(Session(model), self.exporters[key], model.ByteSize() / 1e6)
        return self.graphs[key]
