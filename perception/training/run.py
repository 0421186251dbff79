"""A run in its folder: opening the data, building or restoring the trainer, and giving it its hooks."""

import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from perception import runs
from perception.config.run import Config
from perception.data.streams import Stream, open_streams
from perception.ranks import Ranks
from perception.runs.folder import locked
from perception.training.build import build_accelerator, build_objective
from perception.training.checkpoints import Progress, load_checkpoint
from perception.training.hooks.checkpointer import Checkpointer
from perception.training.hooks.guard import Guard
from perception.training.hooks.inspection import Inspection
from perception.training.hooks.logging import Logger, ProgressBar
from perception.training.hooks.signals import StopOnSignal
from perception.training.launches import check_folder, record_launch
from perception.training.objective import Objective
from perception.training.trainer import Trainer
from perception_datasets import InputError


def train(config: Config, run: Path, ranks: Ranks, resume: bool = False, stop_after: int | None = None) -> int:
    """Train in the folder `run` until the last step, step `stop_after` or a signal. Returns the steps done."""
    with ExitStack() as stack:
        with ranks.sync_errors():
            if ranks.is_main:
                stack.enter_context(locked(run))
                check_folder(run, config, resume)
        streams = ranks.main_first(lambda: open_streams(config))
        accelerator = build_accelerator(config, ranks, run)
        objective, progress = _start_or_restore(config, run, ranks, streams)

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
            record_launch(run, config, progress.step, ranks)
    ranks.print(f"{'Resuming' if resuming else 'Training'} {run} from step {progress.step}.", sys.stderr)
    if progress.processes != ranks.count:
        ranks.print(f"The number of processes changes from {progress.processes} to {ranks.count}.", sys.stderr)
    return objective, replace(progress, processes=ranks.count)
