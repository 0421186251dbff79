"""A trained run's predictions for a reader's frames."""

import numpy as np
from numpy.typing import NDArray

from perception.config.run import AGNOSTIC
from perception.evaluation.depth import blend_flipped
from perception.evaluation.evaluate import PredictFrame
from perception.evaluation.segmentation import LabelProtocol, conversion
from perception.evaluation.sets import ScoringSet
from perception.inference.predictor import Predictor
from perception_datasets import NEAR_SHAPE, Camera, ClassSet, InputError, Reader, Size, same_shape, size_of
from perception_datasets.custom.labelled import Labelled


def network_predictions(
    predictor: Predictor, chosen: ScoringSet, reader: Reader, head: str = AGNOSTIC, flip: bool = False
) -> PredictFrame:
    """Labels by `head`, or depth, which `flip` blends with that of the mirrored image."""
    if isinstance(chosen.protocol, LabelProtocol):
        return _labels(predictor, reader, chosen.size, head, chosen.protocol.classes)
    return _depth(predictor, reader, chosen.size, flip)


def _depth(predictor: Predictor, reader: Reader, size: Size | None, flip: bool) -> PredictFrame:
    if predictor.network.depth is None:
        raise InputError("This run has no depth decoder: it was trained with `model.depth: null`.")
    reader.require("camera")

    def inverse(image: NDArray[np.uint8], camera: Camera, output: Size) -> NDArray:
        depth = predictor(image, camera, size, output=output).depth
        assert depth is not None
        return 1 / depth

    def predict(index: int, output: Size) -> NDArray:
        image, camera = reader.image(index), reader.camera(index)
        values = inverse(image, camera, output)
        if flip:
            values = blend_flipped(values, np.fliplr(inverse(np.fliplr(image), camera.flipped(), output)))
        return 1 / values

    return predict


def _labels(predictor: Predictor, reader: Reader, size: Size | None, head: str, classes: ClassSet) -> PredictFrame:
    if not predictor.network.head_names:
        raise InputError("This run has no segmentation head: it was trained with `model.head: none`.")
    predictor.check(size, head)
    table = conversion(predictor.classes, classes)

    def predict(index: int, output: Size) -> NDArray[np.uint8]:
        image = reader.image(index)
        # Public datasets are stretched, as the papers do. A user's own photos may have any shape.
        is_odd = size and isinstance(reader, Labelled) and not same_shape(size, size_of(image), NEAR_SHAPE)
        prediction = predictor(image, None, None if is_odd else size, head, output)
        assert prediction.labels is not None
        return table[prediction.labels]

    return predict
