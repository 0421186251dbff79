"""Videos that flicker less: each frame's logits are blended with the earlier ones, moved along the optical flow.

Metres are left alone, since the same blend makes them less accurate on real streets. Depth without a scale is shown
relative to a running median, as each frame's own would make the whole picture pulse.
"""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from perception.geometry.warping import resize
from perception.inference.prediction import Draft
from perception_datasets import Size

MEMORY = 0.6
"""The share of the earlier logits, where the flow explains the frame perfectly."""
MISMATCH = 15.0
"""Grey levels. Where the moved frame is this far off, as behind an occlusion, that share falls to 1/e of it."""
LEAST_MATCH = 0.5
"""The mean of that factor below which the frame shows another scene."""
MEDIAN_MEMORY = 0.95
"""The share of the earlier frames in the running median's log."""
LONGEST_PAUSE = 0.25
"""Seconds between two frames, beyond which nothing is remembered."""


class _Frame(NamedTuple):
    grey: NDArray
    logits: Tensor


class Steadier:
    """For one video, whose frames it takes in their order."""

    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._time = 0.0
        self._last: _Frame | None = None
        self._median: float | None = None

    def __call__(self, image: NDArray[np.uint8], time: float, draft: Draft) -> Draft:
        """`draft` is that of `image`, the frame at `time` seconds."""
        if time - self._time > LONGEST_PAUSE:
            self._last = self._median = None
        self._time, maps = time, dict(draft.maps)
        if "logits" in maps:
            maps["logits"] = self._logits(image, maps["logits"], draft.input_size)
        if "depth" in maps and draft.found.camera is None:
            own = float(maps["depth"].median())
            self._median = own * ((self._median or own) / own) ** MEDIAN_MEMORY
        return replace(draft, maps=maps, median=self._median)

    def _logits(self, image: NDArray[np.uint8], logits: Tensor, input_size: Size) -> Tensor:
        size = max(input_size[0] // 2, 64), max(input_size[1] // 2, 64)  # the flow's pyramid needs so many pixels
        grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
        if self._last and (self._last.grey.shape, self._last.logits.shape) == (grey.shape, logits.shape):
            logits = self._blend(self._last, grey, logits)
        self._last = _Frame(grey, logits)
        return logits

    def _blend(self, last: _Frame, grey: NDArray, logits: Tensor) -> Tensor:
        height, width = grey.shape
        places = self._flow.calc(grey, last.grey, None)  # type: ignore[call-overload]
        places += np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))
        moved = cv2.remap(last.grey, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        mismatch = cv2.blur(cv2.absdiff(grey, moved).astype(np.float32), (5, 5))
        match = np.exp(-np.square(mismatch / MISMATCH))
        if match.mean() < LEAST_MATCH:
            return logits
        places = (places + 0.5) * np.array([2 / width, 2 / height], np.float32) - 1
        both = resize(torch.from_numpy(np.dstack([places, match])).permute(2, 0, 1)[None], logits.shape[-2:])
        earlier = F.grid_sample(
            last.logits, both[:, :2].permute(0, 2, 3, 1), padding_mode="border", align_corners=False
        )
        return logits.lerp(earlier, MEMORY * both[:, 2:])
