"""A stage's optimisers. Rates are computed from the step, so there is no scheduler to save or to drift."""

from collections.abc import Mapping
from functools import partial
from itertools import chain

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from perception.config.run import AGNOSTIC, Stage
from perception.training.objective import Objective


def rate_factor(stage: Stage, step: int) -> float:
    """The share of the peak rates at optimiser step `step` of the stage, counted from 0."""
    progress = step / stage.steps
    decay = {"poly": (1 - progress) ** 0.9, "monodevs": 1 - (progress / 2) ** 0.9, "none": 1.0}[stage.decay]
    warmup = min((step + 1) / (stage.warmup_steps + 1), 1)
    return warmup * decay * 0.1 ** sum(step >= drop for drop in stage.drops)


class Optimisers:
    """One optimiser for the network, and Adam for the terms' own networks."""

    def __init__(self, objective: Objective, stage: Stage) -> None:
        self.stage = stage
        network, rates = objective.network, stage.rates
        frozen = {weight for norm in objective.frozen_norms(stage) for weight in norm.parameters()}
        names = {w: name for name, w in objective.named_parameters() if w.requires_grad and w not in frozen}

        def group(module: nn.Module, rate: float) -> dict:
            """Each weight goes to the first group that asks for it, so none is stepped twice."""
            weights = [weight for weight in module.parameters() if weight in names]
            return {"params": weights, "param_names": [names.pop(weight) for weight in weights], "peak": rate}

        groups = [group(network.encoder, rates.encoder)]
        if network.head_names and rates.agnostic_head is not None:
            groups.append(group(network.head(AGNOSTIC), rates.agnostic_head))
        groups.append(group(network, rates.decoders))
        build = partial(torch.optim.SGD, momentum=0.9) if stage.optimiser == "sgd" else torch.optim.AdamW
        self.network = build(groups, weight_decay=stage.weight_decay, fused=True)
        self.terms = torch.optim.Adam([group(objective.terms, rates.terms)], betas=(0.9, 0.99), fused=True)

    def set_rates(self, step: int) -> None:
        for group in self.network.param_groups + self.terms.param_groups:
            group["lr"] = group["peak"] * rate_factor(self.stage, step)

    def gradient_norms(self) -> dict[str, Tensor]:
        device, norms = next(iter(_named_weights(self.network).values())).device, {}
        for name, optimiser in (("network", self.network), ("terms", self.terms)):
            gradients = [weight.grad for weight in _named_weights(optimiser).values() if weight.grad is not None]
            norms[name] = nn.utils.get_total_norm(gradients) if gradients else torch.zeros((), device=device)
        return norms

    def step(self) -> None:
        if self.stage.clip_norm is not None:
            nn.utils.clip_grad_norm_(_named_weights(self.network).values(), self.stage.clip_norm)
        self.network.step()
        self.terms.step()

    def state_dict(self) -> dict[str, dict[str, Tensor]]:
        """The `state` of torch's own state dicts, by the name of each weight in place of its number."""
        state: dict[str, dict[str, Tensor]] = {}
        for optimiser in (self.network, self.terms):
            names = list(_named_weights(optimiser))
            state |= {names[number]: moments for number, moments in optimiser.state_dict()["state"].items()}
        return state

    def load_state_dict(self, state: Mapping[str, Mapping[str, Tensor]]) -> None:
        for optimiser in (self.network, self.terms):
            numbered = {
                number: {key: _laid_out_like(weight, moment) for key, moment in state[name].items()}
                for number, (name, weight) in enumerate(_named_weights(optimiser).items())
                if name in state
            }
            optimiser.load_state_dict(optimiser.state_dict() | {"state": numbered})


def _named_weights(optimiser: Optimizer) -> dict[str, Tensor]:
    pairs = (zip(group["param_names"], group["params"], strict=True) for group in optimiser.param_groups)
    return dict(chain.from_iterable(pairs))


def _laid_out_like(weight: Tensor, moment: Tensor) -> Tensor:
    """Fused optimisers pair elements by address, and a file keeps no memory format."""
    return torch.empty_like(weight).copy_(moment) if moment.shape == weight.shape else moment
