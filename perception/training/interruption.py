"""Turns SIGTERM and Ctrl-C into a request to save and stop after the current step."""

import os
import signal
from typing import Self

from perception.ranks import under_launcher

INTERRUPTED = 75
"""The exit status after a signal (EX_TEMPFAIL), so that a script does not go on to score half a run."""


class Interruption:
    def __enter__(self) -> Self:
        self._signalled, self._parent = False, os.getppid()
        self._handlers = {number: signal.signal(number, self._note) for number in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    @property
    def requested(self) -> bool:
        # With one process, `accelerate launch` dies of SIGTERM without passing it on.
        orphaned = under_launcher() and os.getppid() != self._parent
        return self._signalled or orphaned

    def _note(self, *_: object) -> None:
        self._signalled = True
