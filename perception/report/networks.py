"""The networks that a report compares, and scoring them side by side."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from perception import runs
from perception.evaluation.depth import DepthProtocol
from perception.evaluation.evaluate import PredictFrame, map_frames
from perception.evaluation.segmentation import LabelProtocol
from perception.inference.predictor import Predictor
from perception.ranks import Ranks
from perception.training.teaching import load_teacher
from perception_datasets import InputError, Reader, size_of

Networks = Mapping[str, Predictor]
"""`after`, preceded by `before` if the run kept that. A student's `before` is its teacher, if that is at hand.

Give them each image in turn, as they may share an encoder.
"""


class _Remembered:
    """An encoder's `forward`, which answers at once for the image that it saw last."""

    def __init__(self, encoder: torch.nn.Module) -> None:
        self.forward = encoder.forward
        self.image = torch.empty(0)
        self.maps: list[Tensor] = []

    def __call__(self, image: Tensor) -> list[Tensor]:
        if not (self.maps and torch.equal(image, self.image)):
            self.image, self.maps = image, self.forward(image)
        return self.maps


def load_networks(run: Path, device: torch.device | str) -> Networks:
    after = Predictor.load(run, device)
    if after.config.teacher:
        try:
            return {"before": load_teacher(after.config, str(device)), "after": after}
        except InputError:
            return {"after": after}
    before = Predictor.load(run, device, file=runs.BEFORE) if (run / runs.BEFORE).exists() else None
    if not (before and before.step < after.step):
        return {"after": after}
    if (encoder := after.network.encoder).is_frozen:
        encoder.forward = _Remembered(encoder)  # type: ignore[assignment]
        before.network.encoder = encoder
    return {"before": before, "after": after}


def score_side_by_side(
    reader: Reader,
    predictions: Mapping[str, PredictFrame],
    protocol: LabelProtocol | DepthProtocol,
    frames: Sequence[int],
    seconds: float,
) -> dict[str, Any]:
    """By network, its scores on the same frames: as many as fit in `seconds`."""

    def compare(index: int) -> dict[str, Any]:
        truth, key = protocol.truth(reader, index), reader.keys[index]
        return {when: protocol.compare(truth, each(index, size_of(truth)), key) for when, each in predictions.items()}

    results = map_frames(compare, frames, Ranks(), seconds)
    return {when: protocol.summarise({reader.keys[i]: x[when] for i, x in results.items()}) for when in predictions}
