"""Stops training after the current step, once any rank has had a signal."""

import os
from contextlib import ExitStack

from perception.ranks import under_launcher
from perception.signals import StopRequest
from perception.training.trainer import Hook, Trainer


class StopOnSignal(Hook):
    def __init__(self) -> None:
        self.parent = os.getppid()
        self.stack = ExitStack()

    def before_train(self, trainer: Trainer) -> None:
        self.request = self.stack.enter_context(StopRequest())

    def wants_stop(self) -> bool:
        # With one process, `accelerate launch` dies of SIGTERM without passing it on.
        is_orphaned = under_launcher() and os.getppid() != self.parent
        return self.request.is_made or is_orphaned

    def after_train(self) -> None:
        self.stack.close()
