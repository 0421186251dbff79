"""The scalars of a run's TensorBoard log, as one history however often the run was resumed."""

import os
import struct
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tensorboard.compat.proto.event_pb2 import Event, SessionLog

LARGEST_SCALAR = 1024
"""Bytes. Longer records are pictures."""


class Curve(NamedTuple):
    steps: NDArray[np.int64]
    values: NDArray[np.float64]

    def ends(self) -> tuple[float, float]:
        """The means of the first and of the last third, since single entries follow the batch."""
        values = self.values[np.isfinite(self.values)]
        third = max(len(values) // 3, 1)
        return (float(values[:third].mean()), float(values[-third:].mean())) if len(values) else (np.nan, np.nan)


Log = dict[str, dict[str, Curve]]
"""By the two halves of a tag: what was measured, then on which stream."""


def read_log(folder: Path, last: int) -> Log:
    """Up to step `last`. Each launch replaces what earlier ones logged beyond the checkpoint it resumed from."""
    launches = [events for path in folder.glob("events.out.tfevents.*") if (events := list(_events(path)))]
    points: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for events in sorted(launches, key=lambda events: events[0].wall_time):  # names give only whole seconds
        for event in events:
            if event.session_log.status == SessionLog.START:
                for tag, known in points.items():
                    points[tag] = {step: value for step, value in known.items() if step < event.step}
            for entry in event.summary.value:
                if entry.HasField("simple_value") and event.step <= last:
                    points[entry.tag][event.step] = entry.simple_value
    log: Log = {}
    for tag, known in points.items():
        if known:
            what, _, stream = tag.rpartition("/")  # a class's name may hold a slash
            log.setdefault(what, {})[stream] = Curve(np.array(list(known)), np.array(list(known.values())))
    return log


def _events(path: Path) -> Iterator[Event]:
    """TensorBoard's own reader checksums every picture in Python, at a few MB a second. This one skips them."""
    with path.open("rb") as file:
        while len(header := file.read(12)) == 12:  # a record is a length, its checksum, data, and their checksum
            (length,) = struct.unpack_from("<Q", header)
            if length > LARGEST_SCALAR:
                file.seek(length + 4, os.SEEK_CUR)
            elif len(record := file.read(length + 4)) == length + 4:  # a kill may cut the last one short
                yield Event.FromString(record[:length])
