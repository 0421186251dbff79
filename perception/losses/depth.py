"""Supervised depth. Maps are (B, 1, H, W)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from perception.losses.compiling import compilable


@compilable
def depth_error(predicted: Tensor, truth: Tensor, max_depth: float, in_log: bool) -> Tensor:
    """L1 against the truth up to `max_depth`. Beyond it, only being nearer than `max_depth` is an error."""
    capped = truth.clamp(1e-3, max_depth)
    error = (predicted / capped).log() if in_log else predicted - capped
    return torch.where(truth < max_depth, error, error.clamp(max=0)).abs()


@compilable
def overshoot(predicted: Tensor, truth: Tensor, max_depth: float) -> Tensor:
    """The square of the log error where a pixel is put too far; linear from a factor of e on."""
    error = (predicted.clamp(max=max_depth) / truth.clamp(1e-3, max_depth)).log().relu()
    return 2 * F.huber_loss(error, torch.zeros_like(error), reduction="none")


def depth_weights(truth: Tensor, by_class: Tensor | float, max_depth: float, far_weight: float) -> Tensor:
    """MonoDEVSNet's beta: the class's weight within the cut, `far_weight` beyond it, 0 where depth is unknown."""
    return torch.where(truth < max_depth, by_class, far_weight) * (truth > 0)


@compilable
def slope_error(predicted: Tensor, truth: Tensor, max_depth: float) -> Tensor:
    """L1 on the change of log depth between pixels 2, 4 and 8 apart, where both are known. A scalar per image."""
    error, known = (predicted.clamp(max=max_depth) / truth.clamp(1e-3, max_depth)).log(), truth > 0
    total = torch.zeros_like(error[:, 0, 0, 0])
    for step in (2, 4, 8):
        coarse, valid = error[..., ::step, ::step], known[..., ::step, ::step]
        for x, ok in ((coarse, valid), (coarse.mT, valid.mT)):
            total = total + (x.diff().abs() * (ok[..., 1:] & ok[..., :-1])).mean((1, 2, 3))
    return total / 3
