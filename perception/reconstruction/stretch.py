"""One stretch of video, from its frames to points in metres; or the reason why it gives none."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_dilation, median_filter

from perception.reconstruction.guide import Guess, Guide
from perception.reconstruction.scale import camera_heights, local_medians
from perception.reconstruction.triangulation import Neighbour, triangulate
from perception_datasets import Camera, Reader, Size, evenly_spaced, resize_map
from perception_datasets.mapping.colmap import FEWEST_FRAMES, SparseMap, map_keyframes
from perception_datasets.mapping.keyframes import Keyframes, at_area, choose_keyframes, shrunk
from perception_datasets.progress import Tick

AREA = 90_000
"""Pixels of a map of points."""
BASELINES = (-0.7, 1.0, -2.0, 3.0, -7.0)
"""Metres from a frame to its neighbours. Near things need a short one, and far things a long one."""
FARTHEST = 150.0
MOST_BEND, MOST_DISAGREEMENT = 1.5, 1.7
"""The factors by which a map's scale may change along it, and its road's metres differ from the guide's."""
PARKED = 0.2
"""A vehicle that moves triangulates far from where it looks to be. One within this log ratio of that is parked."""
BENT = "it is bent"
PEOPLE, VEHICLES = ("person", "rider", "bicycle", "motorcycle"), ("car", "truck", "bus", "train")


class Dropped(Exception):
    """Its text completes "The stretch is left out, since ..."."""


class Triangulated(NamedTuple):
    frames: tuple[int, int, int]
    """The reader's indices of the frame, and of the keyframes before and after it."""
    points: NDArray[np.float16]
    """Depth in metres, (h, w); 0 where there is no point."""
    poses: NDArray[np.float32]
    """From the frame to those two, in metres, (2, 4, 4)."""


@dataclass
class Reconstruction:
    first: int
    last: int
    """The reader's indices of its ends."""
    frames: list[Triangulated] = field(default_factory=list)
    fault: str | None = None
    against_guide: float = 1.0
    """Its metres over the guide's, by which reconstructions are compared."""
    focal_ratio: float | None = None
    """The focal length that fits best, over the given one."""


def reconstruct(
    reader: Reader, stretch: list[int], size: Size, wanted: int, guide: Guide, tick: Tick = lambda: None
) -> list[Reconstruction]:
    """One for each connected part, with points for `wanted` frames in all. `tick` is called before each of those."""
    keyframes = choose_keyframes(reader, stretch, size)

    @cache
    def guess(place: int, camera: Camera) -> Guess:
        tick()
        return guide(reader.sample(keyframes.indices[place], (), size).image, camera)

    def reconstructions(maps: list[SparseMap]) -> list[Reconstruction]:
        return [_reconstruction(sparse, keyframes, wanted, guess) for sparse in maps]

    parts = reconstructions(map_keyframes(keyframes))
    if any(part.fault and part.fault.startswith(BENT) for part in parts):
        second_try = reconstructions(map_keyframes(keyframes, at_once=True))
        parts = max(parts, second_try, key=lambda found: sum(len(part.frames) for part in found))
    fault = f"fewer than {FEWEST_FRAMES} of its frames could be placed"
    return parts or [Reconstruction(stretch[0], stretch[-1], fault=fault)]


def _reconstruction(
    sparse: SparseMap, keyframes: Keyframes, wanted: int, guess: Callable[[int, Camera], Guess]
) -> Reconstruction:
    part = Reconstruction(keyframes.indices[min(sparse.poses)], keyframes.indices[max(sparse.poses)])
    try:
        count = max(round(wanted * len(sparse.poses) / len(keyframes.indices)), 3)
        part.frames, part.against_guide = _densify(sparse, keyframes, count, guess)
    except Dropped as reason:
        part.fault = str(reason)
    if sparse.lens and sparse.is_sound:
        part.focal_ratio = sparse.lens.fx / keyframes.camera.fx
    return part


def _densify(
    sparse: SparseMap, keyframes: Keyframes, count: int, guess: Callable[[int, Camera], Guess]
) -> tuple[list[Triangulated], float]:
    if not sparse.is_sound:
        raise Dropped(f"it is too small: {len(sparse.poses)} frames, with {sparse.density:.0f} features each")
    camera, places = at_area(keyframes.camera, AREA), list(sparse.poses)
    assert camera.mount_height
    rows = [row + 1 for row in evenly_spaced(len(places) - 2, count)]
    guesses = [guess(places[row], camera) for row in rows]

    # The guide gives rough metres, which choose the baselines and warp the neighbours. The road gives the true ones.
    units = np.array([_unit(sparse.points[places[row]], x, camera) for row, x in zip(rows, guesses, strict=True)])
    smooth = median_filter(units, 5, mode="mirror")
    if not smooth.max() < MOST_BEND * smooth.min():
        raise Dropped(f"{BENT}: its scale changes {smooth.max() / smooth.min():.1f}-fold along the way")
    unit = float(np.median(units))
    poses = np.stack(list(sparse.poses.values()))
    poses[:, :3, 3] *= unit
    centres = np.linalg.inv(poses)[:, :3, 3]
    travelled = np.linalg.norm(np.diff(centres, axis=0, prepend=centres[:1]), axis=1).cumsum()

    greys = [shrunk(keyframes.greys[place], camera.size) for place in places]
    visible = resize_map(np.ones_like(greys[0], bool) if keyframes.visible is None else keyframes.visible, camera.size)
    depths, heights = [], []
    for row, guessed, own_unit in zip(rows, guesses, units, strict=True):
        relative = poses @ np.linalg.inv(poses[row])
        neighbours = [Neighbour(greys[other], relative[other]) for other in _neighbours(travelled, row)]
        prior = guessed.depth * (unit / own_unit)
        is_road = guessed.shows("road")
        depth = _static(triangulate(greys[row], neighbours, camera, prior, visible, is_road), guessed, prior)
        road = (camera.rays() * depth[..., None])[is_road & (depth > 0)]
        depths.append(depth)
        heights.append(camera_heights(road[::3], np.linalg.inv(relative[row:])[:, :3, 3], camera.mount_height))

    if sum(map(bool, heights)) < max(len(rows) / 4, 2):
        raise Dropped("too little road is seen to give it metres")
    scales = camera.mount_height / local_medians(heights, travelled[rows])
    if not 1 / MOST_DISAGREEMENT < (against_guide := float(np.median(scales))) < MOST_DISAGREEMENT:
        raise Dropped(f"its road gives {against_guide:.1f} times the metres that the base sees. Check the camera")

    frames = []
    for row, depth, scale in zip(rows, depths, scales, strict=True):
        around = poses[[row - 1, row + 1]] @ np.linalg.inv(poses[row])
        around[:, :3, 3] *= scale
        frame, before, after = (keyframes.indices[places[each]] for each in (row, row - 1, row + 1))
        frames.append(Triangulated((frame, before, after), (depth * scale).astype(np.float16), around.astype("f4")))
    return frames, against_guide


def _unit(points: NDArray, guess: Guess, camera: Camera) -> float:
    """The guide's metres in one unit of the map, at a frame's sparse `points`."""
    pixels = (points @ camera.matrix(float).T)[:, :2] / points[:, 2:]
    columns, rows = pixels.round().clip(0, np.array(camera.size) - 1).astype(int).T
    is_static = ~guess.shows("sky", *PEOPLE, *VEHICLES)[rows, columns] & (points[:, 2] > 0)
    if is_static.sum() < 10:
        raise Dropped("its features lie on traffic, and not on the street")
    guessed, found = guess.depth[rows, columns][is_static], points[is_static, 2]
    is_near = found <= np.median(found)  # where both are at their best
    return float(np.median(guessed[is_near] / found[is_near]))


def _neighbours(travelled: NDArray, row: int) -> list[int]:
    chosen: list[int] = []
    for baseline in BASELINES:
        side = range(row + 1, len(travelled)) if baseline > 0 else range(row)
        chosen.append(min(side, key=lambda other: abs(travelled[other] - travelled[row] - baseline)))
    return list(dict.fromkeys(chosen))


def _static(depth: NDArray, guess: Guess, prior: NDArray) -> NDArray:
    """`depth` without the sky and what may move."""
    is_moving = guess.shows(*VEHICLES) & (np.abs(np.log(depth.clip(1e-3) / prior)) > PARKED)
    is_excluded = binary_dilation(guess.shows(*PEOPLE), iterations=2) | guess.shows("sky")
    return np.where(is_moving | is_excluded | (depth > FARTHEST), 0, depth)
