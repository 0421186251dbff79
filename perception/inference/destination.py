"""The folder that predictions go to. It tells their files from the user's, which it never replaces."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from perception_datasets import InputError
from perception_datasets.io.atomic import atomic_path
from perception_datasets.io.ledger import Ledgers


class Destination:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.inputs: set[Path] = set()
        self.ledgers = Ledgers()
        self.removed = 0

    def protect(self, inputs: Sequence[Path]) -> None:
        self.inputs.update(Path(os.path.realpath(path)) for path in inputs)

    @contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        """A temporary file that then takes the place of `name`, so that a file is whole or absent."""
        path = self.folder / name
        with atomic_path(path, sync=False) as partial:  # waiting for the disk would slow every frame
            if os.path.lexists(path) and not self._is_ours(path):
                raise InputError(f"{path} is an input or no earlier prediction, so it is kept. Choose another --out.")
            with partial.open("xb") as file:
                yield file
            self.ledgers.record(path, partial)

    def remove(self, name: str) -> None:
        """If it is an earlier prediction."""
        path = self.folder / name
        if path.is_file() and self._is_ours(path):
            try:
                path.unlink()
            except OSError as error:
                raise InputError(f"Cannot remove the earlier prediction {path}: {error.strerror}.") from None
            self.removed += 1

    def _is_ours(self, path: Path) -> bool:
        return path.resolve() not in self.inputs and self.ledgers.is_prediction(path)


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
