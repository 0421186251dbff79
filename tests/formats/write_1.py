"""How 1.tar.xz was written. It runs in a checkout of commit 21d5f8e, and needs to create /recordings:

    PYTHONPATH=.:datasets python write_1.py 1.tar.xz

The archive holds two runs (`stopped`, at step 3 of 5, and `finished`, its continuation), the `packs` that they
train from, and what that commit itself read, rendered and predicted (`expected.npz`).
"""

import os  # noqa: I001 (sorted for that commit)
import shutil
import socket
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import torch
import yaml

from perception import Predictor
from perception.cli import pack, train
from perception.training import build, loop
from perception_datasets.classes import class_set
from perception_datasets.pack import PackReader
from perception_datasets.spec import World
from perception_datasets.world import open_world
from tests import filming, trees

DATA = Path("/recordings")
SCORED = {"name": "world", "world": {"frames": 2, "looks": ["fog"], "seed": 2}}
SMALL = {"size": [96, 64], "batch": 2}
SETTINGS = {
    "base": str(Path("tests/tiny.yaml").absolute()),
    "sources": {"world": None, "virtual": {"stills": {"name": "vkitti2"}, **SMALL}},
    "targets": {
        "dusk": None,
        "fog": None,
        "city": {"stills": {"name": "cityscapes"}, "val_labels": SCORED, "val_depth": SCORED, **SMALL},
        "day": {
            "video": {"name": "footage", "root": str(DATA / "day.mp4")},
            "camera": {"fx": 95, "width": 160, "height": 96, "distortion": [-0.1, 0, 0, 0, 0], "mount_height": 1.3},
            "mask": {"boxes": [[0, 0.9, 1, 1]]},
            **SMALL,
        },
    },
    "stages": {"warm_up": {"rates": {"agnostic_head": 0}}},
    "data_root": str(DATA),
    "cache_dir": "cache",
    "packs": "packs",
}


def build_pruned(*arguments):
    """Wide layers start with six live channels. The others stay 0, as do their moments, so the files compress."""
    objective = build.build_objective(*arguments)
    is_resuming = arguments[-1]
    for weight in () if is_resuming else objective.parameters():
        with torch.no_grad():
            if len(weight) > 7:
                weight[6:] = 0
            if weight.ndim > 1:
                weight[:, 6:] = 0
    return objective


def write_expected():
    world = open_world(World(frames=1, seed=3), (96, 64), False, class_set("19"), Path("cache"))
    arrays = {f"world/{name}": getattr(world, name)(0) for name in ("image", "labels", "depth")}
    for run in ("stopped", "finished"):
        prediction = Predictor.load(run)(world.image(0), fov=80)
        arrays |= {f"{run}/{name}": getattr(prediction, name) for name in ("labels", "confidence", "depth")}
    for path in Path("packs").iterdir():
        reader = PackReader(path)
        sample = reader.original(len(reader) - 1, reader.offers)
        arrays |= {f"{path.stem}/{name}": getattr(sample, name) for name in {"image", *reader.offers}}
        arrays[f"{path.stem}/camera"] = sample.camera.matrix()
    np.savez("expected.npz", **arrays)


archive = Path(sys.argv[1]).absolute()
os.chdir(tempfile.mkdtemp())
socket.gethostname, sys.argv = lambda: "host", ["perception-train"]
loop.build_objective, build.use_winograd = build_pruned, lambda _: None
trees.write_vkitti2(DATA / "vkitti2")
trees.write_cityscapes(DATA / "cityscapes")
filming.write_video(DATA / "day.mp4", filming.drive(4))
Path("run.yaml").write_text(yaml.safe_dump(SETTINGS))
pack.main(["--config", "run.yaml"])
shutil.rmtree(DATA)
train.main(["--config", "run.yaml", "--out", "finished", "--stop_after", "3"])
shutil.copytree("finished", "stopped")
train.main(["--resume", "--out", "finished"])
write_expected()
with tarfile.open(archive, "w:xz", preset=9) as file:
    for name in ("stopped", "finished", "packs", "expected.npz"):
        file.add(name)
