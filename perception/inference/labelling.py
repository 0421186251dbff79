"""From logits to labels at an image's size: those of the bilinearly enlarged logits, which are never all made.

The logits are enlarged across first. Each band of the image between two of their rows is then a blend of those two.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from perception.geometry.warping import resize
from perception_datasets import Size


def best_class(logits: Tensor, size: Size) -> NDArray[np.uint8]:
    """(1, K, h, w) -> the likeliest class, (H, W). The first wins a tie.

    A class that wins at both ends of a column wins all along it, so only the columns on an outline are blended.
    """
    rows = resize(logits, (logits.shape[2], size[0]))[0].permute(1, 2, 0).contiguous().numpy()
    winners = rows.argmax(2).astype(np.uint8)
    labels = np.empty(size[::-1], np.uint8)
    for band, upper, lower, shares in _bands(len(rows), size[1]):
        labels[band] = winners[upper]
        contested = np.flatnonzero(winners[upper] != winners[lower])
        labels[band, contested] = _blend(rows[upper, contested], rows[lower, contested], shares).argmax(2)
    return labels


def probability(logits: Tensor, size: Size) -> NDArray[np.float32]:
    """Of the likeliest class, (H, W)."""
    rows = resize(logits.contiguous(), (logits.shape[2], size[0]))[0].numpy().swapaxes(0, 1)
    best = np.empty(size[::-1], np.float32)
    for band, upper, lower, shares in _bands(len(rows), size[1]):
        blended = _blend(rows[upper], rows[lower], shares)
        blended -= blended.max(1, keepdims=True)
        best[band] = 1 / np.exp(blended, out=blended).sum(1)
    return best


def _bands(coarse: int, fine: int) -> Iterator[tuple[slice, int, int, NDArray[np.float32]]]:
    """Fine rows, the two coarse rows that they lie between, and the lower one's share in each."""
    places = ((np.arange(fine, dtype=np.float32) + 0.5) * np.float32(coarse / fine) - 0.5).clip(0, coarse - 1)
    uppers, starts = np.unique(places.astype(int), return_index=True)
    for upper, start, stop in zip(uppers.tolist(), starts, [*starts[1:], fine], strict=True):
        yield slice(start, stop), upper, min(upper + 1, coarse - 1), places[start:stop] - upper


def _blend(upper: NDArray, lower: NDArray, shares: NDArray) -> NDArray[np.float32]:
    """Two arrays (A, B) and N shares -> (N, A, B)."""
    blended = shares[:, None, None] * (lower - upper)
    blended += upper
    return blended
