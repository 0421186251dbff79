"""Losses on class logits (B, K, H, W). Maps are (B, H, W), in nats."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from perception.geometry.warping import resize
from perception.losses.compiling import compilable
from perception_datasets import IGNORE

SPECK = 80
"""Pixels. A class with so few in an image weighs half in `dice_error`."""


@compilable
def cross_entropy(logits: Tensor, labels: Tensor, class_weights: Tensor | None = None) -> Tensor:
    """0 where the label is ignored."""
    rows = logits.movedim(1, -1).flatten(0, -2)  # as the maps lie in memory
    return F.cross_entropy(rows, labels.flatten(), class_weights, ignore_index=IGNORE, reduction="none").view_as(labels)


@compilable
def enlarged_cross_entropy(logits: Tensor, labels: Tensor, class_weights: Tensor) -> Tensor:
    """`cross_entropy` of `logits` resized to the labels. They are laid out in planes, where few classes cost least."""
    planes = resize(logits.contiguous(), labels.shape[-2:])
    return F.cross_entropy(planes, labels, class_weights, ignore_index=IGNORE, reduction="none")


def dice_error(logits: Tensor, labels: Tensor) -> Tensor:
    """One less the soft Dice overlap (Milletari et al.), as a mean over the classes that each image shows, (B,).

    As in mIoU, a pole then counts as much as the road. It is taken on cells of 2 x 2 pixels.
    """
    classes = torch.arange(logits.shape[1], device=labels.device)[:, None, None]
    truth = F.avg_pool2d((labels[:, None] == classes).float(), 2)
    chances = resize(logits.contiguous(), truth.shape[-2:]).softmax(1)
    predicted = chances * truth.sum(1, keepdim=True)  # ignored pixels count for no class
    shared, true_area, area = (4 * x.sum((2, 3)) for x in (chances * truth, truth, predicted))
    errors = 1 - 2 * shared / (true_area + area).clamp(min=1)
    weights = true_area / (true_area + SPECK)
    return (weights * errors).sum(1) / weights.sum(1).clamp(min=1e-6)


def balancing_weights(pixels: Tensor, limit: float) -> Tensor:
    """From each class's pixels (K,), weights that go as one over their root, and average 1 over those pixels.

    No class weighs over `limit` times as much as the commonest.
    """
    weights = (pixels.max().clamp(min=1) / pixels).sqrt().clamp(max=limit)
    return weights * (pixels.sum() / (weights * pixels).sum()).nan_to_num(1 / limit)


@compilable
def disagreement(reference: Tensor, other: Tensor) -> Tensor:
    """KL(reference || other). Only `other` is pulled."""
    log_p = reference.detach().log_softmax(1)
    return (log_p.exp() * (log_p - other.log_softmax(1))).sum(1)


def rectification(disagreements: list[Tensor], gamma: float) -> Tensor:
    """CoaST's trust in each pseudo-label: the mean over style partners of exp(-gamma * disagreement)."""
    return (-gamma * torch.stack(disagreements).detach()).exp().mean(0)


@compilable
def self_information(logits: Tensor) -> Tensor:
    """Each class's share of the normalised entropy, (B, K, H, W)."""
    log_p = logits.log_softmax(1)
    return log_p.exp() * log_p / -math.log(logits.shape[1])


def domain_loss(logits: Tensor, is_target: bool) -> Tensor:
    """Binary cross-entropy of an adversary's logits, of any shape."""
    return F.softplus(-logits if is_target else logits)
