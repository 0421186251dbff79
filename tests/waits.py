"""Times the waits that users meet, on generated data. Run `python -m tests.waits` on an idle machine.

Each command runs in a new process, as a user calls it. Loading is timed in this process, as a loader worker does it.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from tabulate import tabulate

from perception_datasets import DatasetSpec, class_set
from perception_datasets.catalogue import open_dataset

ROOT = Path(__file__).parents[1]
SIZES = {"camvid": (480, 360), "cityscapes": (2048, 1024), "mapillary": (4000, 3000)}
TRAINING_SIZES = [(640, 320), (1024, 512)]
"""Those of coast-7 and coast-19."""
SCORED, PACKED, LOADED = 6, 48, 6
"""Frames."""
PARTS = ("help", "evaluation", "packing", "loading")


class Wait(NamedTuple):
    what: str
    input: str
    seconds: float
    cpu_seconds: float


def street(size: tuple[int, int]) -> Image.Image:
    """With enough grain that its files are about as large as real ones."""
    pixels = np.asarray(Image.open(ROOT / "docs/street.jpg").resize(size, Image.Resampling.BICUBIC))
    grain = np.random.default_rng(0).standard_normal(pixels.shape[:2], np.float32)
    return Image.fromarray((pixels + 6 * cv2.GaussianBlur(grain, (3, 3), 0.7)[..., None]).clip(0, 255).astype(np.uint8))


def patches(values: list[int], size: tuple[int, int], dtype: type = np.uint8) -> Image.Image:
    coarse = np.random.default_rng(0).choice(values, (24, 32)).astype(dtype)
    return Image.fromarray(coarse).resize(size, Image.Resampling.NEAREST)


def save_copies(content: Image.Image | dict, root: Path, pattern: str, splits: dict[str, int]) -> None:
    """One file, linked under each frame's name."""
    first, *others = (root / pattern.format(split=split, n=n) for split, count in splits.items() for n in range(count))
    for path in (first, *others):
        path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        first.write_text(json.dumps(content))
    else:
        content.save(first, **({"quality": 90} if first.suffix == ".jpg" else {}))
    for path in others:
        path.hardlink_to(first)


def write_data(root: Path) -> None:
    size, splits = SIZES["camvid"], {"train": PACKED, "test": SCORED}
    save_copies(street(size), root, "camvid/{split}/{n}.png", splits)
    save_copies(patches(list(range(11)), size), root, "camvid/{split}annot/{n}.png", splits)
    save_copies(street(size), root, "folder/images/{n}.png", {"": SCORED})
    save_copies(patches([1280, 2560, 7680], size, np.uint16), root, "folder/depth/{n}.png", {"": SCORED})

    size, splits = SIZES["cityscapes"], {"train": PACKED, "val": SCORED, "test": SCORED}
    frame = "{split}/a/a_{n:06}_000019"
    camera = {"intrinsic": {"fx": 2262, "fy": 2262, "u0": 1024, "v0": 512}, "extrinsic": {"baseline": 0.21}}
    save_copies(street(size), root, f"cityscapes/leftImg8bit/{frame}_leftImg8bit.png", splits)
    save_copies(patches(list(range(34)), size), root, f"cityscapes/gtFine/{frame}_gtFine_labelIds.png", splits)
    save_copies(camera, root, f"cityscapes/camera/{frame}_camera.json", splits)
    disparity = patches([4000, 8000, 16000], size, np.uint16)
    save_copies(disparity, root, f"cityscapes/disparity/{frame}_disparity.png", {"test": SCORED})

    size, splits = SIZES["mapillary"], {"training": PACKED, "validation": SCORED}
    save_copies(street(size), root, "mapillary/{split}/images/{n}.jpg", splits)
    save_copies(patches(list(range(66)), size), root, "mapillary/{split}/labels/{n}.png", splits)


def timed(what: str, given: str, *words: object) -> Wait:
    def cpu_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    started, used = time.perf_counter(), cpu_seconds()
    done = subprocess.run([sys.executable, *map(str, words)], cwd=ROOT, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{what} failed:\n{done.stdout}{done.stderr}")
    return Wait(what, given, time.perf_counter() - started, cpu_seconds() - used)


def frames(count: int, dataset: str) -> str:
    return "{} frames of {}x{}".format(count, *SIZES[dataset])


def helps() -> Iterator[Wait]:
    for script in sorted([*ROOT.glob("tools/*.py"), *ROOT.glob("experiments/*.py")]):
        yield timed(f"{script.relative_to(ROOT)} --help", "", script, "--help")


def evaluations(root: Path) -> Iterator[Wait]:
    base = "--checkpoint", "base", "--data_root", root
    for name in SIZES:
        yield timed("eval_seg, base", frames(SCORED, name), "tools/eval_seg.py", *base, "--targets", name)
    sets = {"camvid": ("--folder", root / "folder", "--fov", 50), "cityscapes": ("--protocol", "cityscapes")}
    for name, flags in sets.items():
        yield timed("eval_depth, base", frames(SCORED, name), "tools/eval_depth.py", *base, *flags)


def packings(root: Path) -> Iterator[Wait]:
    for name in SIZES:
        settings = {
            "targets": {name: {"stills": {"name": name}, "size": TRAINING_SIZES[0]}},
            "stages": {"only": {"steps": 1, "weights": {"pseudo_labels": 1}}},
            "data_root": str(root),
            "cache_dir": str(root / "cache"),
        }
        (config := root / f"{name}.yaml").write_text(json.dumps(settings))
        flags = "--config", config, "--packs", root / "packs"
        yield timed("pack at 640x320", frames(PACKED, name), "tools/pack_hdf5.py", *flags)


def loadings(root: Path) -> Iterator[Wait]:
    cv2.setNumThreads(1)
    for name in ("cityscapes", "mapillary"):
        for size in TRAINING_SIZES:
            reader = open_dataset(DatasetSpec(name), data_root=root, cache_dir=root, classes=class_set("7"), size=size)
            file = "{}x{}, {:.1f} MB".format(*SIZES[name], reader.files(0)[0].stat().st_size / 1e6)
            for fields in ((), ("labels",)):
                reader.sample(0, fields, size)
                started, used = time.perf_counter(), time.process_time()
                for index in range(LOADED):
                    reader.sample(index, fields, size)
                spent = (time.perf_counter() - started) / LOADED, (time.process_time() - used) / LOADED
                yield Wait(f"load a {name} image{' and labels' * bool(fields)} at {size[0]}x{size[1]}", file, *spent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    chosen = parser.parse_args().only
    with TemporaryDirectory() as folder:
        root = Path(folder)
        if set(chosen) != {"help"}:
            write_data(root)
        parts = dict(zip(PARTS, (helps(), evaluations(root), packings(root), loadings(root)), strict=True))
        waits = [wait for name in chosen for wait in parts[name]]
    print(tabulate(waits, ["Wait", "Input", "Seconds", "CPU seconds"], "github", floatfmt=".3f"))
    print(f"\n{len(os.sched_getaffinity(0))} cores. A command's time includes starting Python and its imports.")


if __name__ == "__main__":
    main()
