"""The training loop. All that is not needed to take a step, such as saving and logging, is left to hooks."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor

from perception.config.run import Config
from perception.data.batches import StreamBatches, load_steps
from perception.data.sampling import BatchShard
from perception.errors import TrainingError
from perception.ranks import Ranks
from perception.training.compiling import compile_objective
from perception.training.objective import Objective
from perception.training.optimisers import Optimisers
from perception.training.view import Picture, Step, Tag, View
from perception_datasets import InputError


@dataclass
class StepResult:
    """What one optimiser step measured. Losses are unweighted, and all ranks hold the same."""

    losses: dict[Tag, float]
    metrics: dict[Tag, float]
    pictures: dict[str, Picture]
    is_skipped: bool = False
    """A hook sets this to leave the weights as they are."""
    seconds: float = 0.0
    seconds_waiting: float = 0.0
    """The part of `seconds` spent waiting for data."""


class Hook:
    """Something that happens around the steps, with its own state. The trainer calls these methods in this order."""

    def before_train(self, trainer: "Trainer") -> None: ...

    def before_stage(self, trainer: "Trainer") -> None: ...

    def before_forward(self, step: Step) -> None:
        """Once for each micro-batch."""

    def before_backward(self, view: View) -> None:
        """Once for each stream of each micro-batch."""

    def wants_stop(self) -> bool:
        """If one hook on one rank does, training stops after this step."""
        return False

    def before_update(self, trainer: "Trainer", result: StepResult) -> None: ...

    def after_step(self, trainer: "Trainer", result: StepResult) -> None: ...

    def after_train(self) -> None:
        """However training ends."""


class Trainer:
    def __init__(
        self, config: Config, objective: Objective, accelerator: Accelerator, ranks: Ranks, hooks: Sequence[Hook] = ()
    ) -> None:
        self.config = config
        self.objective = objective
        self.accelerator = accelerator
        self.ranks = ranks
        self.hooks = hooks
        if config.compile:
            compile_objective(objective, ranks)
        self.ddp_objective = accelerator.prepare_model(objective)
        self.step = 0
        """Optimiser steps done since the start of the run."""
        self.should_stop = False
        self._failure: Exception | None = None

    def train(self, steps: range) -> None:
        """Make `steps` of the run, stage by stage, unless a hook sets `should_stop`."""
        self.step, self.last_step = steps.start, steps.stop
        try:
            self._call_hooks(lambda hook: hook.before_train(self))
            for name, stage_steps in self.config.stage_steps.items():
                remaining = range(self.step, min(stage_steps.stop, self.last_step))
                if not remaining:
                    continue
                self.begin_stage(name)
                with closing(load_steps(self.objective.needs(self.stage), self.config, remaining, self.ranks)) as data:
                    for _ in remaining:
                        self.train_step(data)
                        if self.should_stop:
                            break
                with self.ranks.sync_errors():
                    self._raise_failure()
                if self.should_stop:
                    return
        finally:
            for hook in self.hooks:
                hook.after_train()

    def begin_stage(self, name: str) -> None:
        self.stage_name = name
        self.stage = self.config.stages[name]
        self.stage_steps = self.config.stage_steps[name]
        self.objective.set_modes(self.stage)
        self.optimisers = Optimisers(self.objective, self.stage)
        self._call_hooks(lambda hook: hook.before_stage(self))

    def train_step(self, data: Iterator[list[StreamBatches]]) -> None:
        started = time.perf_counter()
        with self.ranks.sync_errors():
            self._raise_failure()
            micro_batches = next(data)
        loaded = time.perf_counter()

        result = self.forward_backward(micro_batches)
        self.optimisers.set_rates(self.step - self.stage_steps.start)
        for hook in self.hooks:
            hook.before_update(self, result)
        if not result.is_skipped:
            self.optimisers.step()
        self.step += 1

        result.seconds = time.perf_counter() - started
        result.seconds_waiting = loaded - started
        for hook in self.hooks:
            try:
                hook.after_step(self, result)
            except (InputError, TrainingError) as error:  # it waits for the ranks' next meeting, which saves one
                self._failure = self._failure or error

    def forward_backward(self, micro_batches: list[StreamBatches]) -> StepResult:
        """Compute the step's gradients."""
        # Reseeding leaves no random state to carry across a restart.
        seeds = np.random.SeedSequence([self.config.seed, self.step, self.ranks.index])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        self.objective.zero_grad()
        steps = []
        for number, batches in enumerate(micro_batches):
            step = Step(
                index=self.step,
                in_stage=self.step - self.stage_steps.start,
                stage=self.stage,
                network=self.objective.network,
                batches=batches,
                ranks=self.ranks,
                shard=BatchShard(len(micro_batches), self.ranks.index, self.ranks.count),
                micro_batch=number,
            )
            self._accumulate_gradients(step)
            steps.append(step)
        for name, norm in self.optimisers.gradient_norms().items():
            step.own_metrics[Tag("gradient_norm", name)] = norm
        return self._summarise(steps)

    def _accumulate_gradients(self, step: Step) -> None:
        """One forward and backward pass for each stream, so that activations never pile up across domains."""
        for hook in self.hooks:
            hook.before_forward(step)
        with self.accelerator.autocast(), torch.no_grad():
            for term in self.objective.active(self.stage):
                term.prepare(step)
        step.exchange()
        streams = sorted(step.batches, key=lambda stream: not stream.is_source)
        # Autocast keeps its copies of the weights until the outermost block ends, so all streams share them.
        with torch.autocast(self.ranks.device.type, enabled=False):
            for stream in streams:
                syncs_gradients = step.is_last_micro_batch and stream is streams[-1]
                with nullcontext() if syncs_gradients else self.accelerator.no_sync(self.ddp_objective):
                    self._backward(View(step, stream))

    def _backward(self, view: View) -> None:
        loss = self.ddp_objective(view)
        for hook in self.hooks:
            hook.before_backward(view)
        (loss * (view.step.batch_size(view.stream) / view.stream.batch)).backward()

    def _call_hooks(self, call: Callable[[Hook], None]) -> None:
        """Only the main rank writes files, so what fails there must stop the others too."""
        with self.ranks.sync_errors():
            for hook in self.hooks:
                call(hook)

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def _summarise(self, steps: list[Step]) -> StepResult:
        """Means over the micro-batches and ranks, with one all-reduce and the step's one wait for the device."""
        losses = [item for step in steps for item in step.own_losses.items()]
        metrics = [item for step in steps for item in step.own_metrics.items()]
        vote = torch.full((), any(hook.wants_stop() for hook in self.hooks), device=self.ranks.device)
        values = iter(self.ranks.mean([vote, *(value for _, value in losses + metrics)]).tolist())
        self.should_stop |= next(values) > 0

        def means(items: list[tuple[Tag, Tensor]]) -> dict[Tag, float]:
            by_tag = defaultdict(list)
            for tag, _ in items:
                by_tag[tag].append(next(values))
            return {tag: sum(each) / len(each) for tag, each in by_tag.items()}

        return StepResult(means(losses), means(metrics), steps[-1].pictures)
