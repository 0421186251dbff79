"""Which of a run's masks, if any, holds for an image: that of the target whose camera took it."""

import base64
import io
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from perception.config.run import Config, Domain
from perception.inference.formats import encoded
from perception_datasets import NEAR_SHAPE, Camera, InputError, Size, resize_map, same_shape
from perception_datasets.custom.preprocessing import Mask
from perception_datasets.io.photos import photo_size


def stored_masks(config: Config) -> dict[str, str]:
    """By target, its mask's image as a PNG in base 64. A model's file carries them, so it needs none of the user's."""
    images = {name: x.mask.image for name, x in config.targets.items() if x.mask and x.mask.image}
    found = {name: Mask(path).visible(photo_size(Path(path))) for name, path in images.items() if Path(path).exists()}
    return {name: base64.b64encode(encoded(visible, "PNG")).decode() for name, visible in found.items()}


def masking_target(config: Config, size: Size, camera: Camera | None, head: str) -> str | None:
    """None if no target with a mask took the image, or if several might have and `head` names none of them."""
    takers = {name: target for name, target in config.targets.items() if _took(target, size, camera)}
    takers = {head: takers[head]} if head in takers else takers
    masks = {target.mask for target in takers.values()}
    return next(iter(takers)) if len(masks) == 1 and masks != {None} else None


def _took(target: Domain, size: Size, camera: Camera | None) -> bool:
    recorded = target.frame_size or (target.camera and target.camera.size)
    if not (camera and target.camera):
        return size == recorded
    is_shaped = same_shape(size, recorded) if recorded else same_shape(size, target.size, NEAR_SHAPE)
    return is_shaped and math.isclose(target.camera.resolve(size).fx, camera.resized(size).fx, rel_tol=0.03)


def visible_pixels(config: Config, stored: Mapping[str, str], target: str, size: Size) -> NDArray[np.bool_]:
    """(H, W), true where the scene is."""
    masked = {name: x.mask for name, x in config.targets.items() if x.mask}
    if target not in masked:
        raise InputError(f"This run has no mask of {target!r}. Its targets with a mask are {list(masked)}.")
    return _visible(masked[target], stored.get(target), size)


@lru_cache(maxsize=4)
def _visible(mask: Mask, stored: str | None, size: Size) -> NDArray[np.bool_]:
    visible = replace(mask, image=None).visible(size)
    if stored:
        visible = visible & resize_map(np.asarray(Image.open(io.BytesIO(base64.b64decode(stored)))), size)
    return visible
