"""A trained run as one ONNX graph, and the proof that it computes what PyTorch does."""

import json
import logging
import warnings
from copy import copy
from dataclasses import replace

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray
from onnx import numpy_helper
from torch import Tensor, nn

from perception.geometry.warping import resize
from perception.inference.predictor import Predictor
from perception.models.network import Network
from perception_datasets import IGNORE, Camera, InputError, Size, World
from perception_datasets.world.plan import plan_world

OPSET = 18
TOLERANCE = 1e-3
"""Of a probability, and of a depth as a share of itself."""
MOUNT = ("mount_height", "tilt")
"""Optional inputs. Each is NaN, for unknown, unless it is fed."""


class Deployed(nn.Module):
    def __init__(self, network: Network, head: str, classes: int) -> None:
        super().__init__()
        self.network, self.head, self.classes = network, head, classes

    def forward(
        self, image: Tensor, camera: Tensor | None = None, height: Tensor | None = None, tilt: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        """RGB uint8 (1, H, W, 3), intrinsics (1, 3, 3) and a mount, (1,) each -> labels, confidence and metres."""
        mount = None if height is None or tilt is None else torch.stack([height, tilt], dim=1)
        maps = self.network(image.float().permute(0, 3, 1, 2) / 255, camera, self.head, mount)
        outputs = []
        if "logits" in maps:
            best = resize(maps["logits"], image.shape[1:3]).softmax(1).max(1)
            outputs += [best.indices.where(best.indices < self.classes, IGNORE).byte(), best.values]
        if "depth" in maps:
            outputs += [1 / resize(1 / maps["depth"], image.shape[1:3])[:, 0]]
        return tuple(outputs)


def to_onnx(predictor: Predictor, size: Size, head: str) -> bytes:
    """The whole file, weights included. What the run has no decoder for is left out."""
    network = predictor.network
    inputs = {"image": torch.zeros(1, size[1], size[0], 3, dtype=torch.uint8)}
    outputs = ["labels", "confidence"] if network.head_names else []
    if network.depth is not None:
        inputs["camera"] = torch.eye(3)[None]
        outputs.append("depth")
    optional = MOUNT if network.takes_mount else ()
    inputs |= {name: torch.ones(1) for name in optional}
    if sum(values.nbytes for values in network.state_dict().values()) >= 2**31:
        raise InputError("This network's weights exceed the 2 GB that one ONNX file holds.")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):  # they concern the exporter's own internals
            program = torch.onnx.export(
                Deployed(network, head, len(predictor.classes)).eval(),
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=outputs,
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error)[:400]
        raise InputError(f"PyTorch cannot export a network on {predictor.config.model.encoder.name}: {cause}") from None
    assert program is not None
    model = program.model_proto
    for node in model.graph.node:  # stack traces, with the paths of this machine
        del node.metadata_props[:]
    for name in optional:  # in ONNX, an initializer of an input's name is its default
        model.graph.initializer.append(numpy_helper.from_array(np.full(1, np.nan, np.float32), name))
    if network.head_names:
        model.metadata_props.add(key="classes", value=json.dumps(predictor.classes.names))
        model.metadata_props.add(key="colours", value=json.dumps(predictor.classes.colours))
    return model.SerializeToString()


def check(model: bytes, predictor: Predictor, size: Size, head: str) -> dict[str, float]:
    """Each output's largest difference between onnxruntime and the predictor. Raises if one exceeds TOLERANCE.

    Near a tie either class is right, so a label differs by how much less likely PyTorch finds it than its own.
    """
    predictor = copy(predictor)
    predictor.precision = "fp32"  # as the graph is
    # A street, since noise would leave most of a trained network's range untried.
    plan = plan_world(World(frames=1, looks=["clear"]), size, video=False)
    image, cameras = plan.render(0)[0][0].image, [replace(plan.camera, mount_height=None, tilt=None)]
    if predictor.network.takes_mount:
        cameras.append(replace(plan.camera, mount_height=1.9, tilt=2.0))
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3  # it warns of every input that has a default
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    trials = [_differences(session, predictor, image, camera, head) for camera in cameras]
    worst = {name: float(np.abs([gaps[name] for gaps in trials]).max()) for name in trials[0]}
    if faults := [f"{name} by {gap:.2g}" for name, gap in worst.items() if not gap <= TOLERANCE]:
        raise InputError(f"onnxruntime differs from PyTorch by more than {TOLERANCE:g}: {', '.join(faults)}.")
    return worst


def _differences(
    session: onnxruntime.InferenceSession, predictor: Predictor, image: NDArray[np.uint8], camera: Camera, head: str
) -> dict[str, NDArray]:
    """By output, (H, W)."""
    known = {"image": image[None], "camera": camera.matrix()[None]}
    feed = {entry.name: known[entry.name] for entry in session.get_inputs()}
    if camera.mount_height is not None:
        feed |= dict(zip(MOUNT, camera.mount()[:, None], strict=True))
    found = {entry.name: x[0] for entry, x in zip(session.get_outputs(), session.run(None, feed), strict=True)}
    expected, gaps = predictor(image, camera, camera.size, head, mask=False), {}
    if expected.confidence is not None:
        logits = predictor.maps(image, None, camera.size, head)["logits"]
        chances = resize(logits, image.shape[:2])[0].softmax(0).numpy()
        chosen = found["labels"].clip(max=len(chances) - 1)  # 255 is the last group, which no class covers
        gaps["labels"] = expected.confidence - np.take_along_axis(chances, chosen[None], 0)[0]
        gaps["confidence"] = found["confidence"] - expected.confidence
    if expected.depth is not None:
        gaps["depth"] = found["depth"] / expected.depth - 1
    return gaps
