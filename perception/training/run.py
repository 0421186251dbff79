"""One launch of a run in its folder: checking the folder, building or restoring the trainer, and its hooks."""

import json
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from perception import runs
from perception.config.run import Config
from perception.data.lenses import save_cameras
from perception.data.seen import record_seen
from perception.data.streams import Stream, open_streams
from perception.inference.masks import stored_masks
from perception.ranks import Ranks
from perception.reconstruction.held_out import Outcome, save_held_out
from perception.reconstruction.streams import reconstructed
from perception.runs.folder import locked
from perception.training.build import build_accelerator, build_objective, keeps_depth
from perception.training.checkpoints import Progress, load_checkpoint
from perception.training.features import cached_features
from perception.training.hooks.standard import standard_hooks
from perception.training.launches import describe_launch, record_launch
from perception.training.objective import Objective
from perception.training.resuming import Inputs, check_empty, check_resumable, own_inputs
from perception.training.starting import earlier_masks
from perception.training.teaching import taught
from perception.training.trainer import Trainer
from perception_datasets import InputError
from perception_datasets.io.atomic import write_atomically
from perception_datasets.storage.cache import trim
from perception_datasets.world import WorldReader


def train(config: Config, run: Path, ranks: Ranks, resume: bool = False, stop_after: int | None = None) -> int:
    """Train in the folder `run` until the last step, step `stop_after` or a signal. Returns the steps done."""
    with ExitStack() as stack:
        inputs, is_new = {}, not (resume and (run / runs.CONFIG).exists())
        with ranks.sync_errors():
            if ranks.is_main:
                stack.enter_context(locked(run))
                inputs = own_inputs(config)
                if is_new:
                    check_empty(run)
                else:
                    check_resumable(run, config, inputs)
        accelerator = build_accelerator(config, ranks)
        ranks.print(describe_launch(config, ranks), sys.stderr)
        opened = ranks.main_first(lambda: open_streams(config, is_new and ranks.is_main, is_quiet=not ranks.is_main))
        frames = {stream.name: len(stream.reader) for stream in opened}
        streams, outcomes = stack.enter_context(reconstructed(config, opened, ranks))
        streams = streams + stack.enter_context(taught(config, opened, ranks))
        if keeps_depth(config, streams):
            ranks.print("No video teaches depth, so it stays as it was, and only the heads train.", sys.stderr)
        objective, progress = _start_or_restore(config, run, ranks, streams, frames)
        ranks.on_main(lambda: _record_data(run, config, opened, inputs, outcomes))
        progress.masks = progress.masks | stored_masks(config)

        stack.enter_context(cached_features(config, objective.network.encoder, streams, accelerator, ranks))
        ranks.on_main(lambda: trim(Path(config.cache_dir), config.cache_gb))

        hooks = standard_hooks(config, run, progress, accelerator, ranks)
        stack.enter_context(ranks.in_step(config.guards.stall_seconds))
        trainer = Trainer(config, objective, accelerator, ranks, hooks)
        trainer.train(range(progress.step, config.steps if stop_after is None else min(stop_after, config.steps)))
        return trainer.step


def _start_or_restore(
    config: Config, run: Path, ranks: Ranks, streams: list[Stream], frames: dict[str, int]
) -> tuple[Objective, Progress]:
    resuming = ranks.on_main((run / runs.CHECKPOINT).exists)
    with ranks.sync_errors():
        objective = build_objective(config, streams, ranks, resuming)
        progress = load_checkpoint(run, objective) if resuming else Progress(frames=frames, processes=ranks.count)
        if not resuming:
            progress.masks = earlier_masks(config)
        if progress.frames != frames:
            raise InputError(f"{run} was trained on {progress.frames} frames, but now there are {frames}.")
        if ranks.is_main:
            record_launch(run, config, progress.step, ranks)
    ranks.print(f"{'Resuming' if resuming else 'Training'} {run} from step {progress.step}.", sys.stderr)
    if progress.processes != ranks.count:
        ranks.print(f"The number of processes changes from {progress.processes} to {ranks.count}.", sys.stderr)
    return objective, replace(progress, processes=ranks.count)


def _record_data(run: Path, config: Config, streams: list[Stream], inputs: Inputs, outcomes: list[Outcome]) -> None:
    save_cameras(run, config)
    for outcome in outcomes:
        save_held_out(run, outcome)
    if inputs:
        write_atomically(run / runs.INPUTS, json.dumps(inputs))
    real = [(stream.domain, stream.reader) for stream in streams if not isinstance(stream.reader, WorldReader)]
    if (real or config.init_from or config.teacher) and not (run / runs.SEEN).exists():
        record_seen(run, config, real)
