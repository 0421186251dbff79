"""What one step asks of a GPU, counted without one.

The forward passes and the update run on fake CUDA tensors, which have shapes and types but no values, under CUDA's
autocast. A backward pass needs a real CUDA context, so the step runs a second time on the `meta` device for that.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any, TypeVar
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch._subclasses import FakeTensor, FakeTensorMode
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from perception.benchmark.noise import noise_streams, with_random_weights
from perception.config.run import Config
from perception.data.batches import StreamBatches, load_steps
from perception.models.network import Network
from perception.ranks import Ranks
from perception.training.hooks.guard import Guard
from perception.training.objective import Objective
from perception.training.trainer import Trainer

T = TypeVar("T")
aten = torch.ops.aten
CUDA, META = torch.device("cuda:0"), torch.device("meta")


@dataclass
class Counts:
    """Of one rank. DDP's exchanges of gradients and buffers, and SyncBatchNorm's, are not among them."""

    operators: int = 0
    """Outside backward passes. Views launch nothing, and are left out."""
    backward_operators: int = 0
    all_reduces: int = 0
    host_syncs: int = 0
    """Times that the host waits for the device: to read a value, or for a blocking copy."""
    mixed_devices: int = 0
    """Operators that were given tensors of the host beside those of the device."""
    gathers: int = 0
    """Of Python objects, between the hosts."""


def count_step(config: Config, stage: str, ranks: int = 8, backward: bool = True) -> Counts:
    """An ordinary step of `stage` in bfloat16: not its first, and with no pictures."""
    config = replace(with_random_weights(config), precision="bf16", compile=False, workers=0, accumulate=1)
    streams = noise_streams(config, lambda batch: max(batch, ranks))
    objective = Objective(config, Network.for_run(config, pretrained=False), streams)
    loading = _CountingRanks(ranks, torch.device("cpu"), Counts())
    (batches,) = next(load_steps(objective.needs(config.stages[stage]), config, range(1), loading))

    counts = _count(config, stage, objective, batches, _CountingRanks(ranks, CUDA, Counts()))
    if backward:
        whole = _count(config, stage, objective, batches, _CountingRanks(ranks, META, Counts()))
        counts.backward_operators = whole.backward_operators
        counts.host_syncs = max(counts.host_syncs, whole.host_syncs)
        counts.mixed_devices = max(counts.mixed_devices, whole.mixed_devices)
    return counts


def _count(config: Config, stage: str, objective: Objective, batches: StreamBatches, ranks: "_CountingRanks") -> Counts:
    counts, device = ranks.counts, ranks.device
    with _pretending(device):
        _move(objective, device)
        batches = {stream: tree_map_only(Tensor, lambda x: _like(x, device), y) for stream, y in batches.items()}
        trainer = Trainer(config, objective, _Accelerator(device), ranks, [Guard(config.guards, {})])
        trainer.begin_stage(stage)
        trainer.step = trainer.stage_steps.start + 1
        if device == CUDA:  # stand-ins for the gradients, and the optimisers' state
            for weight in objective.parameters():
                weight.grad = torch.empty_like(weight) if weight.requires_grad else None
            with _StandIns(Counts(), device):
                trainer.optimisers.step()
        counts.gathers = 0
        skipped = (objective, "zero_grad") if device == CUDA else (trainer.optimisers, "step")
        with patch.object(*skipped), _StandIns(counts, device), _Counter(counts, device):
            trainer.train_step(iter([[batches]]))
    return counts


class _Counter(TorchDispatchMode):
    def __init__(self, counts: Counts, device: torch.device) -> None:
        super().__init__()
        self.counts, self.device = counts, device

    def __torch_dispatch__(self, func: Any, _types: object, args: tuple = (), kwargs: dict | None = None) -> Any:
        counts, kwargs = self.counts, kwargs or {}
        if func.namespace == "prim":
            return func(*args, **kwargs)
        if torch._C._current_graph_task_id() >= 0:
            counts.backward_operators += not func.is_view
        else:
            counts.operators += not func.is_view
        if func is aten._local_scalar_dense.default and args[0].device == self.device:
            counts.host_syncs += 1
            return False if args[0].dtype == torch.bool else 1
        devices = {x.device for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor) and (x.ndim or not x.is_cpu)}
        if func is aten._to_copy.default:
            counts.host_syncs += kwargs.get("device", args[0].device) != args[0].device and not kwargs.get(
                "non_blocking"
            )
        elif func is aten.copy_.default:
            counts.host_syncs += args[0].device != args[1].device and not any(args[2:])
        elif len(devices) > 1:
            counts.mixed_devices += 1
            args, kwargs = tree_map_only(Tensor, lambda x: x.to(self.device), (args, kwargs))
        return func(*args, **kwargs)


class _StandIns(TorchFunctionMode):
    """For the calls that need values, or a real GPU."""

    def __init__(self, counts: Counts, device: torch.device) -> None:
        super().__init__()
        self.counts, self.device = counts, device

    def __torch_function__(self, func: Callable, _types: object, args: tuple = (), kwargs: dict | None = None) -> Any:
        if func is torch._C.TensorBase.tolist and args[0].device == self.device:
            self.counts.host_syncs += 1
            return [0.5] * len(args[0])
        if func is F.scaled_dot_product_attention:  # with no GPU to ask, torch would not choose the fused kernel
            return aten._scaled_dot_product_flash_attention(*args[:3])[0]
        if func is torch._fused_sgd_:
            self.counts.operators += 1
            return None
        if self.device == CUDA and func is Tensor.backward:
            return None
        if self.device == CUDA and func is torch.autograd.grad:
            return [x.detach() for x in args[1]]
        return func(*args, **(kwargs or {}))


class _CountingRanks(Ranks):
    """The first of `count` ranks."""

    def __init__(self, count: int, device: torch.device, counts: Counts) -> None:
        super().__init__(device=device)
        self.count, self.counts = count, counts

    def sum(self, values: Tensor) -> Tensor:
        self.counts.all_reduces += 1
        return values.detach().clone()

    def broadcast(self, tensors: Iterable[Tensor]) -> None:
        self.counts.all_reduces += len(list(tensors))

    def gather(self, value: T) -> list[T]:
        self.counts.gathers += 1
        return [value] * self.count


class _Accelerator:
    """What the trainer asks of Accelerate, less DDP."""

    def __init__(self, device: torch.device) -> None:
        self.device = device

    def autocast(self) -> AbstractContextManager:
        return torch.autocast(self.device.type, torch.bfloat16)

    def prepare_model(self, module: nn.Module) -> Callable:
        def forward(*args: object) -> object:
            with self.autocast():
                return module(*args)

        return forward

    def no_sync(self, _module: object) -> AbstractContextManager:
        return nullcontext()


@contextmanager
def _pretending(device: torch.device) -> Iterator[None]:
    with ExitStack() as stack:
        if device == META:  # it has no autocast
            stack.enter_context(patch("torch.autocast", lambda *_args, **_kwargs: nullcontext()))
        else:
            stack.enter_context(patch("torch.cuda.is_bf16_supported", lambda: True))
            stack.enter_context(patch("torch.cuda.amp.common.amp_definitely_not_available", lambda: False))
            stack.enter_context(patch("torch.utils._foreach_utils._foreach_supported_types", [FakeTensor]))
            stack.enter_context(patch.object(FakeTensor, "tolist", Tensor.tolist))
            stack.enter_context(FakeTensorMode(allow_non_fake_inputs=True))
        yield


def _like(x: Tensor, device: torch.device) -> Tensor:
    dtype = torch.float32 if device == META and x.is_floating_point() else x.dtype
    return torch.empty_strided(x.shape, x.stride(), dtype=dtype, device=device)


def _move(objective: nn.Module, device: torch.device) -> None:
    """`Module.to` would start CUDA."""
    for module in objective.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            setattr(module, name, nn.Parameter(_like(weight, device), weight.requires_grad))
        for name, buffer in list(module.named_buffers(recurse=False)):
            setattr(module, name, _like(buffer, device))
