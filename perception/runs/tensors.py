"""A run's safetensors files. Each carries notes that say what it is."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from perception.config.load import FORMAT
from perception.errors import TrainingError
from perception_datasets import InputError
from perception_datasets.io.atomic import write_atomically

if TYPE_CHECKING:  # finding a run, or reading its config or log, does not import PyTorch
    from torch import Tensor, nn

_OURS = "street-perception"


def save_tensors(path: Path, tensors: Mapping[str, Tensor], **notes: Any) -> None:
    from safetensors.torch import save

    header = json.dumps({"format": FORMAT, "file": path.name, **notes})
    content = save({key: value.cpu().contiguous() for key, value in tensors.items()}, {_OURS: header})
    try:
        write_atomically(path, content)
    except InputError as error:
        raise TrainingError(f"{error} Earlier files are intact, so --resume can continue.") from None


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """What `save_tensors` wrote: tensors and notes. Safetensors holds no code, so none can run."""
    with _opened(path, "pt") as (file, notes):
        return {key: file.get_tensor(key) for key in file.keys()}, notes  # noqa: SIM118 (not a dict)


def load_notes(path: Path) -> dict[str, Any]:
    with _opened(path, "numpy") as (_, notes):
        return notes


@contextmanager
def _opened(path: Path, framework: str) -> Iterator[tuple[Any, dict[str, Any]]]:
    if not path.is_file():
        raise InputError(f"{path.parent} has no {path.name}; training writes one every `save_every` steps.")
    try:
        with safe_open(path, framework) as file:
            notes = json.loads((file.metadata() or {}).get(_OURS, "{}"))
            if notes.get("file") != path.name:
                raise InputError(f"{path} is not a {path.stem} written by {_OURS}.")
            if notes["format"] != FORMAT:
                raise InputError(f"{path} has format {notes['format']}, and this release reads {FORMAT}. Upgrade.")
            yield file, notes
    except (SafetensorError, OSError) as error:
        raise InputError(f"{path} is truncated or is not a safetensors file ({error}).") from None


def load_into(module: nn.Module, tensors: Mapping[str, Tensor], origin: Path) -> None:
    wanted = {key: value.shape for key, value in module.state_dict().items()}
    given = {key: value.shape for key, value in tensors.items()}
    if odd := sorted({key for key, _ in wanted.items() ^ given.items()}):
        raise InputError(
            f"{origin} belongs to another network than the config describes: {len(odd)} tensors differ, "
            f"such as {odd[0]}."
        )
    module.load_state_dict(tensors)
