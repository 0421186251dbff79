"""Which files are our predictions. Those may be replaced, and are never taken as input.

Names alone cannot tell: `x_labels.png` may be the user's ground truth, or a prediction that they have corrected.
"""

import json
import os
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from perception_datasets.io.files import reading
from perception_datasets.io.identity import digest

LEDGER = ".predictions"
"""In every folder written to: a line of JSON for each file that was written there, with its name and its `Record`."""


class Origin(NamedTuple):
    """What a prediction was made from. A ledger of an earlier release does not say."""

    fingerprint: str = ""
    path: str = ""
    recipe: str = ""
    """Stands for the network and all settings."""


class Record(NamedTuple):
    digest: str
    origin: Origin


class Ledgers:
    """Each folder's, read as far as it goes whenever it is asked about."""

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
        self._bytes_read: Counter[Path] = Counter()

    def origin(self, path: Path) -> Origin | None:
        """None if `path` is no prediction."""
        path = Path(os.path.realpath(path))
        if not ((records := self.records(path)) and path.is_file()):
            return None
        found, is_lost = digest(path), not path.stat().st_size  # a power cut empties the files written last
        return next((record.origin for record in reversed(records) if record.digest == found or is_lost), None)

    def is_prediction(self, path: Path) -> bool:
        return self.origin(path) is not None

    def records(self, path: Path) -> list[Record]:
        return self.entries(path.parent).get(path.name, [])

    def record(self, path: Path, record: Record) -> None:
        """Before the file appears at `path`."""
        with (path.parent / LEDGER).open("a") as ledger:
            # The line break comes first, so that a line that a full disk has cut short spoils no other.
            ledger.write("\n" + json.dumps([path.name, record.digest, *record.origin]))

    def entries(self, folder: Path) -> dict[str, list[Record]]:
        folder = folder.resolve()
        if (path := folder / LEDGER).is_file():
            with reading(path), path.open("rb") as file:
                file.seek(self._bytes_read[folder])
                for line in file:
                    with suppress(ValueError):
                        name, content, *origin = json.loads(line)
                        self._folders[folder][name].append(Record(content, Origin(*origin)))
                        self._bytes_read[folder] = file.tell()
        return self._folders[folder]
