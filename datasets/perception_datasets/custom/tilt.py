"""How far a camera looks down, read from its footage: on average, a vehicle travels along the road's plane."""

from collections.abc import Iterator, Sequence
from itertools import islice

import cv2
import numpy as np

from perception_datasets import Size, same_shape
from perception_datasets.custom.clips import Clip
from perception_datasets.custom.motion import STEP, Odometer
from perception_datasets.custom.preprocessing import Preprocessor
from perception_datasets.custom.stretches import Stretch

FEWEST, ENOUGH = 8, 120
"""Pairs of frames between which the camera has travelled."""
AHEAD = 0.7
"""The least cosine between the optical axis and the way travelled. A side camera's travel says little of its tilt."""


def measure_tilt(clips: Sequence[Clip], stretches: list[Stretch], preprocess: Preprocessor, size: Size) -> float | None:
    """Degrees, to a tenth; None if the clips show too little travel ahead."""
    share = ENOUGH if stretches[0].is_whole else ENOUGH // len(stretches) + 1
    found = (tilt for stretch in stretches for tilt in islice(_tilts(clips, stretch, preprocess, size), share))
    tilts = list(islice(found, ENOUGH))
    return round(float(np.median(tilts)), 1) if len(tilts) >= FEWEST else None


def _tilts(clips: Sequence[Clip], stretch: Stretch, preprocess: Preprocessor, size: Size) -> Iterator[float]:
    clip, odometer = clips[stretch.clip], Odometer(least=STEP / 2)
    for frame in (frame for frame in stretch.frames(clips) if same_shape(frame.size, clip.size)):
        sample = preprocess(frame.pixels(), clip.path).resized(size)
        if odometer.keeps(sample, frame.time, frame.follows_gap) and odometer.rays is not None:
            before, after = np.ascontiguousarray(odometer.rays[..., :2])
            essential, _ = cv2.findEssentialMat(before, after, np.eye(3), cv2.LMEDS, 0.99)
            if essential is not None:
                _, down, ahead = np.linalg.svd(essential[:3])[2][-1]  # the epipole, of either sign
                if abs(ahead) > AHEAD:
                    yield np.degrees(np.arctan(-down / ahead))
