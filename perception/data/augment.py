"""The weak view (zoom, crop, flip, colour jitter) and CoaST's strong view on top of it."""

import math
from collections.abc import Callable

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torchvision.transforms.v2 import functional as colour

from perception.config.run import Domain
from perception_datasets import IGNORE, Sample

GREY = 0.5
FEW_CELLS = 20
"""Of 4 x 4 pixels. A class with fewer is a speck, and is not sought."""


def zoom_and_crop(sample: Sample, domain: Domain, rng: Generator) -> Sample:
    zoom = rng.uniform(*domain.scale)
    width, height = (round(side * zoom) for side in sample.size)
    crop = domain.crop or domain.size
    left, top = rng.integers(width - crop[0] + 1), rng.integers(height - crop[1] + 1)
    if domain.rare_crops and sample.labels is not None and rng.random() < domain.rare_crops:
        corner = zoom * _pixel_of_any_class(sample.labels, rng) - rng.uniform(0.2, 0.8, 2) * crop
        left, top = corner.clip(0, (width - crop[0], height - crop[1]))
    return sample.resized_and_cropped((width, height), int(left), int(top), crop)


def _pixel_of_any_class(labels: NDArray[np.uint8], rng: Generator) -> NDArray:
    """(x, y). The smaller a class's area, the likelier it is drawn, as in DAFormer's rare class sampling."""
    coarse = labels[::4, ::4]
    chances = (np.bincount(coarse.ravel())[coarse] + FEW_CELLS) ** -1.5
    row, column = np.unravel_index(rng.choice(coarse.size, p=(chances / chances.sum()).ravel()), coarse.shape)
    return 4 * np.array([column, row])


def _turn_hue(frames: Tensor, turns: float) -> Tensor:
    """Through OpenCV, which converts in one pass where torchvision makes many."""
    pixels = frames.movedim(-3, -1)
    hsv = cv2.cvtColor(pixels.flatten(0, -3).numpy(), cv2.COLOR_RGB2HSV)
    hsv[..., 0] = (hsv[..., 0] + 360 * turns) % 360
    return torch.from_numpy(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)).reshape(pixels.shape).movedim(-1, -3)


def jitter(frames: Tensor, strength: float, rng: Generator) -> Tensor:
    """One draw for all of (..., 3, H, W), so that the frames of a triplet stay alike."""
    if strength == 0 or rng.random() < 0.5:
        return frames
    factors = [*rng.uniform(1 - strength, 1 + strength, 3), rng.uniform(-strength, strength) / 2]
    changes = (colour.adjust_brightness, colour.adjust_contrast, colour.adjust_saturation, _turn_hue)
    for k in rng.permutation(4):
        frames = changes[k](frames, float(factors[k]))
    return frames


def _factor(level: int) -> float:
    return 0.05 + 0.09 * level


_COLOURS: list[Callable[[Tensor, int], Tensor]] = [
    lambda x, _: x,
    lambda x, _: colour.autocontrast(x),
    lambda x, _: colour.equalize(x),
    lambda x, level: colour.adjust_brightness(x, _factor(level)),
    lambda x, level: colour.adjust_saturation(x, _factor(level)),
    lambda x, level: colour.adjust_contrast(x, _factor(level)),
    lambda x, level: colour.adjust_sharpness(x, _factor(level)),
    lambda x, level: colour.posterize(x, 4 + int(0.4 * level)),
    lambda x, level: colour.solarize(x, 1 - 0.1 * level),
]


def _rotation(degrees: float) -> list[list[float]]:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return [[cos, -sin, 0], [sin, cos, 0]]


# From a signed level, the width and the height to an affine map of pixels about the image's centre.
_WARPS: list[Callable[[int, int, int], list[list[float]]]] = [
    lambda level, w, h: _rotation(3 * level),
    lambda level, w, h: [[1, 0.03 * level, 0], [0, 1, 0]],
    lambda level, w, h: [[1, 0, 0], [0.03 * level, 1, 0]],
    lambda level, w, h: [[1, 0, 0.03 * level * w], [0, 1, 0]],
    lambda level, w, h: [[1, 0, 0], [0, 1, 0.03 * level * h]],
]


def warp_view(maps: Tensor, warp: Tensor, mode: str = "bilinear") -> Tensor:
    """Take (B, C, h, w) maps of the weak view, at any resolution, to the strong view. `warp` is (B, 2, 3)."""
    with torch.autocast(maps.device.type, enabled=False):
        grid = F.affine_grid(warp, list(maps.shape), align_corners=False)
        return F.grid_sample(maps, grid, mode=mode, padding_mode="border", align_corners=False)


def strong_view(image: Tensor, rng: Generator, visible: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
    """A flip, two of 14 operations and a cut-out: the image (3, H, W), its `warp`, and its valid pixels (H, W).

    All geometry is composed into the one `warp`, so that pseudo-labels cannot drift from their pixels.
    """
    height, width = image.shape[-2:]
    pixels = np.diag([rng.choice([-1.0, 1.0]), 1, 1])
    for operation in rng.integers(len(_COLOURS) + len(_WARPS), size=2):
        level = int(rng.integers(1, 10))
        if rng.random() < 0.5:
            continue
        if operation < len(_COLOURS):
            image = _COLOURS[operation](image, level)
        else:
            affine = _WARPS[operation - len(_COLOURS)](level * rng.choice([-1, 1]), width, height)
            pixels = pixels @ np.array([*affine, [0, 0, 1]])
    half = np.diag([width / 2, height / 2, 1])
    warp = torch.tensor((np.linalg.inv(half) @ pixels @ half)[None, :2], dtype=torch.float32)

    valid = (F.affine_grid(warp, [1, 1, height, width], align_corners=False)[0].abs() <= 1).all(-1)
    if visible is not None:
        valid &= warp_view(visible[None, None].float(), warp)[0, 0] > 0.99
    side = min(height, width) // 3
    left, top = rng.integers(width - side + 1), rng.integers(height - side + 1)
    valid[top : top + side, left : left + side] = False
    return warp_view(image[None], warp)[0].where(valid, GREY), warp[0], valid


def class_mix(image: Tensor, labels: Tensor, donor: Tensor, donor_labels: Tensor) -> tuple[Tensor, Tensor]:
    """ClassMix (Olsson et al.): `image` and its `labels`, under a random half of the classes of a `donor`.

    Images are (B, 3, H, W) and labels (B, h, w), each of any size. The donors are used in turn.
    """
    rows = torch.arange(len(image), device=image.device) % len(donor)
    donor, donor_labels = donor[rows], donor_labels[rows]
    is_chosen = torch.rand(len(image), IGNORE + 1, device=image.device) < 0.5
    pasted = donor_labels.where(is_chosen.gather(1, donor_labels.flatten(1)).view_as(donor_labels), IGNORE)
    on_image, on_labels = (
        F.interpolate(pasted[:, None].float(), x.shape[-2:], mode="nearest-exact").long() for x in (image, labels)
    )
    donor = F.interpolate(donor, image.shape[-2:], mode="bilinear")
    return image.where(on_image == IGNORE, donor), labels.where(on_labels[:, 0] == IGNORE, on_labels[:, 0])
