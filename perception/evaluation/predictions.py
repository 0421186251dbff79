"""A trained run's predictions for a reader's frames."""

import numpy as np
from numpy.typing import NDArray

from perception.evaluation.depth import MIN_DEPTH, blend_flipped
from perception.evaluation.evaluate import NetworkPredictions
from perception.evaluation.segmentation import LabelProtocol, conversion
from perception.evaluation.sets import ScoringSet
from perception.inference.cameras import CameraOptions, FoundCamera
from perception.inference.plans import Plan, join
from perception.inference.prediction import Draft, Prediction
from perception.inference.predictor import Predictor
from perception_datasets import NEAR_SHAPE, Camera, InputError, Reader, Size, same_shape, size_of
from perception_datasets.custom.labelled import Labelled
from perception_datasets.custom.scored import CAMERA, ScoredFolder
from perception_datasets.sample import look_up


def network_predictions(
    predictor: Predictor,
    chosen: ScoringSet,
    reader: Reader,
    head: str | None = None,
    flip: bool = False,
    options: CameraOptions | None = None,
    confidence: bool = False,
) -> NetworkPredictions:
    """Labels by `head`, or depth, which `flip` blends with that of the mirrored image.

    `options` win over the reader's own cameras. With `confidence`, depth is (2, H, W): metres, and their confidence.
    """
    options = options or CameraOptions()
    if isinstance(chosen.protocol, LabelProtocol):
        head = head or predictor.trained_head(chosen.name)
        return _labels(predictor, reader, chosen.size, head, chosen.protocol, options)
    return _depth(predictor, reader, chosen.size, flip, options, confidence)


def _camera(reader: Reader, index: int, size: Size, options: CameraOptions) -> Camera | None:
    camera = options.given(size) or (reader.camera(index) if "camera" in reader.offers else None)
    return camera and options.mounted(camera)


def _depth(
    predictor: Predictor, reader: Reader, size: Size | None, flip: bool, options: CameraOptions, confidence: bool
) -> NetworkPredictions:
    if predictor.network.depth is None:
        raise InputError("This run has no depth decoder: it was trained with `model.depth: null`.")
    if not options.has_focal_length:
        if isinstance(reader, ScoredFolder) and "camera" not in reader.offers:
            raise InputError(f"Metres need a focal length. Put a {CAMERA} beside images/, or give --fov or --camera.")
        reader.require("camera")

    def plan(index: int, output: Size) -> Plan[NDArray]:
        image = reader.image(index)
        camera = _camera(reader, index, size_of(image), options)
        assert camera is not None
        head = predictor.trained_head()
        plans = [_plan(predictor, image, camera, size, head)]
        if confidence:
            plans = [plans[0].rating_depth()]
        if flip:
            plans.append(_plan(predictor, np.fliplr(image), camera.flipped(), size, head))

        def blend(drafts: list[Draft]) -> NDArray:
            plain, *mirrored = (draft.enlarged(output, skip={"labels"}) for draft in drafts)
            inverse = _inverse_depth(plain)
            if flip:
                inverse = blend_flipped(inverse, np.fliplr(_inverse_depth(*mirrored)))
            return 1 / inverse if plain.depth_confidence is None else np.stack([1 / inverse, plain.depth_confidence])

        return join(plans).then(blend)

    return NetworkPredictions(predictor, plan)


def _inverse_depth(prediction: Prediction) -> NDArray[np.float32]:
    assert prediction.depth is not None
    return 1 / prediction.depth.clip(MIN_DEPTH)  # a fisheye's far rim has none


def _plan(
    predictor: Predictor, image: NDArray[np.uint8], camera: Camera | None, size: Size | None, head: str
) -> Plan[Draft]:
    predictor.check(size, head)
    found = FoundCamera(CameraOptions(camera=camera).given(size_of(image)), None)
    return predictor.plan(image, found, size, head, mask=False)


def _labels(
    predictor: Predictor, reader: Reader, size: Size | None, head: str, protocol: LabelProtocol, options: CameraOptions
) -> NetworkPredictions:
    if not predictor.network.head_names:
        raise InputError("This run has no segmentation head: it was trained with `model.head: none`.")
    predictor.check(size, head)
    if protocol.is_coarser:  # a coarse class is as likely as all that it covers
        predictor = predictor.in_classes(protocol.classes)
    table = conversion(predictor.classes, protocol.classes)

    def plan(index: int, output: Size) -> Plan[NDArray]:
        image, camera, seen_at = reader.image(index), None, size
        # Public datasets are stretched, as the papers do. A user's own photos may have any shape.
        if size is None or (isinstance(reader, Labelled) and not same_shape(size, size_of(image), NEAR_SHAPE)):
            nominal = Camera.from_fov(reader.nominal_fov, size_of(image)) if reader.nominal_fov else None
            camera = _camera(reader, index, size_of(image), options) or nominal
            seen_at = predictor.input_size(size_of(image), camera)
        # Labels need the camera only to be undistorted, and without it no depth is computed.
        lens = camera if camera and camera.distorts else None

        def convert(draft: Draft) -> NDArray:
            labels = draft.enlarged(output, skip={"confidence"}).labels
            assert labels is not None
            return look_up(table, labels)

        return _plan(predictor, image, lens, seen_at, head).then(convert)

    return NetworkPredictions(predictor, plan)
