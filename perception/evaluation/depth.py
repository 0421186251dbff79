"""The seven depth errors of Eigen et al., and the protocols that say which pixels they cover."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from perception_datasets import InputError, Reader

MIN_DEPTH = 1e-3
"""Metres."""
GARG_CROP = (0.40810811, 0.99189189, 0.03594771, 0.96405229)


class ImageErrors(NamedTuple):
    unscaled: dict[str, float]
    median_scaled: dict[str, float]
    ratio: float
    """Median truth over median prediction: above 1 when the prediction is too near."""
    confidence: dict[str, float] | None = None
    """Unscaled AbsRel of `all` the scored pixels, of their `confident_half`, and of the `nearest_half` as predicted."""


class DepthScores(NamedTuple):
    unscaled: dict[str, float]
    median_scaled: dict[str, float]
    scale_ratio: dict[str, float]
    """The `median` of the images' ratios and, as in Monodepth2, their `std` relative to it."""
    images: int
    confidence: dict[str, float] | None = None


@dataclass(frozen=True)
class DepthProtocol:
    name: str
    dataset: str | None
    """The reader whose depth is the truth; None for any."""
    crop: tuple[float, float, float, float] | None = None
    """Top, bottom, left and right edge of the scored window, as shares of the image."""
    cap: float = 80.0
    """Metres. Predictions are clipped to it."""
    caps_truth: bool = True
    """Whether pixels that truly lie beyond the cap are left out."""
    saved_rows: float = 1.0
    """The share of the image, from the top, that other programs' prediction files cover."""
    nearest: float = 0.0
    """Metres. Pixels that truly lie nearer are left out."""

    def capped(self, cap: float) -> "DepthProtocol":
        if not MIN_DEPTH < cap < math.inf:
            raise InputError(f"The cap is {cap:g}, but must be a positive number of metres, such as 50.")
        return replace(self, cap=cap, caps_truth=True)

    def scored(self, truth: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Which pixels of a true depth map (H, W) count. The sky, being infinitely far, never does."""
        height, width = truth.shape
        top, bottom, left, right = (np.array(self.crop or (0, 1, 0, 1)) * (height, height, width, width)).astype(int)
        window = np.zeros(truth.shape, bool)
        window[top:bottom, left:right] = True
        window &= truth >= self.nearest
        return window & (truth > MIN_DEPTH) & (truth < (self.cap if self.caps_truth else math.inf))

    def truth(self, reader: Reader, index: int) -> NDArray[np.float32]:
        reader.require("depth")
        return reader.depth(index)

    def compare(self, truth: NDArray, predicted: NDArray, frame: str) -> ImageErrors:
        """Both maps are (H, W), in metres; or `predicted` is (2, H, W), with its confidence.

        `frame` names the image in messages.
        """
        predicted, confidence = (predicted, None) if predicted.ndim == 2 else predicted
        scored = self.scored(truth)
        if not scored.any():
            raise InputError(f"{frame} has no true depth that the {self.name} protocol would score.")
        truth, predicted = truth[scored].astype(np.float64), predicted[scored].astype(np.float64)
        ratio = float(np.median(truth) / np.median(predicted))
        if ratio == 0:
            raise InputError(f"The prediction for {frame} puts most of the scored pixels infinitely far away.")
        # Scale first, then clip: a prediction in other units may lie wholly beyond the cap.
        unscaled, scaled = (errors(truth, (predicted * k).clip(MIN_DEPTH, self.cap)) for k in (1, ratio))
        if confidence is None:
            return ImageErrors(unscaled, scaled, ratio)
        halves = errors_by_confidence(truth, predicted.clip(MIN_DEPTH, self.cap), confidence[scored])
        return ImageErrors(unscaled, scaled, ratio, halves)

    def summarise(self, frames: Mapping[str, ImageErrors]) -> DepthScores:
        """Every image weighs the same."""
        unscaled, median_scaled, ratios, halves = zip(*frames.values(), strict=True)
        median = float(np.median(ratios))
        scale_ratio = {"median": median, "std": float(np.std(np.array(ratios) / median))}
        confidence = halves[0] and mean_by_key(halves)
        return DepthScores(mean_by_key(unscaled), mean_by_key(median_scaled), scale_ratio, len(frames), confidence)


_PUBLISHED = (
    DepthProtocol("eigen", "kitti_raw", GARG_CROP),
    # Monodepth2 scores every pixel of the improved maps, while MonoDEVSNet keeps the crop and the cap.
    DepthProtocol("eigen-improved", "kitti_improved", caps_truth=False),
    DepthProtocol("eigen-improved-garg", "kitti_improved", GARG_CROP),
    # ManyDepth's: rows 256:768 and columns 192:1856 of 2048 x 1024, which leaves out the bonnet.
    DepthProtocol("cityscapes", "cityscapes", (1 / 4, 3 / 4, 3 / 32, 29 / 32), saved_rows=3 / 4),
)
DEPTH_PROTOCOLS = {protocol.name: protocol for protocol in _PUBLISHED}
WHOLE_IMAGE = DepthProtocol("whole-image", None)
FOLDER = DepthProtocol("folder", None, nearest=1.0)


def usual_protocol(dataset: str) -> DepthProtocol:
    return next((protocol for protocol in DEPTH_PROTOCOLS.values() if protocol.dataset == dataset), WHOLE_IMAGE)


def errors(truth: NDArray[np.float64], depth: NDArray[np.float64]) -> dict[str, float]:
    """Over the scored pixels of one image, (N,), in metres."""
    factor = np.maximum(truth / depth, depth / truth)
    return {
        "abs_rel": float(np.mean(np.abs(depth - truth) / truth)),
        "sq_rel": float(np.mean((depth - truth) ** 2 / truth)),
        "rmse": math.sqrt(np.mean((depth - truth) ** 2)),
        "rmse_log": math.sqrt(np.mean(np.log(factor) ** 2)),
        **{f"a{k}": float(np.mean(factor < 1.25**k)) for k in (1, 2, 3)},
    }


def errors_by_confidence(truth: NDArray, depth: NDArray, confidence: NDArray) -> dict[str, float]:
    """AbsRel over one image's scored pixels, (N,). A confidence is of use only if it beats trusting what is near."""
    relative, half = np.abs(depth - truth) / truth, (len(truth) + 1) // 2
    orders = {"confident_half": -confidence, "nearest_half": depth}
    halves = {name: float(relative[order.argsort(kind="stable")[:half]].mean()) for name, order in orders.items()}
    return {"all": float(relative.mean()), **halves}


def mean_by_key(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    return {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}


def blend_flipped(plain: NDArray[np.float32], mirrored: NDArray[np.float32]) -> NDArray[np.float32]:
    """Godard et al.'s post-processing of inverse depth (H, W); `mirrored` is already mirrored back.

    The mean of the two, except that each is dropped along the border that was its left one.
    """
    left = 1 - np.clip(20 * (np.linspace(0, 1, plain.shape[1], dtype=np.float32) - 0.05), 0, 1)
    right = left[::-1]
    return left * mirrored + right * plain + (1 - left - right) * (plain + mirrored) / 2
