"""The cache: a folder for each rendered world, decoded footage and so on. The least recently used go first.

Each folder holds a marker file. It says that the folder is ours, its time is that of the last use, and every job
that uses the folder holds a shared lock on it.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from perception_datasets.io.atomic import remove_abandoned, writing
from perception_datasets.io.identity import cache_name
from perception_datasets.io.locks import lock

MARKER = ".street-perception"
_FOLDER = re.compile(r"[a-z]+-[0-9a-f]{16}")
_FILE = re.compile(r"[0-9a-f]{16}\.(h5|json|npy)")


class CacheEntry:
    """The folder for what `ingredients` decide. It cannot be removed while this object lives."""

    def __init__(self, cache_dir: Path, kind: str, *ingredients: object) -> None:
        self.__setstate__(cache_dir.expanduser().resolve() / f"{kind}-{cache_name(*ingredients)}")
        remove_abandoned(self.folder)

    def path(self, suffix: str, *ingredients: object) -> Path:
        return self.folder / f"{cache_name(*ingredients)}{suffix}"

    def __getstate__(self) -> Path:
        return self.folder

    def __setstate__(self, folder: Path) -> None:
        self.folder, marker = folder, folder / MARKER
        with writing(folder):
            while True:
                folder.mkdir(parents=True, exist_ok=True)
                self._lock = marker.open("rb" if marker.exists() else "a+b")  # a full cache may be read-only
                with suppress(OSError):  # where there are no locks, nothing counts as unused either
                    lock(self._lock, wait=True, shared=True)
                if marker.exists():  # or else another job has cleared the folder while this one waited
                    break
        with suppress(OSError):
            marker.touch()

    def __del__(self) -> None:
        with suppress(AttributeError):
            self._lock.close()


class Usage(NamedTuple):
    folder: Path
    size: int
    """Bytes."""
    last_used: float
    is_in_use: bool


def usage(cache_dir: Path) -> list[Usage]:
    """Of each folder of ours, the least recently used first."""
    found = []
    for marker in cache_dir.expanduser().glob(f"*/{MARKER}"):
        folder = marker.parent
        if _FOLDER.fullmatch(folder.name) and not folder.is_symlink():
            with suppress(FileNotFoundError), _alone(folder) as is_alone:  # another job may be clearing it
                remove_abandoned(folder)
                size = sum(path.stat().st_size for path in _own_files(folder))
                found.append(Usage(folder, size, marker.stat().st_mtime, not is_alone))
    return sorted(found, key=lambda each: each.last_used)


def trim(cache_dir: Path, gigabytes: float) -> list[Usage]:
    """Removes unused folders until the rest fit in `gigabytes`, and returns them."""
    found, removed = usage(cache_dir), []
    excess = sum(each.size for each in found) - gigabytes * 1e9
    for each in found:
        if excess <= 0 and gigabytes:
            break
        with suppress(FileNotFoundError), _alone(each.folder) as is_alone:
            if is_alone:
                for path in (*_own_files(each.folder), each.folder / MARKER):
                    path.unlink()
                with suppress(OSError):  # the user has put something there
                    each.folder.rmdir()
                excess -= each.size
                removed.append(each)
    return removed


def _own_files(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if _FILE.fullmatch(path.name) and path.is_file()]


@contextmanager
def _alone(folder: Path) -> Iterator[bool]:
    """Whether no job uses `folder`. If so, none can start to before the block ends."""
    with ExitStack() as stack:
        try:
            is_alone = lock(stack.enter_context((folder / MARKER).open("r+b")), wait=False)
        except OSError:
            is_alone = False
        yield is_alone
