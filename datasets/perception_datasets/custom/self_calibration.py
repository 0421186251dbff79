"""Finding a camera's focal length and distortion from its footage alone."""

import heapq
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from perception_datasets import Camera, InputError
from perception_datasets.cores import usable_cores
from perception_datasets.custom.card import Card
from perception_datasets.custom.footage import Footage
from perception_datasets.mapping.colmap import LEAST_TURN, map_keyframes
from perception_datasets.mapping.keyframes import choose_keyframes, video_stretches

TRIED = 4
"""Stretches that are mapped: those that turn most."""
AGREEMENT = 1.1
"""The factor within which most stretches' focal lengths must lie of their median."""


def find_lens(card: Card) -> Camera:
    """For the size of the clips. The card's own camera is only a first guess."""
    footage = Footage(card, video=False)
    with ThreadPoolExecutor(usable_cores()) as pool:
        chosen = pool.map(lambda stretch: choose_keyframes(footage, stretch, card.size), video_stretches(footage))
        turning = heapq.nlargest(TRIED, chosen, key=lambda frames: frames.turn)
        maps = [x for found in pool.map(lambda x: map_keyframes(x, is_calibrated=False), turning) for x in found]
    sound = [each for each in maps if each.is_sound]
    if not sound:
        raise _unknown(card, "too little of it can be reconstructed")
    if not (lenses := sorted((each.lens for each in sound if each.lens), key=lambda lens: lens.fov)):
        turn = max(each.turn for each in sound)
        raise _unknown(card, f"the drive is too straight. It turns {turn:.0f} of the {LEAST_TURN:g} degrees needed")
    lenses = [lens.resized(card.clips[0].size) for lens in lenses]
    focal = float(np.median([lens.fx for lens in lenses]))
    alike = [lens for lens in lenses if max(lens.fx / focal, focal / lens.fx) < AGREEMENT**0.5]
    if len(alike) <= len(lenses) / 2:
        raise _unknown(card, f"its stretches give from {lenses[0].fov:.0f} to {lenses[-1].fov:.0f} degrees")
    k1 = round(float(np.median([lens.distortion[0] for lens in alike])), 4)
    camera = Camera.from_focal(round(focal, 1), card.clips[0].size)
    try:
        return replace(camera, distortion=(k1, 0, 0, 0) if k1 else ()).checked("the fit")
    except InputError:
        raise _unknown(card, "the lens is too wide for a simple model") from None


def _unknown(card: Card, reason: str) -> InputError:
    return InputError(
        f"The focal length of {card.root} cannot be found, since {reason}. Metres depend on it, so add the "
        "horizontal `fov` or the `diagonal_fov` in degrees to its `camera`, or a calibration `file`."
    )
