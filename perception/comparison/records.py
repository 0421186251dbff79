"""What a comparison knows of each run."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from perception import runs
from perception.config.run import Config
from perception.evaluation.sets import ScoringSet
from perception.evaluation.validation import PREFIX, Scores, is_scored, validation_sets
from perception.runs.metrics import Log, read_log
from perception_datasets import InputError
from perception_datasets.io.files import read_json


@dataclass
class RunRecord:
    name: str
    folder: Path
    config: Config
    launches: list[dict[str, Any]]
    log: Log
    step: int | None
    """That of its saved model; None if it has none yet."""
    scores: Scores
    """Of that model."""
    remarks: list[str] = field(default_factory=list)
    """Why a score is missing."""

    @property
    def unscored(self) -> list[ScoringSet]:
        """The sets on which its model has still to be scored."""
        sets = [] if self.step is None else validation_sets(self.config)
        return [chosen for chosen in sets if not is_scored(chosen, self.scores)]


def read_runs(folders: Sequence[Path]) -> list[RunRecord]:
    """Each is named by its path below the folder that holds them all. It has the scores that its log has."""
    for folder in folders:
        runs.require_log(folder)
    paths = list(dict.fromkeys(Path(os.path.abspath(folder)) for folder in folders))  # noqa: PTH100 (keeps links' names)
    if len(paths) < 2:
        raise InputError("Name at least two different runs. For one, use perception-report.")
    above = os.path.commonpath([path.parent for path in paths])
    return [_read_run(str(path.relative_to(above)), path) for path in paths]


def _read_run(name: str, folder: Path) -> RunRecord:
    config = runs.run_config(folder)
    launches = read_json(folder / runs.LAUNCHES) if (folder / runs.LAUNCHES).exists() else []
    step = runs.load_notes(folder / runs.MODEL).get("step", 0) if (folder / runs.MODEL).exists() else None
    log = read_log(folder, config.steps)  # of a job that is still going, more than it has saved
    scores = {
        f"{what}/{domain}": float(curve.values[curve.steps == step][0])
        for what, curves in log.items()
        for domain, curve in curves.items()
        if what.startswith(PREFIX) and step in curve.steps
    }
    remarks = ["It has saved no model yet, so it has no scores."] if step is None else []
    return RunRecord(name, folder, config, launches, log, step, scores, remarks)
