"""Weights & Biases and MLflow, through Accelerate's trackers. A run folder remembers its run in each of them."""

import json
import os
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from accelerate.tracking import GeneralTracker, MLflowTracker, WandBTracker

from perception.config.load import dotted_settings
from perception.config.run import Config
from perception.runs.folder import TRACKERS
from perception.runs.metrics import read_entries
from perception_datasets import InputError
from perception_datasets.io.atomic import write_atomically
from perception_datasets.io.files import read_json

PROJECT = "street-perception"
"""Unless $WANDB_PROJECT or $MLFLOW_EXPERIMENT_NAME names another."""


class WandB(WandBTracker):
    def __init__(self, run: Path, earlier_id: str | None) -> None:
        project = os.environ.get("WANDB_PROJECT") or PROJECT
        name = os.environ.get("WANDB_NAME") or run.resolve().name
        super().__init__(project, name=name, dir=run, id=earlier_id, resume="allow" if earlier_id else None)

    @property
    def id(self) -> str:
        return self.run.id


class MLflow(MLflowTracker):
    def __init__(self, run: Path, earlier_id: str | None) -> None:
        super().__init__(PROJECT, run_id=earlier_id, run_name=run.resolve().name)

    @property
    def id(self) -> str:
        return self.active_run.info.run_id

    def store_init_configuration(self, values: dict[str, Any]) -> None:
        if not self.active_run.data.params:  # MLflow lets no parameter change, and a resumed run may change some
            super().store_init_configuration(_with_plain_names(values))

    def log(self, values: dict[str, float], step: int | None = None) -> None:
        super().log(_with_plain_names(values), step, synchronous=False)  # a slow server must not hold up the ranks

    def finish(self) -> None:
        import mlflow

        mlflow.flush_async_logging()
        super().finish()


def _with_plain_names(values: dict[str, Any]) -> dict[str, Any]:
    """A user's class may have any name, but MLflow takes few signs, and only slashes that a path could have."""
    return {re.sub(r"[^\w .\-/]|/(?=.*/)", "_", name): value for name, value in values.items()}


def check_trackers(config: Config) -> None:
    """Accelerate passes over a tracker that is not installed."""
    for name in config.trackers:
        if find_spec(name) is None:
            raise InputError(f"The tracker {name} is not installed. In the checkout, run: pip install '.[{name}]'")
    if "mlflow" in config.trackers:
        import mlflow

        try:
            mlflow.search_experiments(max_results=1)
        except Exception as error:  # each kind of store has errors of its own
            raise InputError(
                f"MLflow's store cannot be opened. Name a server or a database in MLFLOW_TRACKING_URI. {error}"
            ) from None


def start_tracker(name: str, config: Config, run: Path, step: int) -> GeneralTracker:
    """Continues this folder's run in the tracker. A new one is first given the log up to `step`."""
    ids = read_json(run / TRACKERS) if (run / TRACKERS).exists() else {}
    tracker = WandB(run, ids.get(name)) if name == "wandb" else MLflow(run, ids.get(name))
    try:
        tracker.start()
        tracker.store_init_configuration(dotted_settings(config))
    except Exception as error:  # such as a missing login, or a run that was deleted
        anew = f" To begin a new run there, delete {run / TRACKERS}." if name in ids else ""
        raise InputError(f"The tracker {name} cannot start: {error}{anew}") from None
    if name not in ids:
        write_atomically(run / TRACKERS, json.dumps(ids | {name: tracker.id}))
        for entry in read_entries(run, step):
            values = {tag: value for tag, value in entry.items() if tag != "step" and value is not None}
            tracker.log(values, step=entry["step"])
    return tracker
