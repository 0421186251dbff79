"""The progress bar, metrics.jsonl, TensorBoard and the trackers. These hooks run on the main rank alone."""

import sys
import threading
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
from accelerate import Accelerator
from accelerate.tracking import TensorBoardTracker
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from perception.errors import TrainingError
from perception.pictures.colours import colour_depth, colour_labels, colour_unit
from perception.runs.folder import TENSORBOARD
from perception.runs.metrics import append_entry, log_entry, rewind
from perception.training.hooks.trackers import start_tracker
from perception.training.trainer import Hook, StepResult, Trainer
from perception.training.view import PictureKind
from perception_datasets import ClassSet, class_set
from perception_datasets.io.atomic import writing


class ProgressBar(Hook):
    """One bar for each stage, with its own time left, since a later stage's steps may cost several times as much."""

    def __init__(self) -> None:
        self.bar = tqdm(disable=True)
        self.seconds = 0.0
        self.seconds_waiting = 0.0

    def before_stage(self, trainer: Trainer) -> None:
        names = [name for name, steps in trainer.config.stage_steps.items() if steps]
        self.bar.close()
        self.bar = tqdm(
            desc=f"{trainer.stage_name} (stage {names.index(trainer.stage_name) + 1} of {len(names)})",
            total=len(trainer.stage_steps),
            initial=trainer.step - trainer.stage_steps.start,
            bar_format="{l_bar}{bar}| {n_fmt}/{total_fmt} [{elapsed}, {remaining} left in this stage, {rate_fmt}]",
            unit="step",
            smoothing=0.05,
            mininterval=0.5 if sys.stderr.isatty() else 30,
        )

    def after_step(self, trainer: Trainer, result: StepResult) -> None:
        self.seconds += result.seconds
        self.seconds_waiting += result.seconds_waiting
        self.bar.update()

    def after_train(self) -> None:
        self.bar.close()
        if self.seconds:
            share = self.seconds_waiting / self.seconds
            print(f"Stepped for {self.seconds:.0f} s, {share:.1%} of it waiting for data.", file=sys.stderr)


class Logger(Hook):
    """An entry holds the means since the previous one."""

    def __init__(self, run: Path, accelerator: Accelerator) -> None:
        self.run = run
        self.accelerator = accelerator
        self.recent: defaultdict[str, list[float]] = defaultdict(list)
        self.excepthook = threading.excepthook

    def before_train(self, trainer: Trainer) -> None:
        # Both logs drop what an interrupted launch wrote after its last checkpoint.
        rewind(self.run, trainer.step)
        threading.excepthook = self._quiet_disk_errors
        # Not `init_trackers`, which would give TensorBoard's folder and the others' project one name.
        tensorboard = TensorBoardTracker(TENSORBOARD, self.run, purge_step=trainer.step + 1)
        with writing(self.run / TENSORBOARD):
            tensorboard.start()
        self.accelerator.trackers.append(tensorboard)
        for name in dict.fromkeys(trainer.config.trackers):
            self.accelerator.trackers.append(start_tracker(name, trainer.config, self.run, trainer.step))

    def after_step(self, trainer: Trainer, result: StepResult) -> None:
        for tag, value in _tagged(trainer, result).items():
            self.recent[tag].append(value)
        if not result.pictures and trainer.step % trainer.config.log_every:
            return
        means = {tag: sum(values) / len(values) for tag, values in self.recent.items()}
        self.recent.clear()
        classes = class_set(trainer.config.classes)
        images = {name: _coloured(*picture, classes)[None] for name, picture in result.pictures.items()}
        self.write(trainer.step, means, images)

    def write(self, step: int, values: dict[str, float], images: dict[str, NDArray[np.uint8]]) -> None:
        try:
            append_entry(self.run, log_entry(step, values))
            self.accelerator.log(values, step=step)
            self.accelerator.get_tracker("tensorboard").log_images(images, step=step, dataformats="NHWC")
        except OSError as error:
            raise TrainingError(f"Cannot write the log: {error.strerror}. Make room, then use --resume.") from None

    def after_train(self) -> None:
        for tracker in self.accelerator.trackers:
            with suppress(OSError):  # a full disk has been reported already
                tracker.finish()
        threading.excepthook = self.excepthook

    def _quiet_disk_errors(self, failure: threading.ExceptHookArgs) -> None:
        """TensorBoard's thread would print a traceback. Its error is raised again at the next entry."""
        if not isinstance(failure.exc_value, OSError):
            self.excepthook(failure)


def _tagged(trainer: Trainer, result: StepResult) -> dict[str, float]:
    return {
        **{f"loss_{tag}": value for tag, value in result.losses.items()},
        **{str(tag): value for tag, value in result.metrics.items()},
        "rate/encoder": trainer.optimisers.network.param_groups[0]["lr"],
        "time/step": result.seconds,
        "time/waiting_for_data": result.seconds_waiting,
    }


def _coloured(kind: PictureKind, values: Tensor, classes: ClassSet) -> NDArray[np.uint8]:
    if kind == "labels":
        return colour_labels(values.cpu().numpy(), classes)
    array = values.float().nan_to_num().cpu().numpy()
    if kind == "image":
        return (array.transpose(1, 2, 0).clip(0, 1) * 255).astype(np.uint8)
    return colour_depth(array) if kind == "depth" else colour_unit(array)
