"""Decides when to save, and hands a resumed run its optimisers' state."""

from dataclasses import replace
from pathlib import Path

from perception import runs
from perception.training.checkpoints import Progress, save_checkpoint, save_model
from perception.training.hooks.guard import Guard
from perception.training.trainer import Hook, StepResult, Trainer


class Checkpointer(Hook):
    """`progress` is where this launch starts. Only the main rank writes."""

    def __init__(self, run: Path, progress: Progress, guard: Guard) -> None:
        self.run = run
        self.progress = progress
        self.guard = guard
        self.is_due = False

    def before_train(self, trainer: Trainer) -> None:
        # With no step to make it still saves, since an earlier launch may have been killed between its two files.
        if trainer.ranks.is_main and trainer.step >= trainer.last_step:
            if (self.run / runs.CHECKPOINT).exists():
                save_model(self.run, trainer.objective.network, trainer.step, self.progress.masks)
            else:
                save_checkpoint(self.run, trainer.objective, self.progress)

    def before_stage(self, trainer: Trainer) -> None:
        if trainer.step > trainer.stage_steps.start:
            trainer.optimisers.load_state_dict(self.progress.optimiser_state)
        self.progress.optimiser_state = {}  # frees the copy that was read
        # Written ahead of any later checkpoint, so a run that resumes beyond this step has it already.
        if trainer.ranks.is_main and trainer.step == _first_adapting_step(trainer):
            save_model(self.run, trainer.objective.network, trainer.step, self.progress.masks, runs.BEFORE)

    def after_step(self, trainer: Trainer, result: StepResult) -> None:
        if trainer.step % trainer.config.save_every == 0 or trainer.step == trainer.stage_steps.stop:
            self.is_due = True
        is_ending = trainer.should_stop or trainer.step == trainer.last_step
        # A routine save waits out any symptom, so as not to replace a good checkpoint with a doomed one.
        if trainer.ranks.is_main and (is_ending or (self.is_due and self.guard.is_healthy)):
            state = trainer.optimisers.state_dict()
            progress = replace(self.progress, step=trainer.step, optimiser_state=state, streaks=self.guard.streaks)
            save_checkpoint(self.run, trainer.objective, progress)
            self.is_due = False


def _first_adapting_step(trainer: Trainer) -> int | None:
    """That of the first stage that reads a target. A student has none, since it is compared with its teacher."""
    if trainer.config.is_student:
        return None
    for name, steps in trainer.config.stage_steps.items():
        if steps and not all(stream.is_source for stream in trainer.objective.needs(trainer.config.stages[name])):
            return steps.start
    return None
