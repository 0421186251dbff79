"""Run folders: what they hold, and how each file is written so that it is whole or absent."""

import fcntl
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from perception.config.load import FORMAT, load_config
from perception.config.run import Config
from perception.errors import TrainingError
from perception_datasets.errors import InputError

RUNS = Path("runs")
CONFIG = "config.yaml"
MODEL = "model.safetensors"
CHECKPOINT = "checkpoint.safetensors"
BEFORE = "before.safetensors"
"""The network as adaptation begins, which the report compares with the last one."""
LAUNCHES = "launches.json"
REPORT = "report.html"
_OURS = "street-perception"


def newest_run(holding: str = MODEL) -> Path:
    """The folder under runs/ in which the file `holding` was written last."""
    found = list(RUNS.glob(f"*/{holding}"))
    if not found:
        raise InputError(
            f"No folder under {RUNS.absolute()} holds a {holding}. Name a run, or make one with perception-train."
        )
    return max(found, key=lambda path: path.stat().st_mtime).parent


def run_config(run: Path) -> Config:
    if not (run / CONFIG).is_file():
        raise InputError(f"{run} is not a run folder: it has no {CONFIG}.")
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
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # unlike flock, forked workers do not inherit it
        except (BlockingIOError, PermissionError):
            raise InputError(f"Another job is writing to {run}.") from None
        except OSError as error:
            raise InputError(f"Cannot lock {run} ({error.strerror}). Put --out on a file system with locks.") from None
        try:
            yield
        finally:
            if [path.name for path in run.iterdir()] == [".lock"]:  # a run that never started leaves no litter
                (run / ".lock").unlink()
                with suppress(OSError):  # such as a mount point
                    run.rmdir()


def write_whole(path: Path, content: bytes) -> None:
    """Replace `path` only once the new content is on disk."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        partial.unlink(missing_ok=True)
        raise TrainingError(
            f"Cannot write {path}: {error.strerror}. Earlier files are intact; make room, then use --resume."
        ) from None


def save_tensors(path: Path, tensors: Mapping[str, Tensor], **notes: Any) -> None:
    header = json.dumps({"format": FORMAT, "file": path.name, **notes})
    write_whole(path, save({key: value.cpu().contiguous() for key, value in tensors.items()}, {_OURS: header}))


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """What `save_tensors` wrote: tensors and notes. Safetensors holds no code, so none can run."""
    if not path.is_file():
        raise InputError(f"{path.parent} has no {path.name}; training writes one every `save_every` steps.")
    try:
        with safe_open(path, "pt") as file:
            notes = json.loads((file.metadata() or {}).get(_OURS, "{}"))
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 (not a dict)
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path} is truncated or is not a safetensors file ({error}).") from None
    if notes.get("file") != path.name:
        raise InputError(f"{path} is not a {path.stem} written by {_OURS}.")
    if notes["format"] != FORMAT:
        raise InputError(f"{path} has format {notes['format']}, and this release reads {FORMAT}. Upgrade.")
    return tensors, notes


def load_into(module: nn.Module, tensors: Mapping[str, Tensor], origin: Path) -> None:
    wanted = {key: value.shape for key, value in module.state_dict().items()}
    given = {key: value.shape for key, value in tensors.items()}
    if odd := sorted({key for key, _ in wanted.items() ^ given.items()}):
        raise InputError(
            f"{origin} belongs to another network than the config describes: {len(odd)} tensors differ, "
            f"such as {odd[0]}."
        )
    module.load_state_dict(tensors)
