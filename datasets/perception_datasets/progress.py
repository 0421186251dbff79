"""The progress bar of a long job, and threads that share one."""

import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")
Tick = Callable[[], None]


def progress(title: str, total: int | None, unit: str) -> tqdm:
    """In a log file it adds a line each half minute, and nothing for a shorter job."""
    seconds = 0.2 if sys.stderr.isatty() else 30
    return tqdm(desc=title, total=total, unit=unit, mininterval=seconds, delay=seconds, smoothing=0.05)


def side_by_side(work: Callable[[T, Tick], None], parts: Iterable[T], threads: int, bar: tqdm) -> None:
    """`work` calls its tick for each unit of `bar`. After a failure or Ctrl-C, that call ends the other threads."""
    is_given_up = Event()

    def tick() -> None:
        if is_given_up.is_set():
            raise KeyboardInterrupt
        bar.update()

    with bar, ThreadPoolExecutor(threads) as pool:
        try:
            list(pool.map(lambda part: work(part, tick), parts))
        finally:
            is_given_up.set()
