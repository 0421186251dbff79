"""The hooks of a run, in the order in which they are called."""

from pathlib import Path

from accelerate import Accelerator

from perception.config.run import Config
from perception.ranks import Ranks
from perception.training.checkpoints import Progress
from perception.training.hooks.checkpointer import Checkpointer
from perception.training.hooks.guard import Guard
from perception.training.hooks.inspection import Inspection
from perception.training.hooks.logging import Logger, ProgressBar
from perception.training.hooks.signals import StopOnSignal
from perception.training.hooks.statistics import PooledStatistics
from perception.training.hooks.validation import Validation
from perception.training.trainer import Hook


def standard_hooks(config: Config, run: Path, progress: Progress, accelerator: Accelerator, ranks: Ranks) -> list[Hook]:
    guard = Guard(config.guards, progress.streaks)
    signals = StopOnSignal()
    logger = Logger(run, accelerator) if ranks.is_main else None
    hooks = [PooledStatistics(), guard, Inspection(config.inspect_every), signals]
    hooks += [ProgressBar(), logger] if logger else []
    hooks.append(Checkpointer(run, progress, guard))
    if config.eval_every:  # after saving, so that a job killed while it scores loses no step that was due
        hooks.append(Validation(config, run, signals, logger, ranks))
    return hooks
