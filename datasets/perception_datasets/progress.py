"""The progress bar of a long job."""

import sys

from tqdm import tqdm


def progress(title: str, total: int | None, unit: str) -> tqdm:
    """In a log file it adds a line each half minute, and nothing for a shorter job."""
    seconds = 0.2 if sys.stderr.isatty() else 30
    return tqdm(desc=title, total=total, unit=unit, mininterval=seconds, delay=seconds, smoothing=0.05)
