"""The photometric error of Monodepth2, 0.85 (1 - SSIM) / 2 + 0.15 L1, with its gradient worked out by hand.

It is evaluated eight times a step on full-size images, and its cost is the number of passes over them.
Autograd makes more of them. SSIM is written in sums over the 3x3 window rather than means, which
multiplies both of its fractions by 81 / 81.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

C1, C2 = 81 * 1e-4, 81 * 9e-4
SSIM_SHARE, L1_SHARE = 0.85 / 3, 0.15 / 3
"""For each of the three channels."""


def _window_sums(x: Tensor) -> Tensor:
    """(..., H + 2, W + 2) -> (..., H, W). On a CPU, shifted sums are much faster than pooling."""
    rows = (x[..., :-2, :] + x[..., 1:-1, :]).add_(x[..., 2:, :])
    return (rows[..., :-2] + rows[..., 1:-1]).add_(rows[..., 2:])


def _spread(x: Tensor) -> Tensor:
    """The transpose of `_window_sums`."""
    return _window_sums(F.pad(x, (2, 2, 2, 2)))


class PhotometricError:
    """Against one frame y, whose moments serve all comparisons and which gets no gradient.

    Images are float32 RGB (B, 3, H, W) in [0, 1], and the error is (B, 1, H, W). Others may be stacked before B.
    """

    def __init__(self, frame: Tensor) -> None:
        self.y = F.pad(frame.detach(), (1, 1, 1, 1), mode="reflect")
        self.sum = _window_sums(self.y)
        self.brightness = self.sum**2 + C1
        self.contrast = 9 * _window_sums(self.y**2) - self.sum**2 + C2

    def __call__(self, other: Tensor) -> Tensor:
        padded = F.pad(other.flatten(0, -4), (1, 1, 1, 1), mode="reflect")
        return _Error.apply(padded.unflatten(0, other.shape[:-3]), self)


class _Error(torch.autograd.Function):
    """SSIM = 4 * luminance * structure: each of the two is half of the usual factor."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, frame: PhotometricError) -> Tensor:
        total = _window_sums(x)
        cross = total * frame.sum
        brightness = torch.addcmul(frame.brightness, total, total)
        contrast = torch.add(frame.contrast, _window_sums(x * x), alpha=9).addcmul_(total, total, value=-1)
        structure = _window_sums(x * frame.y).mul_(9).sub_(cross).add_(C2 / 2).div_(contrast)
        luminance = cross.add_(C1 / 2).div_(brightness)
        ctx.frame = frame
        ctx.save_for_backward(x, total, brightness, contrast, luminance, structure)

        error = (luminance * structure).mul_(-2 * SSIM_SHARE).add_(SSIM_SHARE / 2).clamp_(0, SSIM_SHARE)
        return error.add_((x - frame.y)[..., 1:-1, 1:-1].abs_(), alpha=L1_SHARE).sum(-3, keepdim=True)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        # The clamp only ever catches rounding, so it has no part here.
        x, total, brightness, contrast, luminance, structure = ctx.saved_tensors
        y, by_product = ctx.frame.y, gradient * (-2 * SSIM_SHARE)
        via_structure = (by_product * luminance).div_(contrast)
        via_luminance = (by_product * structure).div_(brightness)
        via_contrast = via_structure * structure
        by_total = torch.addcmul(via_contrast, via_luminance, luminance, value=-1).mul_(total).mul_(2)
        by_total.addcmul_(via_luminance.sub_(via_structure), ctx.frame.sum)

        # x enters through its window sums of x, of x * y and of x * x.
        by_x = _spread(by_total).addcmul_(_spread(via_structure), y, value=9)
        by_x.addcmul_(_spread(via_contrast), x, value=-18)
        by_x[..., 1:-1, 1:-1].addcmul_((x - y)[..., 1:-1, 1:-1].sign_(), gradient, value=L1_SHARE)
        return by_x, None
