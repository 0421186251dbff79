"""Rendering a world once into the cache, and reading it from there."""

import gc
import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from pathlib import Path
from threading import Thread

import numpy as np
from numpy.typing import NDArray

from perception_datasets import ClassSet, Field, InputError, Size, World
from perception_datasets.cores import usable_cores
from perception_datasets.io.identity import code_digest
from perception_datasets.progress import progress
from perception_datasets.storage.cache import CacheEntry
from perception_datasets.storage.frame_store import FrameStore, StoredFrame, StoreReader, create_store, sample_rows
from perception_datasets.world.assets.textures import atlas
from perception_datasets.world.plan import DRIVE, RenderPlan, plan_world

RENDERER = code_digest(Path(__file__).parent)
"""As it was imported. A change to it gives every cached world a new name."""
STILLS = 8
"""Streets in one frame store; a drive has its own. An interrupted job keeps the stores that it finished."""


def open_world(world: World, size: Size, video: bool, classes: ClassSet, cache_dir: Path) -> "WorldReader":
    """The frames of `world` at `size`, rendered into `cache_dir` unless they are already there."""
    plan = plan_world(world, (size[0], size[1]), video)
    entry = CacheEntry(cache_dir, "world", replace(plan, frames=0), RENDERER)  # a longer world begins like a shorter
    lengths, step = plan.lengths, 1 if video else STILLS
    blocks = [range(start, min(start + step, len(lengths))) for start in range(0, len(lengths), step)]
    paths = {entry.path(".h5", block, lengths[block.start]): block for block in blocks}
    if missing := {path: block for path, block in paths.items() if not path.exists()}:
        _render(plan, missing)
    return WorldReader(entry, list(paths), plan, classes)


def _render(plan: RenderPlan, blocks: dict[Path, range]) -> None:
    atlas()  # Painted before the fork, so that the workers share it.
    gc.collect()  # A worker that collected a video decoder would wait for its threads, which no fork inherits.
    # Freeing one large block teaches glibc to keep its heap, which saves thousands of page faults a frame.
    np.empty(31 << 20, np.uint8)
    lengths = plan.lengths
    total = sum(lengths[street] for block in blocks.values() for street in block)
    pool = ProcessPoolExecutor(min(usable_cores(), len(blocks)), multiprocessing.get_context("fork"), _follow_parent)
    try:
        jobs = [pool.submit(_render_block, plan, block, path) for path, block in blocks.items()]
        with progress("Rendering the virtual world", total, "frame") as bar:
            for job in as_completed(jobs):
                bar.update(job.result())
    except BrokenProcessPool:
        raise InputError(
            "A process that was rendering the virtual world was killed, perhaps for lack of memory. "
            "Run the command again to continue."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """A worker leaves Ctrl-C to its parent, and ends when that is killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=watch, daemon=True).start()


def _render_block(plan: RenderPlan, streets: range, path: Path) -> int:
    """Returns the number of frames."""
    frames = [frame for street in streets for frame in plan.render(street)]
    with create_store(path) as store:
        for sample, pose in frames:
            store.append(sample_rows(sample) | {"pose": pose})
    return len(frames)


class WorldReader(StoreReader):
    """A rendered world. Its stores hold Cityscapes label ids, and each frame's `pose` in its street."""

    def __init__(self, entry: CacheEntry, paths: list[Path], plan: RenderPlan, classes: ClassSet) -> None:
        self.entry, self.plan, self.size = entry, plan, plan.camera.size
        self.stores = [FrameStore(path, "Delete it to render it again.") for path in paths]
        self.keys = [f"{index:06d}" for index in range(plan.frames)]
        stills: frozenset[Field] = frozenset({"camera", "labels", "depth"})
        self.offers = stills | {"neighbours"} if plan.video else stills
        self._table = classes.table("cityscapes")

    def frame(self, index: int) -> StoredFrame:
        block, row = divmod(range(len(self))[index], DRIVE if self.plan.video else STILLS)
        return StoredFrame(self.stores[block], row + 1 if self.plan.video else row)

    def neighbour_frames(self, index: int) -> list[StoredFrame]:
        if not self.plan.video:
            raise InputError("This world was rendered as stills. Neighbours and poses need video.")
        store, row = self.frame(index)
        return [StoredFrame(store, row + step) for step in (-1, 1)]

    def labels(self, index: int) -> NDArray[np.uint8]:
        return self._table[super().labels(index)]

    def poses(self, index: int) -> NDArray[np.float32]:
        """(2, 4, 4), mapping points from this frame's camera to the previous and to the next frame's."""
        neighbours = np.array([frame.read("pose") for frame in self.neighbour_frames(index)])
        return (np.linalg.inv(neighbours) @ self.frame(index).read("pose")).astype(np.float32)
