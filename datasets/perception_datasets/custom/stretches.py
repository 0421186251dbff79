"""Choosing what to decode of more footage than training can use: moving stretches, as unlike each other as possible.

The card is divided into equal slots, and a few frames of some of them are looked at. Only the chosen are decoded.
"""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, takewhile
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from perception_datasets import Size, evenly_spaced, same_shape
from perception_datasets.cores import usable_cores
from perception_datasets.custom.clips import Clip
from perception_datasets.custom.motion import STEP, Odometer
from perception_datasets.custom.preprocessing import Preprocessor
from perception_datasets.io.video import Frame
from perception_datasets.progress import progress

SECONDS, FEWEST_FRAMES = 2.0, 20
"""A stretch lasts this long, or longer if it would have fewer frames."""
SLOTS, CANDIDATES = 12, 2
"""For each stretch that is wanted: how many slots are looked at, at most; and how many moving ones are enough."""
GLANCE = 0.25
"""Seconds of a slot that are looked at, at least."""


class Stretch(NamedTuple):
    clip: int
    start: float = 0.0
    seconds: float = math.inf
    """By default the whole clip."""

    @property
    def is_whole(self) -> bool:
        return math.isinf(self.seconds)

    def frames(self, clips: Sequence[Clip]) -> Iterator[Frame]:
        return takewhile(lambda x: x.place < self.start + self.seconds - 1e-4, clips[self.clip].frames(self.start))


class _Candidate(NamedTuple):
    stretch: Stretch
    look: NDArray[np.float32]
    """The colours of a tiny picture, which tell light, weather and kinds of street apart."""


def choose_stretches(clips: Sequence[Clip], budget: float, preprocess: Preprocessor, size: Size) -> list[Stretch]:
    """Of about `budget` frames in all, in the clips' order. Footage within the budget is taken whole."""
    if sum(map(len, clips)) <= budget:
        return [Stretch(number) for number in range(len(clips))]
    seconds = sum(clip.seconds for clip in clips)
    frames_each = sum(clip.seconds / seconds * min(_length(clip) * clip.rate, len(clip)) for clip in clips)
    wanted = max(round(budget / frames_each), 1)
    slots = _slots(clips, SLOTS * wanted)

    moving: list[_Candidate] = []
    with ThreadPoolExecutor(usable_cores()) as pool, progress("Looking through the footage", None, "place") as bar:
        for turn in (0, 2, 1, 3):  # each turn spans the whole card, so a card that mostly moves needs one
            for found in pool.map(lambda slot: _glance(clips, slot, preprocess, size), slots[turn::4]):
                moving += [found] if found else []
                bar.update()
            if len(moving) >= CANDIDATES * wanted:
                break
    if not moving:  # decoded frame by frame they may yet give triplets, or else the reader says why not
        chosen = [slots[index] for index in evenly_spaced(len(slots), wanted)]
        return [slot._replace(seconds=_length(clips[slot.clip])) for slot in chosen]
    return sorted(_most_varied(sorted(moving, key=lambda x: x.stretch), wanted))


def _length(clip: Clip) -> float:
    return max(SECONDS, float(FEWEST_FRAMES / clip.rate))


def _slots(clips: Sequence[Clip], count: int) -> list[Stretch]:
    """About `count` parts of the clips, none shorter than a stretch unless its clip is."""
    usual, slots = sum(clip.seconds for clip in clips) / count, []
    for number, clip in enumerate(clips):
        parts = max(min(math.ceil(clip.seconds / usual), int(clip.seconds / _length(clip))), 1)
        slots += [Stretch(number, part * clip.seconds / parts, clip.seconds / parts) for part in range(parts)]
    return [slots[index] for index in evenly_spaced(len(slots), count)]


def _glance(clips: Sequence[Clip], slot: Stretch, preprocess: Preprocessor, size: Size) -> _Candidate | None:
    """A stretch inside `slot`, if the camera travels there. It starts at a keyframe if it can, which saves decoding."""
    clip = clips[slot.clip]
    slack = max(slot.seconds - _length(clip), 0)
    frames = list(islice(clip.frames(slot.start + slack, slack), round(GLANCE * clip.rate) + 2))
    if not frames or frames[0].place >= slot.start + slot.seconds:
        return None
    if not all(same_shape(frame.size, clip.size) for frame in frames):
        return None
    # Three frames are enough, unless the camera is so fast that the corners are lost between them.
    for few in (frames[:: max(round(GLANCE * clip.rate / 2), 1)], frames[:3]):
        odometer, samples = Odometer(least=0), [preprocess(x.pixels(), clip.path).resized(size) for x in few]
        for frame, sample in zip(few, samples, strict=True):
            odometer.keeps(sample, frame.time, frame.follows_gap)
        if odometer.parallax >= STEP / 3:
            look = cv2.resize(samples[0].image, (8, 4), interpolation=cv2.INTER_AREA).ravel() / np.float32(255)
            return _Candidate(Stretch(slot.clip, frames[0].place, _length(clip)), look)
        if all(math.isfinite(kept.motion) for kept in odometer.kept[1:]):
            break
    return None


def _most_varied(candidates: list[_Candidate], count: int) -> list[Stretch]:
    """Farthest-point sampling by look, and by place on the card, so that like streets are taken from all over it."""
    if len(candidates) <= count:
        return [each.stretch for each in candidates]
    looks = np.stack([each.look for each in candidates])
    spread = np.linalg.norm(looks.std(0)) + 1e-6
    points = np.column_stack([looks / spread, np.linspace(0, 4, len(looks))])
    chosen, distances = [], np.full(len(points), np.inf)
    for _ in range(count):
        chosen.append(index := int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(points - points[index], axis=1))
    return [candidates[index].stretch for index in chosen]
