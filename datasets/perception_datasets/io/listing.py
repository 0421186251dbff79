"""Finding the photos and videos in a user's folders."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from perception_datasets.io.files import reading
from perception_datasets.io.photos import PHOTO_SUFFIXES
from perception_datasets.io.video import is_video

_LITTER = ("__macosx", "@eadir", "$recycle.bin", "system volume information")
"""Folders in which systems keep thumbnails and deleted files."""


def list_media(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """The photos and videos anywhere below `folder`, with frame2 before frame10. Hidden ones are left out."""
    if (real := folder.resolve()) in above:  # a link back to a folder on the way here
        return
    with reading(folder), os.scandir(folder) as found:
        entries = sorted(found, key=lambda entry: _natural(entry.name))
    for entry in entries:
        path = folder / entry.name
        if entry.name.startswith(".") or entry.name.lower() in _LITTER:
            continue
        if entry.is_dir():
            yield from list_media(path, (*above, real))
        elif path.suffix.lower() in PHOTO_SUFFIXES or is_video(path):
            yield path


def _natural(name: str) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name
