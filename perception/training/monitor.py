"""The progress bar and TensorBoard."""

import sys
from collections import defaultdict
from contextlib import suppress
from statistics import fmean

import numpy as np
from accelerate import Accelerator
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from perception.config.run import Config
from perception.errors import TrainingError
from perception.pictures.colours import colour_depth, colour_labels, colour_unit
from perception.training.view import PictureKind
from perception_datasets.classes import class_set


class Monitor:
    def __init__(self, accelerator: Accelerator, config: Config, step: int) -> None:
        self.accelerator, self.every, self.classes = accelerator, config.log_every, class_set(config.classes)
        # purge_step hides what an interrupted launch logged after its last checkpoint.
        accelerator.init_trackers("tensorboard", init_kwargs={"tensorboard": {"purge_step": step + 1}})
        self.bar = tqdm(
            total=config.steps,
            initial=step,
            unit="step",
            smoothing=0.05,
            mininterval=0.5 if sys.stderr.isatty() else 30,
            disable=not accelerator.is_main_process,
        )
        self.recent: defaultdict[str, list[float]] = defaultdict(list)
        self.seconds = self.waiting = 0.0

    def say(self, message: str) -> None:
        if self.accelerator.is_main_process:
            self.bar.write(message, file=sys.stderr)

    def advance(
        self,
        stage: str,
        done: int,
        scalars: dict[str, float],
        pictures: dict[str, tuple[PictureKind, Tensor]],
    ) -> None:
        """Count a step. Scalars are logged as means since the last entry."""
        self.seconds += scalars["time/step"]
        self.waiting += scalars["time/waiting_for_data"]
        for name, value in scalars.items():
            self.recent[name].append(value)
        self.bar.set_description(stage, refresh=False)
        self.bar.update()
        if (pictures or done % self.every == 0) and self.accelerator.is_main_process:
            try:
                self.accelerator.log({name: fmean(values) for name, values in self.recent.items()}, step=done)
                images = {name: self._picture(*picture)[None] for name, picture in pictures.items()}
                self.accelerator.get_tracker("tensorboard").log_images(images, step=done, dataformats="NHWC")
            except OSError as error:
                raise TrainingError(f"Cannot write the log: {error.strerror}. Make room, then use --resume.") from None
        if pictures or done % self.every == 0:
            self.recent.clear()

    def close(self) -> None:
        self.bar.close()
        if self.seconds:
            self.say(f"Stepped for {self.seconds:.0f} s, {self.waiting / self.seconds:.1%} of it waiting for data.")
        for tracker in self.accelerator.trackers:
            with suppress(OSError):  # a full disk has been reported already
                tracker.finish()

    def _picture(self, kind: PictureKind, values: Tensor) -> NDArray[np.uint8]:
        if kind == "labels":
            return colour_labels(values.cpu().numpy(), self.classes)
        array = values.float().nan_to_num().cpu().numpy()
        if kind == "image":
            return (array.transpose(1, 2, 0).clip(0, 1) * 255).astype(np.uint8)
        return colour_depth(array) if kind == "depth" else colour_unit(array)
