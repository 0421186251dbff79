"""The one rule for the size at which a network sees an image. Training, scores, prediction and export all use it."""

import math

from perception.config.model import InputConfig
from perception.config.run import MIN_SIDE, Config
from perception_datasets import NEAR_SHAPE, Camera, Size, same_shape
from perception_datasets.camera.model import SAME_SHAPE

MAX_ASPECT = 16
"""Longer images are squeezed to this shape, so that no shape makes the input large."""
PATCH = 16


def input_size(config: Config, image_size: Size, camera: Camera | None = None) -> Size:
    """An image like those of one of the run's targets is seen as that target was in training.

    Any other is brought to `model.input`'s focal length. A run without one takes the area of its nearest domain.
    """
    camera = camera and camera.resized(image_size)
    if size := _target_size(config, image_size, camera):
        return size
    if config.model.input:
        return size_at_focal(config.model.input, image_size, camera)
    aspect = _aspect(*image_size)
    width, height = _nearest_in_shape([domain.size for domain in config.domains.values()], image_size)
    stretch = math.sqrt(aspect * height / width)
    if 0.95 < stretch < 1.05:
        return width, height
    return max(round(width * stretch), MIN_SIDE), max(round(height / stretch), MIN_SIDE)


def size_at_focal(rule: InputConfig, image_size: Size, camera: Camera | None) -> Size:
    """With square pixels, in whole patches. Without a camera, the area is `rule.uncalibrated_area`."""
    width, height = image_size
    fewest, most = rule.areas
    if camera:
        across, down = width * rule.focal / camera.fx, height * rule.focal / camera.fy
        aspect, area = _aspect(across, down), min(max(across * down, fewest), most)
    else:
        aspect, area = _aspect(width, height), rule.uncalibrated_area
    return whole_patches(math.sqrt(area * aspect)), whole_patches(math.sqrt(area / aspect))


def whole_patches(pixels: float) -> int:
    return max(MIN_SIDE, PATCH * round(pixels / PATCH))


def _target_size(config: Config, image_size: Size, camera: Camera | None) -> Size | None:
    """Among targets that state a camera for this shape, the focal length chooses. Among the others, the shape."""
    known = []
    for target in config.targets.values():
        spec = target.camera
        recorded = target.frame_size or target.size
        shape, tolerance = (spec.size, SAME_SHAPE) if spec and spec.size else (recorded, NEAR_SHAPE)
        if spec and same_shape(image_size, shape, tolerance):
            known.append((abs(spec.resolve(image_size).fx - camera.fx) if camera else 0, target.size))
    if known:
        return min(known, key=lambda pair: pair[0])[1]
    sizes = [target.size for target in config.targets.values() if same_shape(image_size, target.size, 1.1)]
    return _nearest_in_shape(sizes, image_size) if sizes else None


def _nearest_in_shape(sizes: list[Size], image_size: Size) -> Size:
    return min(sizes, key=lambda size: abs(math.log(size[0] / size[1] / _aspect(*image_size))))


def _aspect(width: float, height: float) -> float:
    return min(max(width / height, 1 / MAX_ASPECT), MAX_ASPECT)
