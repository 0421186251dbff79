"""From logits to labels at an image's size.

One class is enlarged at a time: all 19 of a 48-megapixel photo would take 3.6 GB.
"""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from perception.geometry.warping import resize


def best_class(logits: Tensor, size: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """(1, K, h, w) -> the likeliest class, as uint8, and its logit, both at `size` (H, W). The first wins a tie."""
    best = logits.new_full(size, -math.inf)
    labels = torch.zeros_like(best, dtype=torch.uint8)
    for label, plane in enumerate(_planes(logits, size)):
        labels.masked_fill_(plane > best, label)
        torch.maximum(best, plane, out=best)
    return labels, best


def probability(logits: Tensor, best: Tensor) -> Tensor:
    """Of the class whose enlarged logit is `best`, (H, W)."""
    total = torch.zeros_like(best)
    for plane in _planes(logits, best.shape):
        total += (plane - best).exp_()
    return total.reciprocal_()


def _planes(logits: Tensor, size: tuple[int, ...]) -> Iterator[Tensor]:
    return (resize(coarse.contiguous(), size)[0, 0] for coarse in logits.split(1, dim=1))
