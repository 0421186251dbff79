"""Writing a file so that it is whole or absent, whenever the process dies."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from perception_datasets import InputError

PARTIAL_FILES = ".*.partial"
"""Matches what a killed process leaves behind."""


@contextmanager
def atomic_path(path: Path, sync: bool = True) -> Iterator[Path]:
    """Yields a temporary path, whose file replaces `path` if the block ends without an error.

    Processes that race each write their own. Without `sync`, which waits for the disk, a power cut may lose it.
    """
    partial = path.parent / f".{uuid4().hex}.partial"
    try:
        if path.parent == Path("/dev") or path.is_fifo():  # such as /dev/stdout, which must not be replaced
            yield path
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        if sync:
            with partial.open("rb") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {os.strerror(error.errno) if error.errno else error}.") from None
    finally:
        with suppress(OSError):
            partial.unlink()


def write_atomically(path: Path, content: bytes | str) -> None:
    with atomic_path(path) as partial:
        # A file's name, quoted in a text, need not be valid Unicode.
        partial.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
