"""Which files are our predictions. Those may be replaced, and are never taken as input.

Names alone cannot tell: `x_labels.png` may be the user's ground truth, or a prediction that they have corrected.
"""

import json
import os
from collections import defaultdict
from pathlib import Path

from perception_datasets.io.files import digest, reading

LEDGER = ".predictions"
"""In every folder written to: a line of JSON with the name and digest of each file that was written there."""


class Ledgers:
    """Each folder's, as it stood when it was first asked about. So memory does not grow with what is written."""

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, set[str]]] = {}

    def is_prediction(self, path: Path) -> bool:
        path = Path(os.path.realpath(path))
        written = self._entries(path.parent).get(path.name, ())
        return bool(written) and path.is_file() and digest(path) in written

    def record(self, path: Path, content: Path) -> None:
        """Before the file `content` is renamed to `path`."""
        self._entries(path.parent.resolve())
        with (path.parent / LEDGER).open("a") as ledger:
            print(json.dumps([path.name, digest(content)]), file=ledger)

    def _entries(self, folder: Path) -> dict[str, set[str]]:
        if folder not in self._folders:
            self._folders[folder] = defaultdict(set)
            with reading(path := folder / LEDGER):
                for name, written in map(json.loads, path.read_text().splitlines() if path.is_file() else ()):
                    self._folders[folder][name].add(written)
        return self._folders[folder]
