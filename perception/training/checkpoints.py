"""The whole state of training, in one file that is replaced atomically.

Data order, ramps, rates and random state are functions of the seed and the step, so they need no saving.
"""

from dataclasses import dataclass, field
from pathlib import Path

from torch import Tensor

from perception import runs
from perception.models.network import Network
from perception.training.objective import Objective


@dataclass
class Progress:
    """What a checkpoint holds besides the weights."""

    step: int = 0
    """Optimiser steps done."""
    optimiser_state: dict[str, dict[str, Tensor]] = field(default_factory=dict)
    """Of the stage that made the last step. It is stored under the keys `weight:moment`."""
    streaks: dict[str, int] = field(default_factory=dict)
    """Those of the `Guard`."""
    frames: dict[str, int] = field(default_factory=dict)
    """The length of each stream, since the data order depends on it."""
    processes: int = 1
    masks: dict[str, str] = field(default_factory=dict)
    """As `stored_masks` gives them."""


def save_checkpoint(run: Path, objective: Objective, progress: Progress) -> None:
    notes = vars(progress).copy()
    tensors = objective.state_dict()
    for weight, moments in notes.pop("optimiser_state").items():
        tensors |= {f"{weight}:{name}": value for name, value in moments.items()}
    runs.save_tensors(run / runs.CHECKPOINT, tensors, **notes)
    save_model(run, objective.network, progress.step, progress.masks)


def save_model(run: Path, network: Network, step: int, masks: dict[str, str], name: str = runs.MODEL) -> None:
    runs.save_tensors(run / name, network.state_dict(), step=step, masks=masks)


def load_checkpoint(run: Path, objective: Objective) -> Progress:
    tensors, notes = runs.load_tensors(run / runs.CHECKPOINT)
    state: dict[str, dict[str, Tensor]] = {}
    for key in [key for key in tensors if ":" in key]:
        weight, name = key.split(":")
        state.setdefault(weight, {})[name] = tensors.pop(key)
    runs.load_into(objective, tensors, run / runs.CHECKPOINT)
    return Progress(notes["step"], state, notes["streaks"], notes["frames"], notes["processes"], notes.get("masks", {}))
