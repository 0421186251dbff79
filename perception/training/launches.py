"""What a run says and records of each launch: its code, libraries and hardware."""

import json
import os
import platform
import subprocess
import sys
from datetime import datetime
from importlib.metadata import distribution, version
from pathlib import Path
from typing import Any

import torch

from perception import runs
from perception.config.load import to_yaml
from perception.config.run import Config
from perception.ranks import Ranks
from perception.version import code_version
from perception_datasets.cores import usable_cores
from perception_datasets.io.atomic import write_atomically

LIBRARIES = ("street-perception", "torch", "torchvision", "timm", "kornia", "accelerate", "numpy", "scipy", "h5py")
PACKAGE = Path(__file__).parents[1]


def describe_launch(config: Config, ranks: Ranks) -> str:
    """Three lines: the devices, the precision, and each stream's batch. It does not talk to the other ranks."""
    if ranks.device.type == "cuda":
        devices = f"{_counted(ranks.count, 'GPU', 'GPUs')} ({torch.cuda.get_device_name(ranks.device)})"
    else:
        threads = _counted(config.threads or torch.get_num_threads(), "thread", "threads")
        devices = f"{_counted(ranks.count, 'CPU process', 'CPU processes')} of {threads} ({_cpu_name()})"
    precision = "bfloat16, with geometry and losses in float32" if config.precision == "bf16" else "float32"
    batches = []
    for name, domain in (config.sources | config.targets).items():
        if config.is_student and name in config.targets:
            batches.append(f"{name}.taught {domain.batch}")
            continue
        if domain.stills:
            batches.append(f"{name} {domain.batch}")
        if domain.video:
            batches.append(f"{name}.video {domain.video_batch or domain.batch}")
    passes = f", in {config.accumulate} passes" if config.accumulate > 1 else ""
    return "\n".join(
        [
            f"Devices: {devices}.",
            f"Precision: {precision}{', compiled' if config.compile else ''}.",
            f"Global batch: {', '.join(batches)}{passes}.",
        ]
    )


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
        "precision": config.precision,
        "code": {**checkout_state(PACKAGE), "digest": code_version()},
        "hardware": _hardware(ranks.device),
        "versions": {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
    }
    earlier = json.loads(path.read_bytes()) if path.exists() else []
    write_atomically(path, json.dumps([*earlier, launch], indent=1))


def checkout_state(package: Path) -> dict[str, Any]:
    """Its `commit`, and whether it has `changes` since. An installed copy knows a commit only if pip cloned it."""
    # The file must be tracked, since an environment may lie inside some other project's checkout.
    if _git(package, "ls-files", "__init__.py"):
        return {"commit": _git(package, "rev-parse", "HEAD"), "changes": bool(_git(package, "status", "-s", "-uno"))}
    origin = json.loads(distribution(LIBRARIES[0]).read_text("direct_url.json") or "{}")
    return {"commit": origin.get("vcs_info", {}).get("commit_id"), "changes": None}


def _git(folder: Path, *arguments: str) -> str | None:
    try:
        command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
        return subprocess.run(command, capture_output=True, text=True, errors="replace", check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):  # no git, or no checkout
        return None


def _hardware(device: torch.device) -> dict[str, Any]:
    """Of the main rank's machine."""
    hardware = {
        "system": platform.platform(),
        "cpu": _cpu_name(),
        "cores": usable_cores(),
        "memory_gb": round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9),
    }
    if device.type == "cuda":
        gpu = torch.cuda.get_device_properties(device)
        hardware |= {"gpu": gpu.name, "gpu_memory_gb": round(gpu.total_memory / 1e9)}
        hardware |= {"cuda": torch.version.cuda, "cudnn": torch.backends.cudnn.version()}
    return hardware


def _cpu_name() -> str:
    return torch.cpu.get_capabilities().get("cpu_name") or platform.machine()


def _counted(count: int, one: str, several: str) -> str:
    return f"{count} {one if count == 1 else several}"
