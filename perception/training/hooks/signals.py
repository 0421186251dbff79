"""Turns SIGTERM and Ctrl-C into a request to stop after the current step."""

import os
import signal

from perception.ranks import under_launcher
from perception.training.trainer import Hook, StepResult, Trainer

INTERRUPTED = 75
"""The exit status after a signal (EX_TEMPFAIL), so that a script does not go on to score half a run."""


class StopOnSignal(Hook):
    def __init__(self) -> None:
        self.is_signalled = False
        self.parent = os.getppid()
        self.handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def before_train(self, trainer: Trainer) -> None:
        for number in self.handlers:
            signal.signal(number, self._note)

    def after_step(self, trainer: Trainer, result: StepResult) -> None:
        # With one process, `accelerate launch` dies of SIGTERM without passing it on.
        is_orphaned = under_launcher() and os.getppid() != self.parent
        trainer.should_stop |= any(trainer.ranks.gather(self.is_signalled or is_orphaned))

    def after_train(self) -> None:
        for number, handler in self.handlers.items():
            signal.signal(number, handler)

    def _note(self, *_: object) -> None:
        self.is_signalled = True
