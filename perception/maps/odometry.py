"""Visual odometry: a clip as segments, each a keyframe with its points and the frames that were located against it.

A segment's lengths are in the network's metres at its keyframe. Only a few images are held at a time.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from perception.maps.adjustment import motion
from perception.maps.scenery import Observer
from perception.maps.tracking import Fix, Keyframe
from perception.reconstruction.triangulation import Neighbour, triangulate

SPACING = 2.5
"""Metres of travel after which a frame becomes a keyframe."""
WEAK = 0.15
"""It also does once a smaller share of the keyframe's corners is found, as in a turn."""
LONGEST = 60
"""Frames of a segment at most, as while the camera stands."""
JITTER = 0.03
"""Metres. Smaller moves wait until they add up, so that a standing camera's path has no length."""
BASELINE = 0.8
"""The least metres between the frames that a keyframe is triangulated from."""
PATIENCE = 3
"""Frames in a row that may fail, as under a wiper, before their keyframe is given up."""
BLANK = 2.0
"""Grey levels. A frame that varies less is not worth a pass of the network."""
SEARCH = (0.0, 0.7, 1.5, 3.0)
"""Metres ahead at which a frame is sought when it is not where its speed would put it."""


@dataclass(frozen=True)
class Segment:
    points: NDArray[np.float32]
    """The keyframe's static pixels that could be triangulated, in its camera's frame, (N, 3)."""
    colours: NDArray[np.uint8]
    labels: NDArray[np.uint8]
    is_road: NDArray[np.bool_]
    poses: NDArray[np.float64]
    """From each later frame's camera to the keyframe's, (F, 4, 4). The last frame is the next keyframe."""
    is_lost: NDArray[np.bool_]
    """(F,). Such a frame repeats the pose before it."""
    unit: float
    """The length of its metre in those of the segment before; 1 if they share no stretch of the path."""
    is_scaled_by_height: bool = False

    def scaled(self, factor: float) -> "Segment":
        poses = self.poses.copy()
        poses[:, :3, 3] *= factor
        return replace(self, points=self.points * factor, poses=poses)


def follow(frames: Iterable[NDArray[np.uint8]], observer: Observer) -> Iterator[Segment]:
    """The first frame is the first keyframe. Each of the others has a pose in one segment."""
    frames = iter(frames)
    if (previous := next(frames, None)) is None:
        return
    tracker = _Tracker(previous, observer)
    for frame in frames:
        grey: NDArray = cv2.cvtColor(observer.image(frame), cv2.COLOR_RGB2GRAY)
        fix = tracker.locate(grey)
        if fix is None and tracker.fixes and not tracker.misses:  # the frame before is nearer than the keyframe
            yield tracker.finish()
            tracker = tracker.continued(previous)
            fix = tracker.locate(grey)
        tracker.add(fix)
        if tracker.misses >= PATIENCE and grey.std() > BLANK:
            yield tracker.finish()
            tracker = _Tracker(frame, observer)
        elif fix and (fix.share < WEAK or _distance(fix.pose) > SPACING or len(tracker.fixes) >= LONGEST):
            yield tracker.finish()
            tracker = tracker.continued(frame)
        previous = frame
    yield tracker.finish()


class _Tracker:
    """Builds one segment. The poses of its fixes and neighbours lead from the keyframe's camera to a frame's."""

    def __init__(self, frame: NDArray[np.uint8], observer: Observer, earlier: Sequence[Neighbour] = ()) -> None:
        self.observer, self.image, self.scenery = observer, observer.image(frame), observer.scenery(frame)
        grey: NDArray = cv2.cvtColor(self.image, cv2.COLOR_RGB2GRAY)
        self.keyframe = Keyframe(grey, self.scenery.depth, self.scenery.static, observer.camera)
        self.earlier = [(fix, pose) for other, pose in earlier if (fix := self.keyframe.locate(other, pose))]
        """Frames from before the keyframe, located again, each with the pose that the segment before gave it."""
        self.fixes: list[Fix | None] = []
        self.pose, self.velocity, self.misses = np.eye(4), np.eye(4), 0
        self.trail: list[Neighbour] = []
        """Once it is finished: frames along the way, in order, the keyframe among them."""

    def locate(self, grey: NDArray[np.uint8]) -> Fix | None:
        fix = self.keyframe.locate(grey, np.linalg.matrix_power(self.velocity, self.misses + 1) @ self.pose)
        if fix is None or fix.share < WEAK:
            guesses = (motion((0, 0, 0), (0, 0, -ahead)) @ self.pose for ahead in SEARCH)
            fixes = [fix, *(self.keyframe.locate(grey, guess) for guess in guesses)]
            fix = max(filter(None, fixes), key=lambda each: each.share, default=None)
        return fix

    def add(self, fix: Fix | None) -> None:
        if fix and not self.misses:
            self.velocity = fix.pose @ np.linalg.inv(self.pose)
        self.pose, self.misses = (fix.pose, 0) if fix else (self.pose, self.misses + 1)
        self.fixes.append(fix)

    def finish(self) -> Segment:
        located = self.keyframe.reconcile([*(fix for fix, _ in self.earlier), *filter(None, self.fixes)])
        earlier, later = located[: len(self.earlier)], located[len(self.earlier) :]
        self.trail = [*earlier, Neighbour(self.keyframe.grey, np.eye(4))]
        for each in later:
            if _distance(each.pose, self.trail[-1].pose) > BASELINE:
                self.trail.append(each)
        self.pose = later[-1].pose if later else self.pose

        depth, is_lost = self._triangulate(), np.array([fix is None for fix in self.fixes], bool)
        kept = self.scenery.static & (depth > 0)
        return Segment(
            points=self.observer.camera.rays()[kept] * depth[kept, None],
            colours=self.image[kept],
            labels=self.scenery.labels[kept],
            is_road=self.scenery.road[kept],
            poses=_steadied([np.linalg.inv(each.pose) for each in later])[np.cumsum(~is_lost)],
            is_lost=is_lost,
            unit=_unit(self.earlier[0][1], earlier[0].pose) if earlier else 1.0,
        )

    def continued(self, frame: NDArray[np.uint8]) -> "_Tracker":
        """The next, whose keyframe is the `frame` that was located last."""
        trail = [Neighbour(grey, pose @ np.linalg.inv(self.pose)) for grey, pose in self.trail]
        tracker = _Tracker(frame, self.observer, [each for each in trail if _distance(each.pose) > BASELINE][-2:])
        tracker.velocity = self.velocity
        return tracker

    def _triangulate(self) -> NDArray[np.float32]:
        grey, is_visible = self.keyframe.grey, self.scenery.depth > 0
        if len(neighbours := [each for each in self.trail if each.grey is not grey]) < 2:
            return np.zeros(grey.shape, np.float32)
        guess = np.where(is_visible, self.scenery.depth, np.inf)
        return triangulate(grey, neighbours, self.observer.camera, guess, is_visible, self.scenery.road)


def _unit(before: NDArray, again: NDArray) -> float:
    """From one frame's pose in two segments. If they differ twofold, either is wrong."""
    return _distance(before) / _distance(again) if 0.5 < _distance(again) / _distance(before) < 2 else 1.0


def _steadied(poses: list[NDArray]) -> NDArray[np.float64]:
    """The keyframe's own pose, and then `poses`, each of which stays in the place before unless it has truly moved."""
    steady = np.array([np.eye(4), *poses])
    for before, pose in pairwise(steady):
        if np.linalg.norm(pose[:3, 3] - before[:3, 3]) < JITTER:
            pose[:3, 3] = before[:3, 3]
    return steady


def _distance(first: NDArray, second: NDArray | None = None) -> float:
    """Between the cameras of two poses; by default from the keyframe's."""
    return float(np.linalg.norm((first if second is None else first @ np.linalg.inv(second))[:3, 3]))
