"""Rendering a world once into an HDF5 file, and reading it from there."""

import gc
import hashlib
import multiprocessing
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from perception_datasets.camera import Camera, Size
from perception_datasets.classes import ClassSet
from perception_datasets.cores import usable_cores
from perception_datasets.errors import InputError
from perception_datasets.reader import Reader
from perception_datasets.sample import Field
from perception_datasets.spec import World
from perception_datasets.world.assets.textures import atlas
from perception_datasets.world.rendering.looks import LOOKS, Weather
from perception_datasets.world.rendering.renderer import Renderer
from perception_datasets.world.scene.street import build_street

DRIVE = 12
"""Triplet centres in one drive, which has one more frame at either end."""
SOURCE = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("[!.]*.py")))
"""The renderer as it was imported. A change to it gives every cached world a new name."""


@dataclass(frozen=True)
class Recipe:
    """Everything that decides the pixels."""

    frames: int
    seed: int
    looks: tuple[str, ...]
    camera: Camera
    mount_height: float
    tilt: float
    queues: float
    video: bool

    @property
    def lengths(self) -> list[int]:
        """The number of frames rendered of each street."""
        if not self.video:
            return [1] * self.frames
        return [min(DRIVE, self.frames - start) + 2 for start in range(0, self.frames, DRIVE)]

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(self).encode() + SOURCE).hexdigest()[:16]

    def render(self, number: int) -> dict[str, NDArray]:
        """The frames of one street. Each has its own seed, so the order of rendering does not matter."""
        layout, light, grain = np.random.default_rng([self.seed, self.video, number]).spawn(3)
        street = build_street(layout, self.lengths[number], self.mount_height, self.tilt, self.queues)
        weather = Weather.draw(light, self.looks)
        renderer = Renderer(street, weather)
        views = [renderer.view(self.camera, pose) for pose in street.poses]
        gain = weather.meter(views[len(views) // 2].radiance)
        return {
            "image": np.array([weather.develop(view.radiance, gain, grain) for view in views]),
            "labels": np.array([view.labels for view in views]),
            "depth": np.array([view.depth for view in views]),
            "pose": street.poses,
        }


def recipe_for(world: World, size: Size, video: bool) -> Recipe:
    if world.frames < 1:
        raise InputError(f"world.frames is {world.frames}, but a world has at least one frame.")
    if world.seed < 0:
        raise InputError(f"world.seed is {world.seed}, but a seed is not negative.")
    if not 0.2 <= world.mount_height <= 10:
        raise InputError(f"world.mount_height is {world.mount_height}, but it lies between 0.2 and 10 metres.")
    if not -45 <= world.tilt <= 45:
        raise InputError(f"world.tilt is {world.tilt}, but it lies between -45 and 45 degrees.")
    if not 0 <= world.queues <= 1:
        raise InputError(f"world.queues is {world.queues}, but a share lies between 0 and 1.")
    if unknown := [name for name in world.looks if name not in LOOKS]:
        raise InputError(f"world.looks has {unknown}, but the looks are {', '.join(LOOKS)}.")
    if min(size) < 1:
        raise InputError(f"The world's image size is {size}, but a width and a height are positive.")
    camera = world.camera.checked("world.camera").resized(size) if world.camera else Camera.from_fov(world.fov, size)
    looks = tuple(name for name in LOOKS if name in world.looks or not world.looks)
    height, tilt, queues = map(float, (world.mount_height, world.tilt, world.queues))
    return Recipe(world.frames, world.seed, looks, camera, height, tilt, queues, video)


def _write(recipe: Recipe, path: Path) -> None:
    lengths = recipe.lengths
    atlas()  # Painted before the fork, so that the workers share it.
    gc.collect()  # A worker that collected a video decoder would wait for its threads, which no fork inherits.
    # Freeing one large block teaches glibc to keep its heap, which saves thousands of page faults a frame.
    np.empty(31 << 20, np.uint8)
    with (
        tempfile.TemporaryDirectory(prefix=".rendering-", dir=path.parent) as folder,
        multiprocessing.get_context("fork").Pool(min(usable_cores(), len(lengths))) as pool,
        tqdm(total=sum(lengths), desc="Rendering the virtual world", unit="frame") as bar,
    ):
        partial, start = Path(folder) / "partial", 0
        with h5py.File(partial, "w") as file:
            for street in pool.imap(recipe.render, range(len(lengths))):
                count = len(street["pose"])
                for name, values in street.items():
                    array = file.require_dataset(name, (sum(lengths), *values.shape[1:]), values.dtype)
                    array[start : start + count] = values
                start += count
                bar.update(count)
        partial.replace(path)


class WorldReader(Reader):
    """A rendered world. It holds no open file, so it can be pickled and forked."""

    def __init__(self, path: Path, recipe: Recipe, table: NDArray[np.uint8]) -> None:
        self.path, self._recipe, self._table = path, recipe, table
        self.keys = [f"{index:06d}" for index in range(recipe.frames)]
        stills: frozenset[Field] = frozenset({"camera", "labels", "depth"})
        self.offers = stills | {"neighbours"} if recipe.video else stills

    def _read(self, name: str, index: int, step: int = 0) -> NDArray:
        row = range(len(self))[index]
        if self._recipe.video:
            row += 2 * (row // DRIVE) + 1 + step
        elif step:
            raise InputError("This world was rendered as stills. Neighbours and poses need video.")
        try:
            with h5py.File(self.path, "r", locking=False) as file:
                return file[name][row]
        except (OSError, KeyError) as error:
            raise InputError(
                f"Cannot read the rendered world {self.path}: {error}. Delete it to render it again."
            ) from error

    def files(self, index: int, fields: Collection[Field] = ()) -> list[Path]:
        return [self.path]

    def image(self, index: int) -> NDArray[np.uint8]:
        return self._read("image", index)

    def camera(self, index: int) -> Camera:
        return self._recipe.camera

    def labels(self, index: int) -> NDArray[np.uint8]:
        return self._table[self._read("labels", index)]

    def depth(self, index: int) -> NDArray[np.float32]:
        return self._read("depth", index)

    def neighbours(self, index: int) -> tuple[NDArray[np.uint8], ...]:
        return self._read("image", index, -1), self._read("image", index, 1)

    def poses(self, index: int) -> NDArray[np.float32]:
        """(2, 4, 4), mapping points from this frame's camera to the previous and to the next frame's."""
        neighbours = np.array([self._read("pose", index, step) for step in (-1, 1)])
        return (np.linalg.inv(neighbours) @ self._read("pose", index)).astype(np.float32)


def open_world(world: World, size: Size, video: bool, classes: ClassSet, cache_dir: Path) -> WorldReader:
    """The frames of `world` at `size`, rendered into `cache_dir` unless they are already there."""
    recipe = recipe_for(world, (size[0], size[1]), video)
    path = cache_dir.resolve() / f"world-{recipe.digest}.h5"
    if not path.exists():
        try:
            cache_dir.mkdir(parents=True, exist_ok=True)
            _write(recipe, path)
        except OSError as error:
            raise InputError(f"Cannot write the rendered world into {cache_dir}: {error}.") from error
    return WorldReader(path, recipe, classes.table("cityscapes"))
