"""The folder that predictions go to. It tells their files from the user's, which it never replaces."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4

from perception_datasets.errors import InputError
from perception_datasets.files import reading

LEDGER = ".predictions"
"""In every folder written to: a line of JSON with the name and size of each file that was written there.

Names alone cannot tell: `x_labels.png` may be the user's ground truth.
"""


class Destination:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.inputs: set[Path] = set()
        self._earlier: dict[Path, set[str]] = {}

    def is_prediction(self, path: Path) -> bool:
        """Whether an earlier call wrote the file, to this destination or any other."""
        path = Path(os.path.realpath(path))
        return path.is_file() and _entry(path.name, path) in self._ledger(path.parent)

    def protect(self, inputs: Sequence[Path]) -> None:
        self.inputs.update(Path(os.path.realpath(path)) for path in inputs)

    @contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        """A temporary file that then takes the place of `name`, so that a file is whole or absent."""
        path = self.folder / name
        partial = path.with_name(f".{uuid4().hex}.partial")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._ledger(path.parent.resolve())  # read before it grows, so that memory does not grow with it
            if os.path.lexists(path) and (path.resolve() in self.inputs or not self.is_prediction(path)):
                raise InputError(f"{path} is an input or no earlier prediction, so it is kept. Choose another --out.")
            with partial.open("xb") as file:
                yield file
            with (path.parent / LEDGER).open("a") as ledger:
                print(_entry(path.name, partial), file=ledger)
            partial.replace(path)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
        finally:
            with suppress(OSError):
                partial.unlink()

    def _ledger(self, folder: Path) -> set[str]:
        if folder not in self._earlier:
            with reading(path := folder / LEDGER):
                self._earlier[folder] = set(path.read_text().splitlines()) if path.is_file() else set()
        return self._earlier[folder]


def _entry(name: str, file: Path) -> str:
    return json.dumps([name, file.stat().st_size])


def output_stems(names: Sequence[Path]) -> list[str]:
    """For relative paths: each without its suffix, or with it where that alone tells two apart.

    Case tells none apart, since it does not on every file system.
    """
    stems = [str(name.with_suffix("")) for name in names]
    while True:  # once x.jpg keeps its suffix, x.jpg.png must too
        counts = Counter(stem.casefold() for stem in stems)
        longer = [str(name) if counts[stem.casefold()] > 1 else stem for name, stem in zip(names, stems, strict=True)]
        if longer == stems:
            return stems
        stems = longer
