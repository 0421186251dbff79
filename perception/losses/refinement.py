"""Moving a prediction's edges onto the image's own, after Araslanov and Roth's pixel-adaptive mask refinement."""

import torch
import torch.nn.functional as F
from torch import Tensor

REACH = (1, 2, 4)
"""Pixels. A pixel's neighbours are the 3x3 grids of these spacings."""
SHARPNESS = 10.0
"""How much more a neighbour of the same colour counts than one a standard deviation off, as a logarithm."""


def _neighbours(maps: Tensor) -> Tensor:
    """(B, C, H, W) -> (B, C, 27, H, W)."""
    grids = [F.unfold(F.pad(maps, [step] * 4, mode="replicate"), 3, dilation=step) for step in REACH]
    return torch.cat([grid.view(*maps.shape[:2], 9, *maps.shape[2:]) for grid in grids], dim=2)


def snap_to_edges(probabilities: Tensor, image: Tensor, rounds: int) -> Tensor:
    """Average class probabilities (B, K, h, w), `rounds` times, over neighbours of like colour in `image`.

    Colours are compared with their local spread, so that a dark street is treated like a bright one.
    """
    colours = F.interpolate(image, probabilities.shape[-2:], mode="area")
    around = _neighbours(colours)
    distance = (around - colours[:, :, None]).abs() / (around.std(2, keepdim=True) + 1e-3)
    likeness = (-SHARPNESS * distance.mean(1, keepdim=True)).softmax(2)
    for _ in range(rounds):
        probabilities = (_neighbours(probabilities) * likeness).sum(2)
    return probabilities
