"""The processes of one launch, and the few ways in which they talk to each other."""

import atexit
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import Any, TextIO, TypeVar

import torch
import torch.distributed as dist
from accelerate import PartialState
from accelerate.utils import parse_flag_from_env
from torch import Tensor
from tqdm import tqdm

from perception.errors import Stalled, TrainingError
from perception_datasets import InputError

T = TypeVar("T")


class Ranks:
    """One process on its own, or those that `accelerate launch` started (see `launched`)."""

    def __init__(self, index: int = 0, count: int = 1, device: torch.device | str = "cpu") -> None:
        self.index, self.count, self.device = index, count, torch.device(device)
        # Objects travel on a CPU group of their own, so that a rank may wait for hours while another
        # scores or renders, without touching the GPU or tripping the gradient group's timeout.
        self._object_group: Any = dist.new_group(backend="gloo", timeout=timedelta(days=7)) if count > 1 else None
        self._patience: timedelta | None = None

    @property
    def is_main(self) -> bool:
        return self.index == 0

    def close(self) -> None:
        """Ends the process groups. A gloo thread that frees its last message as Python shuts down would abort it."""
        if dist.is_initialized():
            # After a crash NCCL may be amid an exchange, and ending its group would wait for that.
            has_crashed = hasattr(sys, "last_value") and self.device.type == "cuda"
            dist.destroy_process_group(self._object_group if has_crashed else None)
        self._object_group = None

    def print(self, text: str, file: TextIO | None = None) -> None:
        """Once for all ranks, and above any progress bar."""
        if self.is_main:
            tqdm.write(text, file)
            (file or sys.stdout).flush()

    def sum(self, values: Tensor) -> Tensor:
        """The sum over ranks, without gradient."""
        total = values.detach().clone()
        if self.count > 1:
            dist.all_reduce(total)
        return total

    def mean(self, scalars: list[Tensor]) -> Tensor:
        """The mean over ranks of each of `scalars`, (N,), in float32 and with one all-reduce."""
        return self.sum(torch.stack([scalar.to(self.device).float() for scalar in scalars])) / self.count

    def broadcast(self, tensors: Iterable[Tensor]) -> None:
        """Overwrite each with the main rank's."""
        for tensor in tensors if self.count > 1 else ():
            dist.broadcast(tensor, src=0)

    def gather(self, value: T) -> list[T]:
        """Every rank's `value`, in rank order, on every rank."""
        if self.count == 1:
            return [value]
        values: list[Any] = [None] * self.count
        if self._patience:
            self._wait_for_all(self._patience)
        dist.all_gather_object(values, value, group=self._object_group)
        return values

    @contextmanager
    def in_step(self, seconds: float) -> Iterator[None]:
        """In this block no rank has long work of its own, so one that keeps the others waiting has stalled."""
        patient = self._object_group
        if self.count > 1:
            self._patience = timedelta(seconds=seconds)
            # The main rank gives up first, since it alone learns who is missing.
            self._object_group = dist.new_group(backend="gloo", timeout=1.2 * self._patience)
        try:
            yield
        finally:
            self._object_group, self._patience = patient, None

    def _wait_for_all(self, patience: timedelta) -> None:
        try:
            dist.monitored_barrier(self._object_group, patience, wait_all_ranks=True)
        except RuntimeError as error:
            late = re.search(r"Ranks? ([\d, ]+) failed", str(error))
            who = f"Rank {late[1]}" if late else "Another rank" if self.is_main else "Rank 0, or one that it waits for,"
            raise Stalled(
                f"{who} has ended, or has stalled for {patience.total_seconds():g} s (guards.stall_seconds). "
                "Check its disks and loaders, then use --resume."
            ) from None

    @contextmanager
    def sync_errors(self) -> Iterator[None]:
        """Wait for all ranks at the end of the block. If one fails in it, all raise its error."""
        failure = None
        try:
            yield
        except (InputError, TrainingError) as error:
            failure = error
        for reported in self.gather(failure):
            if reported is not None:
                raise reported

    def on_main(self, work: Callable[[], T]) -> T:
        """Run `work` on the main rank alone, and give its result to all."""
        with self.sync_errors():
            result: Any = work() if self.is_main else None
        return self.gather(result)[0]

    def main_first(self, work: Callable[[], T]) -> T:
        """Run `work` on the main rank and then on the others, which find what it rendered or downloaded."""
        for is_my_turn in (self.is_main, not self.is_main):
            with self.sync_errors():
                if is_my_turn:
                    result = work()
        return result


def under_launcher() -> bool:
    return "ACCELERATE_MIXED_PRECISION" in os.environ


def why_no_cuda() -> str:
    """The likely cause, from the error with which CUDA fails to start."""
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} is a CPU-only build. Install one with CUDA."
    try:
        torch.cuda.init()
    except RuntimeError as error:
        if "too old" in str(error) or "insufficient" in str(error):
            return (
                f"the NVIDIA driver is too old for this build of torch, which is for CUDA {torch.version.cuda}. "
                "Update the driver, or install a torch built for the CUDA version that nvidia-smi shows."
            )
        if "no NVIDIA driver" in str(error):
            return "there is no NVIDIA GPU or no driver. Check nvidia-smi, and that the job or container has GPUs."
    return "no GPU is visible. Check nvidia-smi and CUDA_VISIBLE_DEVICES, and that the job or container has GPUs."


@cache
def launched() -> Ranks:
    """Join the other processes of this launch, on GPUs if there are any."""
    expected = int(os.environ.get("WORLD_SIZE", 1))
    wants_cpu = parse_flag_from_env("ACCELERATE_USE_CPU")
    on_cpu = wants_cpu or not torch.cuda.is_available()
    if on_cpu and not wants_cpu and (expected > 1 or "LOCAL_RANK" in os.environ):
        # Each process says so, since the launcher ends all of them as soon as the first one exits.
        sys.exit(
            f"error: This launch is for GPUs, but torch can use none: {why_no_cuda()} "
            "To run on CPUs instead, set ACCELERATE_USE_CPU=1."
        )
    state = PartialState(cpu=on_cpu)  # left to guess, Accelerate makes every CPU process a rank 0 that trains alone
    if state.num_processes != expected:
        raise InputError(f"{expected} processes were launched, but Accelerate joined {state.num_processes}.")
    ranks = Ranks(state.process_index, state.num_processes, "cpu" if on_cpu else state.device)
    atexit.register(ranks.close)
    return ranks
