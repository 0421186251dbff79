"""The files of a run folder, finding one, and holding it against other jobs."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from perception.config.load import load_config
from perception.config.run import Config
from perception.config.shared import SHARED, find_shared, read_shared
from perception_datasets import InputError
from perception_datasets.io.atomic import remove_abandoned
from perception_datasets.io.locks import lock_for_process

RUNS = Path("runs")
BASE = Path(__file__).parents[1] / "base"
"""A run folder whose model lacks the frozen encoder's weights."""
CONFIG = "config.yaml"
MODEL = "model.safetensors"
CHECKPOINT = "checkpoint.safetensors"
BEFORE = "before.safetensors"
"""The network as adaptation begins, which the report compares with the last one."""
LAUNCHES = "launches.json"
INPUTS = "inputs.json"
SEEN = "seen.npz"
METRICS = "metrics.jsonl"
TENSORBOARD = "tensorboard"
TRACKERS = "trackers.json"
REPORT = "report.html"


def find_run(name: Path | str) -> Path:
    """The folder of a run or of a shared model, which `hf:OWNER/NAME` downloads.

    `base` is the model in the package, unless there is such a folder of that name.
    """
    if shared := find_shared(name):
        return shared
    run = Path(name).expanduser()
    return BASE if str(name) == "base" and not (run / CONFIG).is_file() else run


def newest_run(holding: str = MODEL) -> Path:
    """The folder under runs/ in which the file `holding` was written last."""
    found = list(RUNS.glob(f"*/{holding}"))
    if not found:
        raise InputError(
            f"No folder under {RUNS.absolute()} holds a {holding}. Name a run, or make one with perception-train."
        )
    return max(found, key=lambda path: path.stat().st_mtime).parent


def is_shared(run: Path) -> bool:
    """Whether perception-share wrote this folder, which then holds a model and nothing of its training."""
    return (run / SHARED).is_file() and not (run / CONFIG).exists()


def require_log(name: Path | str) -> None:
    """Refuses the models that come without their training."""
    if (run := find_run(name)) == BASE or is_shared(run):
        model = "The base" if run == BASE else f"The shared model {name}"
        raise InputError(f"{model} has no log or targets' data. Score it with perception-eval-seg or -depth.")


def run_config(run: Path) -> Config:
    if is_shared(run):
        return read_shared(run).config()
    if not (run / CONFIG).is_file():
        raise InputError(f"{run} is not a run folder: it has no {CONFIG}, nor the {SHARED} of a shared model.")
    return load_config(run / CONFIG)


@contextmanager
def locked(run: Path) -> Iterator[None]:
    """Hold the folder against other jobs. The system frees the lock however the process ends."""
    try:
        run.mkdir(parents=True, exist_ok=True)
        file = (run / ".lock").open("w")
    except OSError as error:
        raise InputError(f"Cannot write to {run}: {error.strerror}.") from None
    with file:
        try:
            if not lock_for_process(file, wait=False):
                raise InputError(f"Another job is writing to {run}.")
        except OSError as error:
            raise InputError(f"Cannot lock {run} ({error.strerror}). Put --out on a file system with locks.") from None
        remove_abandoned(run)
        try:
            yield
        finally:
            if [path.name for path in run.iterdir()] == [".lock"]:  # a run that never started leaves no litter
                (run / ".lock").unlink()
                with suppress(OSError):  # such as a mount point
                    run.rmdir()
