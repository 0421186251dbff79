"""Rendering a world once into a frame store, and reading it from there."""

import gc
import multiprocessing
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from perception_datasets import ClassSet, Field, InputError, Size, World
from perception_datasets.cores import usable_cores
from perception_datasets.io.files import cache_name
from perception_datasets.storage.frame_store import FrameStore, StoredFrame, StoreReader, append_frame, create_store
from perception_datasets.world.assets.textures import atlas
from perception_datasets.world.plan import DRIVE, RenderPlan, plan_world

SOURCE = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("[!.]*.py")))
"""The renderer as it was imported. A change to it gives every cached world a new name."""


def open_world(world: World, size: Size, video: bool, classes: ClassSet, cache_dir: Path) -> "WorldReader":
    """The frames of `world` at `size`, rendered into `cache_dir` unless they are already there."""
    plan = plan_world(world, (size[0], size[1]), video)
    path = cache_dir.resolve() / f"world-{cache_name(plan, SOURCE)}.h5"
    if not path.exists():
        _render(plan, path)
    return WorldReader(path, plan, classes)


def _render(plan: RenderPlan, path: Path) -> None:
    streets = len(plan.lengths)
    atlas()  # Painted before the fork, so that the workers share it.
    gc.collect()  # A worker that collected a video decoder would wait for its threads, which no fork inherits.
    # Freeing one large block teaches glibc to keep its heap, which saves thousands of page faults a frame.
    np.empty(31 << 20, np.uint8)
    with (
        multiprocessing.get_context("fork").Pool(min(usable_cores(), streets)) as pool,
        create_store(path) as file,
        tqdm(total=sum(plan.lengths), desc="Rendering the virtual world", unit="frame") as bar,
    ):
        for frames in pool.imap(plan.render, range(streets)):
            for sample, pose in frames:
                append_frame(file, sample, pose=pose)
            bar.update(len(frames))


class WorldReader(StoreReader):
    """A rendered world. Its store holds Cityscapes label ids, and each frame's `pose` in its street."""

    def __init__(self, path: Path, plan: RenderPlan, classes: ClassSet) -> None:
        self.path, self.plan, self.size = path, plan, plan.camera.size
        self.store = FrameStore(path, "Delete it to render it again.")
        self.keys = [f"{index:06d}" for index in range(plan.frames)]
        stills: frozenset[Field] = frozenset({"camera", "labels", "depth"})
        self.offers = stills | {"neighbours"} if plan.video else stills
        self._table = classes.table("cityscapes")

    def frame(self, index: int) -> StoredFrame:
        row = range(len(self))[index]
        return StoredFrame(self.store, row + 2 * (row // DRIVE) + 1 if self.plan.video else row)

    def neighbour_frames(self, index: int) -> list[StoredFrame]:
        if not self.plan.video:
            raise InputError("This world was rendered as stills. Neighbours and poses need video.")
        return [StoredFrame(self.store, self.frame(index).row + step) for step in (-1, 1)]

    def labels(self, index: int) -> NDArray[np.uint8]:
        return self._table[super().labels(index)]

    def poses(self, index: int) -> NDArray[np.float32]:
        """(2, 4, 4), mapping points from this frame's camera to the previous and to the next frame's."""
        neighbours = np.array([frame.read("pose") for frame in self.neighbour_frames(index)])
        return (np.linalg.inv(neighbours) @ self.frame(index).read("pose")).astype(np.float32)
