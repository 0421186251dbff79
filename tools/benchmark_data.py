"""Measures how indexing grows with the number of files, and how much faster a pack loads than PNGs.

Times are this process's CPU time, the least of several repeats, with a warm file cache.
"""

import argparse
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from tabulate import tabulate

from perception_datasets.catalogue import open_dataset
from perception_datasets.classes import class_set
from perception_datasets.reader import Reader
from perception_datasets.spec import Dataset
from perception_datasets.storage.pack import PackReader, Recipe, write_pack

FULL = (2048, 1024)
FRAMES = 8
REPEATS = 9


def cpu_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def open_gta5(root: Path) -> Reader:
    """GTA5 keeps all its images in one folder, which is the hardest case for a listing."""
    spec = Dataset("gta5", root=str(root))
    return open_dataset(spec, data_root=root, cache_dir=root, classes=class_set("19"), size=FULL)


def indexing(root: Path, count: int) -> tuple[float, ...]:
    (root / "images").mkdir(parents=True)
    for number in range(count):
        (root / f"images/{number:06}.png").touch()
    seconds = cpu_seconds(partial(open_gta5, root))
    tracemalloc.start()
    open_gta5(root)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return count, seconds, 1e6 * seconds / count, peak / 1e6, peak / count


def write_frames(root: Path) -> None:
    """Smooth colours under a little sensor noise, and labels in large patches."""
    rng = np.random.default_rng(0)
    for folder in ("images", "labels"):
        (root / folder).mkdir(parents=True)
    for number in range(FRAMES):
        colours = Image.fromarray(rng.integers(8, 248, (32, 64, 3), np.uint8)).resize(FULL)
        noise = rng.integers(0, 3, (FULL[1], FULL[0], 3), np.uint8)
        Image.fromarray(np.asarray(colours) + noise).save(root / f"images/{number}.png")
        patches = Image.fromarray(rng.integers(0, 34, (16, 32), np.uint8))
        patches.resize(FULL, Image.Resampling.NEAREST).save(root / f"labels/{number}.png")


def loading(root: Path, size: tuple[int, int]) -> tuple[str, float, float, float, float]:
    def milliseconds(reader: Reader) -> float:
        return 1e3 * cpu_seconds(lambda: [reader.sample(i, {"labels"}, size) for i in range(FRAMES)]) / FRAMES

    source, path = open_gta5(root), root / f"{size[0]}.h5"
    write_pack(path, source, Recipe(size, frozenset({"labels"}), {}), root)
    slow, fast = milliseconds(source), milliseconds(PackReader(path))
    return f"{size[0]}x{size[1]}", slow, fast, slow / fast, path.stat().st_size / FRAMES / 1e6


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        counts = [indexing(root / str(count), count) for count in (25_000, 250_000)]
        headers = ("files", "seconds", "us per file", "peak MB", "bytes per file")
        print(tabulate(counts, headers, floatfmt=".3g"), end="\n\n")
        write_frames(root / "frames")
        megabytes = sum(path.stat().st_size for path in root.glob("frames/*/*.png")) / FRAMES / 1e6
        print(f"A frame and its labels, from {megabytes:.1f} MB of PNG at {FULL[0]}x{FULL[1]}:")
        sizes = [loading(root / "frames", size) for size in (FULL, (1024, 512))]
        print(tabulate(sizes, ("loaded at", "PNG ms", "pack ms", "ratio", "pack MB"), floatfmt=".1f"))


if __name__ == "__main__":
    main()
