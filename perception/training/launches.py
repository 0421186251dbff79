"""Deciding whether a folder may be trained in, and recording what was run there."""

import json
import platform
import sys
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

import torch

from perception import runs
from perception.config.load import differences, to_yaml
from perception.config.run import Config
from perception.ranks import Ranks
from perception_datasets import InputError
from perception_datasets.io.atomic import write_atomically

MAY_CHANGE: tuple[str, ...] = ("data_root", "cache_dir", "packs", "workers", "threads", "guards")
MAY_CHANGE += ("save_every", "log_every", "inspect_every")
"""Settings that do not affect what is learnt."""
LIBRARIES = ("street-perception", "torch", "torchvision", "timm", "kornia", "accelerate", "numpy", "scipy", "h5py")


def check_folder(run: Path, config: Config, resume: bool) -> None:
    if not (resume and (run / runs.CONFIG).exists()):
        if any(not path.name.startswith(".") for path in run.iterdir()):
            raise InputError(f"{run} is not empty. Continue a run there with --resume, or choose another --out.")
        return
    changes = differences(runs.run_config(run), config)
    if lines := [f"  {k}: {old} -> {new}" for k, (old, new) in changes.items() if k.split(".")[0] not in MAY_CHANGE]:
        advice = f"To train on from its weights with other settings, start a new run with --init_from {run}."
        raise InputError("\n".join([f"{run} was trained with other settings:", *lines, advice]))
    if (run / runs.MODEL).exists() and not (run / runs.CHECKPOINT).exists():
        raise InputError(f"{run} has a model but no {runs.CHECKPOINT} to resume from. Use --init_from {run}.")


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
