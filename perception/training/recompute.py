"""Trading a second forward pass for the memory of its activations."""

from collections.abc import Callable
from contextlib import nullcontext

from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from torch.utils.checkpoint import checkpoint


def recomputed(network: nn.Module, forward: Callable[..., Tensor], *arguments: object) -> Tensor:
    """`forward(*arguments)`, which runs again in the backward pass. The `network`'s BatchNorm counts it once.

    One argument must be a tensor, from whose device torch learns which random state to replay for dropout.
    """
    return checkpoint(forward, *arguments, use_reentrant=False, context_fn=lambda: (nullcontext(), _Uncounted(network)))


class _Uncounted:
    """A class, since each backward pass through a retained graph enters it anew."""

    def __init__(self, network: nn.Module) -> None:
        self.momenta = {norm: norm.momentum for norm in network.modules() if isinstance(norm, _BatchNorm)}

    def __enter__(self) -> None:
        for norm in self.momenta:
            norm.momentum = 0.0

    def __exit__(self, *_error: object) -> None:
        for norm, momentum in self.momenta.items():
            norm.momentum = momentum
