"""Training a depth decoder to find the horizon in the image, and not to take the principal point for it."""

import torch
from torch import Tensor


def misled(camera: Tensor, tilt: Tensor, noise: float) -> Tensor:
    """`camera` (B, 3, 3) with its principal point `noise` degrees off, as calibrations may put it.

    It moves about the image's own, or about the true horizon where `tilt` (B,) is known.
    """
    degrees = tilt.nan_to_num() * torch.rand_like(tilt).round() + noise * torch.randn_like(tilt)
    camera = camera.clone()
    camera[:, 1, 2] -= camera[:, 1, 1] * degrees.deg2rad().tan()
    return camera
