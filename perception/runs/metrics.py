"""A run's metrics.jsonl: one line for each entry of the log, with its `step` and its values by `name/stream`."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from perception.runs.folder import METRICS, TENSORBOARD
from perception_datasets.io.atomic import write_atomically
from perception_datasets.io.files import reading

Entry = dict[str, Any]
"""A value that is not finite is None, since JSON has no NaN."""


class Curve(NamedTuple):
    steps: NDArray[np.int64]
    values: NDArray[np.float64]

    def ends(self) -> tuple[float, float]:
        """The means of the first and of the last third, since single entries follow the batch."""
        values = self.values[np.isfinite(self.values)]
        third = max(len(values) // 3, 1)
        return (float(values[:third].mean()), float(values[-third:].mean())) if len(values) else (np.nan, np.nan)

    def thinned(self, points: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Steps and values, as the means of neighbouring entries, so that a long run is as legible as a short one."""
        starts = np.linspace(0, len(self.steps), min(points, len(self.steps)), endpoint=False).astype(int)
        counts = np.diff(starts, append=len(self.steps))
        return np.add.reduceat(self.steps, starts) / counts, np.add.reduceat(self.values, starts) / counts


Log = dict[str, dict[str, Curve]]
"""By the two halves of a tag: what was measured, then on which stream."""


def log_entry(step: int, values: Mapping[str, float]) -> Entry:
    return {"step": step} | {tag: value if math.isfinite(value) else None for tag, value in values.items()}


def append_entry(run: Path, entry: Entry) -> None:
    with (run / METRICS).open("a") as file:
        print(json.dumps(entry), file=file)


def read_entries(run: Path, last_step: int) -> list[Entry]:
    """A killed launch may have logged beyond its last checkpoint, hence `last_step`, and left half a line."""
    if (path := run / METRICS).exists():
        with reading(path):
            entries = [json.loads(line) for line in path.read_text().split("\n")[:-1]]
    else:
        entries = _tensorboard_entries(run / TENSORBOARD)
    return [entry for entry in entries if entry["step"] <= last_step]


def read_log(run: Path, last_step: int) -> Log:
    points: defaultdict[str, dict[int, float | None]] = defaultdict(dict)
    for entry in read_entries(run, last_step):
        step = entry.pop("step")
        for tag, value in entry.items():
            points[tag][step] = value
    log: Log = {}
    for tag, values in points.items():
        what, _, stream = tag.rpartition("/")  # a class's name may hold a slash
        log.setdefault(what, {})[stream] = Curve(np.array(list(values)), np.array(list(values.values()), float))
    return log


def rewind(run: Path, step: int) -> None:
    """Make the log end at `step`, from which a launch goes on."""
    write_atomically(run / METRICS, "".join(json.dumps(entry) + "\n" for entry in read_entries(run, step)))


def _tensorboard_entries(folder: Path) -> list[Entry]:
    """For a run from before metrics.jsonl, which has its curves only here."""
    if not folder.is_dir():
        return []
    from tensorboard.backend.event_processing.event_accumulator import SCALARS, EventAccumulator

    events = EventAccumulator(str(folder), size_guidance={SCALARS: 0}).Reload()
    by_step: defaultdict[int, dict[str, float]] = defaultdict(dict)
    for tag in events.Tags()[SCALARS]:
        for event in events.Scalars(tag):
            by_step[event.step][tag] = event.value
    return [log_entry(step, by_step[step]) for step in sorted(by_step)]
