"""Telling whether files, settings or the code are the same as before."""

import hashlib
import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np

from perception_datasets import InputError
from perception_datasets.io.files import reading

PIECES, PIECE_BYTES = 32, 1 << 15


def digest(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def fingerprint(path: Path) -> str:
    """Like `digest`, from a megabyte spread over the file, so that hours of video take a moment."""
    with reading(path), path.open("rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        if size <= PIECES * PIECE_BYTES:
            return digest(path)
        hashed = hashlib.sha256(str(size).encode())
        for offset in np.linspace(0, size - PIECE_BYTES, PIECES, dtype=int).tolist():
            hashed.update(os.pread(file.fileno(), PIECE_BYTES, offset))
        return hashed.hexdigest()[:16]


def stamps(files: Iterable[Path]) -> tuple[tuple[str, int, int], ...]:
    """What changes when any of `files` does, without reading them."""
    try:
        return tuple((str(path), (status := path.stat()).st_size, status.st_mtime_ns) for path in files)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None


@cache
def code_digest(*folders: Path) -> str:
    """Of the Python files below `folders`."""
    return cache_name(*(digest(path) for folder in folders for path in sorted(folder.rglob("[!.]*.py"))))


def cache_name(*ingredients: object) -> str:
    """A short name that changes whenever one of `ingredients` does."""
    return hashlib.sha256(ascii(ingredients).encode()).hexdigest()[:16]
