"""One launch of a run in its folder: checking the folder, building or restoring the trainer, and its hooks."""

import json
import platform
import sys
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

import torch

from perception import runs
from perception.config.load import differences, to_yaml
from perception.config.run import Config
from perception.data.streams import Stream, open_streams
from perception.ranks import Ranks
from perception.runs.folder import locked
from perception.training.build import build_accelerator, build_objective
from perception.training.checkpoints import Progress, load_checkpoint
from perception.training.features import cache_features
from perception.training.hooks.checkpointer import Checkpointer
from perception.training.hooks.guard import Guard
from perception.training.hooks.inspection import Inspection
from perception.training.hooks.logging import Logger, ProgressBar
from perception.training.hooks.signals import StopOnSignal
from perception.training.objective import Objective
from perception.training.trainer import Trainer
from perception_datasets import InputError
from perception_datasets.io.atomic import write_atomically

MAY_CHANGE: tuple[str, ...] = ("data_root", "cache_dir", "feature_cache_gb", "packs")
MAY_CHANGE += ("workers", "threads", "guards", "save_every", "log_every", "inspect_every")
"""Settings that do not affect what is learnt."""
LIBRARIES = ("street-perception", "torch", "torchvision", "timm", "kornia", "accelerate", "numpy", "scipy", "h5py")


def train(config: Config, run: Path, ranks: Ranks, resume: bool = False, stop_after: int | None = None) -> int:
    """Train in the folder `run` until the last step, step `stop_after` or a signal. Returns the steps done."""
    with ExitStack() as stack:
        with ranks.sync_errors():
            if ranks.is_main:
                stack.enter_context(locked(run))
                _check_folder(run, config, resume)
        streams = ranks.main_first(lambda: open_streams(config))
        accelerator = build_accelerator(config, ranks, run)
        objective, progress = _start_or_restore(config, run, ranks, streams)

        cache_features(config, objective.network.encoder, streams, accelerator, ranks)

        guard = Guard(config.guards, progress.streaks)
        logging = [ProgressBar(config.steps, progress.step), Logger(run, accelerator)] if ranks.is_main else []
        hooks = [guard, Inspection(config.inspect_every), StopOnSignal(), *logging, Checkpointer(run, progress, guard)]
        trainer = Trainer(config, objective, accelerator, ranks, hooks)
        trainer.train(range(progress.step, config.steps if stop_after is None else min(stop_after, config.steps)))
        return trainer.step


def _start_or_restore(config: Config, run: Path, ranks: Ranks, streams: list[Stream]) -> tuple[Objective, Progress]:
    resuming = ranks.on_main((run / runs.CHECKPOINT).exists)
    frames = {stream.name: len(stream.reader) for stream in streams}
    with ranks.sync_errors():
        objective = build_objective(config, streams, ranks, resuming)
        progress = load_checkpoint(run, objective) if resuming else Progress(frames=frames, processes=ranks.count)
        if progress.frames != frames:
            raise InputError(f"{run} was trained on {progress.frames} frames, but now there are {frames}.")
        if ranks.is_main:
            _record_launch(run, config, progress.step, ranks)
    ranks.print(f"{'Resuming' if resuming else 'Training'} {run} from step {progress.step}.", sys.stderr)
    if progress.processes != ranks.count:
        ranks.print(f"The number of processes changes from {progress.processes} to {ranks.count}.", sys.stderr)
    return objective, replace(progress, processes=ranks.count)


def _check_folder(run: Path, config: Config, resume: bool) -> None:
    if not (resume and (run / runs.CONFIG).exists()):
        if any(not path.name.startswith(".") for path in run.iterdir()):
            raise InputError(f"{run} is not empty. Continue a run there with --resume, or choose another --out.")
        return
    changes = differences(runs.run_config(run), config)
    changes = {key: pair for key, pair in changes.items() if not key.endswith(".frame_size")}  # training never reads it
    if lines := [f"  {k}: {old} -> {new}" for k, (old, new) in changes.items() if k.split(".")[0] not in MAY_CHANGE]:
        advice = f"To train on from its weights with other settings, start a new run with --init_from {run}."
        raise InputError("\n".join([f"{run} was trained with other settings:", *lines, advice]))
    if (run / runs.MODEL).exists() and not (run / runs.CHECKPOINT).exists():
        raise InputError(f"{run} has a model but no {runs.CHECKPOINT} to resume from. Use --init_from {run}.")


def _record_launch(run: Path, config: Config, step: int, ranks: Ranks) -> None:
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
