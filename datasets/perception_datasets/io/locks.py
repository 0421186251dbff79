"""Locks on open files. The system frees one when its file is closed, however the process ends.

Without `wait`, a lock that another holds gives False. A file system without locks raises OSError.
"""

import fcntl
from collections.abc import Callable
from typing import IO


def lock(file: IO, *, wait: bool, shared: bool = False) -> bool:
    """It belongs to this opening of the file. So it also keeps out this process's others, and forks inherit it."""
    return _taken(lambda flags: fcntl.flock(file, flags), fcntl.LOCK_SH if shared else fcntl.LOCK_EX, wait)


def lock_for_process(file: IO, *, wait: bool, byte: int | None = None) -> bool:
    """It belongs to this process, so forked workers cannot keep it. With `byte`, one file holds many locks."""
    length, start = (0, 0) if byte is None else (1, byte)
    return _taken(lambda flags: fcntl.lockf(file, flags, length, start), fcntl.LOCK_EX, wait)


def _taken(take: Callable[[int], object], kind: int, wait: bool) -> bool:
    if wait:
        take(kind)
        return True
    try:
        take(kind | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):  # POSIX allows either
        return False
    return True
