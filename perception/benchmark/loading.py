"""The work of listing and loading frames, on generated folders in GTA5's layout."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from perception.benchmark.workloads import Work
from perception_datasets import DatasetSpec, Reader, class_set, resize_image, resize_map
from perception_datasets.catalogue import open_dataset
from perception_datasets.storage.pack import PackReader, PackRecipe, write_pack

FULL = (2048, 1024)
FRAMES = 8


def _open(folder: TemporaryDirectory[str]) -> Reader:
    root = Path(folder.name)
    spec = DatasetSpec("gta5", root=folder.name)
    return open_dataset(spec, data_root=root, cache_dir=root, classes=class_set("19"), size=FULL)


def indexing(files: int) -> Work:
    """All images lie in one folder, which is the hardest case for a listing."""
    folder = TemporaryDirectory()
    (images := Path(folder.name, "images")).mkdir()
    for number in range(files):
        (images / f"{number:06}.png").touch()
    return lambda: _open(folder)


def loading(packed: bool) -> Work:
    """`FRAMES` images with their labels, from PNGs or from their pack."""
    folder = TemporaryDirectory()
    root = Path(folder.name)
    _write_frames(root)
    reader = _open(folder)
    if packed:
        write_pack(root / "pack.h5", reader, PackRecipe(FULL, frozenset({"labels"}), {}), root)
        reader = PackReader(root / "pack.h5")
    # The work refers to `folder`, which would otherwise be deleted now.
    return lambda: (folder, [reader.sample(index, {"labels"}, FULL) for index in range(FRAMES)])


def _write_frames(root: Path) -> None:
    """Smooth colours under a little sensor noise, and labels in large patches."""
    rng = np.random.default_rng(0)
    for name in ("images", "labels"):
        (root / name).mkdir()
    for number in range(FRAMES):
        colours = resize_image(rng.integers(32, 224, (32, 64, 3), np.uint8), FULL)
        Image.fromarray(colours + rng.integers(0, 3, colours.shape, np.uint8)).save(root / f"images/{number}.png")
        labels = resize_map(rng.integers(0, 34, (16, 32), np.uint8), FULL)
        Image.fromarray(labels).save(root / f"labels/{number}.png")
