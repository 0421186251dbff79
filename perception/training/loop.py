"""A run from its first step to its last."""

import time
from contextlib import ExitStack, closing
from itertools import takewhile
from pathlib import Path

from perception import runs
from perception.config.run import Config, Stage
from perception.data.batches import batches
from perception.data.sampling import Split
from perception.data.streams import Stream, open_streams
from perception.ranks import Ranks
from perception.training.build import build_accelerator, build_objective
from perception.training.checkpoints import Progress, load_checkpoint, save_checkpoint, save_model
from perception.training.folder import check_folder, record_launch
from perception.training.guards import Watch
from perception.training.interruption import Interruption
from perception.training.monitor import Monitor
from perception.training.optimisers import rate_factor
from perception.training.terms import weighted_terms
from perception.training.trainer import Trainer
from perception_datasets.errors import InputError


def train(config: Config, run: Path, ranks: Ranks, resume: bool = False, stop_after: int | None = None) -> int:
    """Train in the folder `run` until the last step, step `stop_after` or a signal. Returns the steps done."""
    weighted_terms(config)  # a misspelt weight should not wait for the world to render
    with ExitStack() as stack:
        with ranks.together():
            if ranks.is_main:
                stack.enter_context(runs.locked(run))
                check_folder(run, config, resume)
                streams = open_streams(config)  # renders and downloads once, for the other ranks to find
        with ranks.together():
            if not ranks.is_main:
                streams = open_streams(config)
        loop = _Loop(config, run, ranks, streams)
        stack.callback(loop.monitor.close)
        last = config.steps if stop_after is None else min(stop_after, config.steps)
        return loop.run_until(last, stack.enter_context(Interruption()))


class _Loop:
    def __init__(self, config: Config, run: Path, ranks: Ranks, streams: list[Stream]) -> None:
        self.config, self.run, self.ranks = config, run, ranks
        accelerator = build_accelerator(config, ranks, run)
        resuming = ranks.gather((run / runs.CHECKPOINT).exists())[0]
        frames = {stream.name: len(stream.reader) for stream in streams}
        with ranks.together():
            self.objective = build_objective(config, streams, ranks, resuming)
            fresh = Progress(frames=frames, processes=ranks.count)
            self.progress = load_checkpoint(run, self.objective) if resuming else fresh
            if self.progress.frames != frames:
                raise InputError(f"{run} was trained on {self.progress.frames} frames, but now there are {frames}.")
            if ranks.is_main:
                record_launch(run, config, self.progress.step, ranks)
        self.trainer = Trainer(accelerator, self.objective, ranks, config.seed)
        self.watch = Watch(config.guards, self.progress.streaks)
        self.monitor = Monitor(accelerator, config, self.progress.step)
        self.monitor.say(f"{'Resuming' if resuming else 'Training'} {run} from step {self.progress.step}.")
        if self.progress.processes != ranks.count:
            self.monitor.say(f"The number of processes changes from {self.progress.processes} to {ranks.count}.")
            self.progress.processes = ranks.count

    def run_until(self, last: int, interruption: Interruption) -> int:
        if self.progress.step >= last:
            with self.ranks.together():  # an earlier launch may have been killed between its two files
                if self.ranks.is_main and (self.run / runs.CHECKPOINT).exists():
                    save_model(self.run, self.objective.network, self.progress.step)
                elif self.ranks.is_main:
                    save_checkpoint(self.run, self.objective, self.progress)
        first = 0
        for name, stage in self.config.stages.items():
            if not self._run_stage(name, stage, first, last, interruption):
                break
            first += stage.steps
        return self.progress.step

    def _adaptation_begins(self) -> int:
        """The steps of the leading stages that read no target."""
        stages = [stage for stage in self.config.stages.values() if stage.steps]
        leading = takewhile(lambda stage: all(stream.is_source for stream in self.objective.needs(stage)), stages)
        return sum(stage.steps for stage in leading)

    def _run_stage(self, name: str, stage: Stage, first: int, last: int, interruption: Interruption) -> bool:
        """What is left of the stage that begins at step `first`, up to step `last`. False if interrupted."""
        config, ranks, trainer, progress = self.config, self.ranks, self.trainer, self.progress
        steps, overdue = range(progress.step, min(first + stage.steps, last)), False
        if not steps:
            return True
        # Written ahead of any later checkpoint, so a run that resumes beyond this step has it already.
        with ranks.together():
            if ranks.is_main and steps.start == self._adaptation_begins():
                save_model(self.run, self.objective.network, steps.start, runs.BEFORE)
        trainer.enter(stage)
        if steps.start > first:
            trainer.optimisers.load(progress.moments)
        split = Split(config.accumulate, ranks.index, ranks.count)
        with ExitStack() as stack:
            feeds = {
                stream: stack.enter_context(
                    closing(batches(stream, needs, config.seed, steps, split, config.workers, ranks.device))
                )
                for stream, needs in self.objective.needs(stage).items()
            }
            for index in steps:
                started = time.perf_counter()
                with ranks.together():
                    parts = [{stream: next(feed) for stream, feed in feeds.items()} for _ in range(split.parts)]
                waited = time.perf_counter() - started

                progress.step = done = index + 1
                inspect = done % config.inspect_every == 0 or done == first + stage.steps
                scalars = trainer.backward(index, index - first, parts, inspect)
                if culprits := self.watch.non_finite(done, scalars):
                    trainer.discard()
                    self.monitor.say(f"Step {done} is skipped: {culprits} is not finite.")
                else:
                    self.watch.check_collapse(done, scalars)
                    trainer.apply(index - first, scalars)

                scalars["rate/encoder"] = stage.rates.encoder * rate_factor(stage, index - first)
                scalars |= {"time/step": time.perf_counter() - started, "time/waiting_for_data": waited}
                interrupted = any(ranks.gather(interruption.requested))
                # A routine save waits out any symptom, so as not to replace a good checkpoint with a doomed one.
                overdue |= done % config.save_every == 0 or done == steps.stop
                saving = interrupted or done == last or (overdue and self.watch.is_healthy)
                overdue &= not saving
                with ranks.together():
                    if ranks.is_main and saving:
                        progress.moments = trainer.optimisers.state()
                        save_checkpoint(self.run, self.objective, progress)
                    self.monitor.advance(name, done, scalars, trainer.pictures)
                if interrupted:
                    return False
        return True
