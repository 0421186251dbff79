"""`--compile`: each part of the network is one graph for each shape of input, and so is each loss."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from torch import nn

from perception.models.network import Network
from perception.ranks import Ranks
from perception.training.objective import Objective
from perception.training.terms.base import Term

# Shapes are fixed within a stream. With torch's own random numbers, dropout draws what it does in eager mode.
SETTINGS: dict[str, Any] = {"dynamic": False, "options": {"fallback_random": True}}


def compile_objective(objective: Objective, ranks: Ranks) -> None:
    """In place, so that weights keep their names. Where nothing compiles, it warns and changes nothing."""
    compiler = partial(torch.compile, **SETTINGS)
    try:
        compiler(lambda x: 2 * x + 1)(torch.zeros(8, device=ranks.device))
    except torch._dynamo.exc.TorchDynamoException as error:
        cause = str(error).strip().splitlines()[0]
        print(f"warning: --compile is ignored, since this machine cannot compile. {cause}", file=sys.stderr)
        return
    torch._dynamo.config.recompile_limit = 256  # streams differ in size, and passes in style and gradients
    torch._dynamo.config.optimize_ddp = False  # it would cut up the graphs of all streams, and only the last syncs
    torch._functorch.config.donated_buffer = False  # inspection goes backwards through a graph more than once
    torch._functorch.config.backward_pass_autocast = "off"
    for part in _parts(objective):
        part.compile(**SETTINGS)
    objective.compiler = compiler


def _parts(module: nn.Module) -> Iterator[nn.Module]:
    """The modules that terms call. A network is called part by part, since terms share what each part gives."""
    for child in module.children():
        if isinstance(child, Network | Term | nn.ModuleDict | nn.ModuleList):
            yield from _parts(child)
        else:
            yield child
