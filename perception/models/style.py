"""CrossDoNorm: an image's style is the per-channel mean and deviation of its early features."""

import torch
from torch import Tensor

Style = list[Tensor]
"""For the input image and then each style site, (B, 2, C): the means and the standard deviations."""


def moments(features: Tensor) -> Tensor:
    """(B, C, N) -> (B, 2, C)."""
    variance, mean = torch.var_mean(features.float(), dim=2)
    return torch.stack([mean, (variance + 1e-5).sqrt()], dim=1)


def restyle(features: Tensor, style: Tensor) -> Tensor:
    """Give (B, C, N) features the moments of another image. No gradient reaches that image.

    If `style` is for fewer images than B, the later ones keep their own.
    """
    if len(style) < len(features):
        first, later = features.split([len(style), len(features) - len(style)])
        return torch.cat([restyle(first, style), later])
    own_mean, own_deviation = moments(features)[..., None].unbind(1)
    mean, deviation = style.detach()[..., None].unbind(1)
    gain = deviation / own_deviation
    return torch.addcmul(mean - gain * own_mean, features, gain).to(features.dtype)
