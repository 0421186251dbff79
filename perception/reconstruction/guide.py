"""The base as a guide: it says where the road, the sky and the traffic are, and gives a first guess of depth."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from perception.config.input_size import size_at_focal
from perception.config.model import InputConfig
from perception.config.run import AGNOSTIC, Config
from perception.geometry.warping import resize
from perception.inference.predictor import Predictor
from perception.runs import BASE, run_config
from perception_datasets import Camera, InputError, class_set, size_of

GLANCE = InputConfig(focal=350, areas=(90_000, 130_000))
"""A small input is enough for this, and four times as fast."""


class Guess(NamedTuple):
    """Maps (H, W) of the camera's size."""

    labels: NDArray
    """In the 19 classes."""
    depth: NDArray[np.float32]

    def shows(self, *names: str) -> NDArray[np.bool_]:
        return np.isin(self.labels, [class_set("19").index(name) for name in names])


Guide = Callable[[NDArray[np.uint8], Camera], Guess]


def base_guide(config: Config, device: torch.device | str) -> Guide:
    encoder, weights = config.model.encoder, config.points.guide_weights
    if weights == "hub" and encoder.name == run_config(BASE).model.encoder.name and encoder.weights != "random":
        weights = encoder.weights
    try:
        base = Predictor.load(BASE, device, encoder=None if weights == "hub" else weights)
    except InputError as error:
        advice = "Offline, give `points.guide_weights` the path of its encoder's weights."
        raise InputError(f"The `points` loss needs the base. {advice} {error.__cause__ or error}") from None

    def guess(image: NDArray[np.uint8], camera: Camera) -> Guess:
        size = size_at_focal(GLANCE, size_of(image), camera.resized(size_of(image)))
        maps = base.maps(image, camera, size, AGNOSTIC)
        logits, depth = (resize(maps[name], camera.size[::-1])[0].cpu().numpy() for name in ("logits", "depth"))
        return Guess(logits.argmax(0), depth[0])

    return guess
