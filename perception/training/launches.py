"""What a run records of each launch."""

import json
import platform
import sys
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

import torch

from perception import runs
from perception.config.load import to_yaml
from perception.config.run import Config
from perception.ranks import Ranks
from perception_datasets.io.atomic import write_atomically

LIBRARIES = ("street-perception", "torch", "torchvision", "timm", "kornia", "accelerate", "numpy", "scipy", "h5py")


def record_launch(run: Path, config: Config, step: int, ranks: Ranks) -> None:
    """Write config.yaml, and add this launch to launches.json."""
    write_atomically(run / runs.CONFIG, to_yaml(config))
    path = run / runs.LAUNCHES
    launch = {
        "time": datetime.now().astimezone().isoformat(timespec="seconds"),
        "command": sys.argv,
        "step": step,
        "seed": config.seed,
        "processes": ranks.count,
        "threads": torch.get_num_threads(),
        "device": ranks.device.type,
        "versions": {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
    }
    earlier = json.loads(path.read_bytes()) if path.exists() else []
    write_atomically(path, json.dumps([*earlier, launch], indent=1))
