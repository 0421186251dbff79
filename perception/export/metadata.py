"""What a graph says of itself, so that it can be used without this package. It names no file, run or target."""

import base64
import json
from dataclasses import asdict
from typing import Any

from onnx import helper

from perception.export.checking import TOLERANCES
from perception.export.exporter import Exporter, Graph
from perception.inference.formats import encoded
from perception.inference.masks import masking_target, visible_pixels
from perception.inference.predictor import Predictor
from perception_datasets import Camera, Size, resize_map

MEANINGS = {
    "image": "RGB. Stretch the whole upright photo to this size, with Lanczos resampling.",
    "camera": "Intrinsics in pixels of `image`, whose centres sit on integers. One for each image, or one for all.",
    "mount_height": "Metres from the road to the camera, or NaN if unknown. One for each image, or one for all.",
    "tilt": "Degrees by which the camera looks down, or NaN if unknown. One for each image, or one for all.",
    "labels": "Indices into `classes`, or 255 for none.",
    "confidence": "The probability of the label.",
    "depth": "Metres along the optical axis. To resize it, interpolate its inverse.",
    "depth_confidence": "The estimated chance that the depth is within 10% of the truth.",
    "logits": "By class, and then for none of them if they leave some out. Enlarge them bilinearly.",
}


def describe(graph: Graph, exporter: Exporter, predictor: Predictor, image_size: Size, camera: Camera | None) -> None:
    """Adds the metadata, each entry in JSON. The graph was made for images of `image_size`, and their `camera`."""
    deployed = exporter.deployed
    entries: dict[str, Any] = {
        "inputs": {name: MEANINGS[name] for name in deployed.inputs},
        "outputs": {name: MEANINGS[name] for name in deployed.outputs},
        "size": deployed.size,
        "undistorts": deployed.lens is not None,
        "camera": camera and {**asdict(camera), "matrix": camera.resized(deployed.size).matrix(float).tolist()},
        "mask": _mask(predictor, image_size, camera, deployed.head, deployed.size),
        "precision": graph.precision,
        "check": {
            "frames": exporter.frames.origin,
            "statistic": TOLERANCES[graph.precision].statistic,
            "differences": graph.differences,
        },
    }
    if predictor.network.head_names:
        entries |= {"classes": predictor.classes.names, "colours": predictor.classes.colours}
    helper.set_model_props(graph.model, {key: json.dumps(value) for key, value in entries.items()})


def _mask(predictor: Predictor, image_size: Size, camera: Camera | None, head: str, size: Size) -> str | None:
    """The one that prediction would apply to such images, as a PNG in base 64 that is white where the scene is."""
    if (target := masking_target(predictor.config, image_size, camera, head)) is None:
        return None
    visible = resize_map(visible_pixels(predictor.config, predictor.masks, target, image_size), size)
    return base64.b64encode(encoded(visible, "PNG")).decode()
