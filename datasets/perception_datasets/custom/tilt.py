"""How far a camera looks down, read from its footage: on average, a vehicle travels along the road's plane."""

from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np
from tqdm import tqdm

from perception_datasets import Size
from perception_datasets.custom.clips import Clip
from perception_datasets.custom.motion import STEP, Odometer
from perception_datasets.custom.preprocessing import Preprocessor

FEWEST, ENOUGH = 8, 120
"""Pairs of frames between which the camera has travelled."""
CLIPS, FRAMES = 5, 1800
"""How many clips are tried, and how many frames of each."""
AHEAD = 0.7
"""The least cosine between the optical axis and the way travelled. A side camera's travel says little of its tilt."""


def measure_tilt(clips: list[Clip], preprocess: Preprocessor, size: Size) -> float | None:
    """Degrees, to a tenth; None if the clips show too little travel."""
    tilts = list(islice((tilt for clip in clips[:CLIPS] for tilt in _tilts(clip, preprocess, size)), ENOUGH))
    return round(float(np.median(tilts)), 1) if len(tilts) >= FEWEST else None


def _tilts(clip: Clip, preprocess: Preprocessor, size: Size) -> Iterator[float]:
    odometer = Odometer(least=STEP / 2)
    frames = tqdm(islice(clip.frames(), FRAMES), f"Finding the tilt in {clip.path.name}", leave=False, disable=None)
    for number, image in enumerate(frames):
        if odometer.keeps(preprocess(image, clip.file(number)).resized(size)) and odometer.rays is not None:
            before, after = np.ascontiguousarray(odometer.rays[..., :2])
            essential, _ = cv2.findEssentialMat(before, after, np.eye(3), cv2.LMEDS, 0.99)
            if essential is not None:
                _, down, ahead = np.linalg.svd(essential[:3])[2][-1]  # the epipole, of either sign
                if abs(ahead) > AHEAD:
                    yield np.degrees(np.arctan(-down / ahead))
