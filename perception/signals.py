"""Turning SIGTERM and Ctrl-C into a request to stop at the next good moment."""

import signal

INTERRUPTED = 75
"""The exit status after a signal (EX_TEMPFAIL), so that a script does not go on with half a result."""


class StopRequest:
    """While it is entered, a signal only sets `is_made`."""

    is_made = False

    def __enter__(self) -> "StopRequest":
        self._handlers = {number: signal.signal(number, self._note) for number in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _note(self, *_: object) -> None:
        self.is_made = True
