"""Writing a file so that it is whole or absent, whenever the process dies or the disk fills."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryFile
from uuid import uuid4

from perception_datasets import InputError
from perception_datasets.io.locks import lock

PARTIAL_FILES = f".{'[0-9a-f]' * 32}.partial"
"""Matches what a killed process leaves behind."""


class DiskFull(InputError):
    """Unlike a bad file, it ends the whole job."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Blames `path`, and the disk that holds it, for a failure to write."""
    try:
        yield
    except OSError as error:
        message = f"Cannot write {path}: {os.strerror(error.errno) if error.errno else error}."
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise DiskFull(f"{message} Make room on the disk at {disk_of(path)}.") from None
        raise InputError(message) from None


def disk_of(path: Path) -> Path:
    """The mount point above `path`, which need not exist."""
    path = path.resolve()
    return next(folder for folder in (path, *path.parents) if os.path.ismount(folder))


@contextmanager
def atomic_path(path: Path, sync: bool = True) -> Iterator[Path]:
    """Yields an empty temporary file, which replaces `path` if the block ends without an error.

    Processes that race each write their own. Without `sync`, which waits for the disk, a power cut may lose it.
    """
    with writing(path):
        if path.parent == Path("/dev") or path.is_fifo():  # such as /dev/stdout, which must not be replaced
            yield path
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        _tidy_once(path.parent.absolute())
        partial = path.parent / f".{uuid4().hex}.partial"
        try:
            with partial.open("wb") as file:
                with suppress(OSError):  # where there are no locks, nothing counts as abandoned either
                    lock(file, wait=True)
                yield partial
                if sync:
                    with partial.open("rb") as written:
                        os.fsync(written.fileno())
                partial.replace(path)
        finally:
            with suppress(OSError):
                partial.unlink()


def write_atomically(path: Path, content: bytes | str) -> None:
    with atomic_path(path) as partial:
        # A file's name, quoted in a text, need not be valid Unicode.
        partial.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)


def check_writable(path: Path) -> None:
    """Before the long work whose result goes there."""
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    with writing(path):
        if path.is_dir():
            raise IsADirectoryError(errno.EISDIR, "")
        if not path.exists() or path.is_file():
            TemporaryFile(dir=nearest).close()


def remove_abandoned(folder: Path) -> None:
    """The temporary files of killed writers. A living writer holds a lock on its own."""
    for partial in folder.glob(PARTIAL_FILES):
        with suppress(OSError), partial.open("r+b") as file:
            if lock(file, wait=False):
                partial.unlink()


_tidy_once = lru_cache(maxsize=1024)(remove_abandoned)
