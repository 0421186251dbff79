"""Everything that has weights, as the one module that DDP wraps."""

from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from perception.config.run import Config, Stage
from perception.data.batches import Need
from perception.data.streams import Stream
from perception.losses.compiling import Compiler, compiled_losses
from perception.models.network import Network
from perception.training.terms import Points, Sfm, weighted_terms
from perception.training.terms.base import Term, UnusableTerm
from perception.training.view import Tag, View
from perception_datasets import InputError


class Objective(nn.Module):
    """The network and the terms. A call computes all losses of one stream, since DDP allows one per backward pass."""

    def __init__(self, config: Config, network: Network, streams: list[Stream]) -> None:
        super().__init__()
        self.network, self.streams = network, streams
        self.compiler: Compiler | None = None
        self.terms = nn.ModuleDict()
        for term in weighted_terms(config):
            try:
                self.terms[term.losses[0]] = term(config, network, streams)
            except UnusableTerm:
                if not _may_rest(term, config):
                    raise
        for name, stage in config.stages.items():
            if stage.steps and not self.needs(stage):
                raise InputError(f"Stage {name} has nothing left to learn from. Give it a source, or other footage.")

    def active(self, stage: Stage) -> list[Term]:
        terms = [term for term in self.terms.values() if isinstance(term, Term)]
        return [term for term in terms if any(stage.weights.get(loss) for loss in term.losses)]

    def needs(self, stage: Stage) -> dict[Stream, frozenset[Need]]:
        """The streams that feed this stage, and what their batches must hold."""
        takers = {stream: [term for term in self.active(stage) if stream in term.streams] for stream in self.streams}
        return {
            stream: frozenset(need for term in terms for need in term.needs(stream))
            for stream, terms in takers.items()
            if terms
        }

    def frozen_norms(self, stage: Stage) -> list[nn.Module]:
        """The encoder's alone. The pose network's input of two frames is unlike any that its statistics came from."""
        norms: list[nn.Module] = [m for m in self.network.encoder.modules() if isinstance(m, _BatchNorm)]
        return norms if stage.batch_norm == "frozen" else []

    def set_modes(self, stage: Stage) -> None:
        self.train()
        for norm in self.frozen_norms(stage):
            norm.eval()

    def forward(self, view: View) -> Tensor:
        """The weighted sum of one stream's losses. Each is also left in `view` and its step."""
        step = view.step
        # DDP exchanges gradients only in a backward pass that reaches a weight, and a term may return no loss.
        total = 0 * next(w for w in self.network.parameters() if w.requires_grad).sum()
        for term in self.active(step.stage):
            if view.stream not in term.streams:
                continue
            with compiled_losses(self.compiler):
                losses = term(view)
            for name, loss in losses.items():
                weight = step.stage.weights.get(name, 0) if name in term.losses else 1
                step.own_losses[Tag(name, view.stream.name)] = loss.value.detach()
                view.weighted_losses[name] = weight * loss.factor * loss.value
                total = total + view.weighted_losses[name]
        return total


def _may_rest(term: type[Term], config: Config) -> bool:
    """Whether the config does offer the term data, which is paused or could not be reconstructed."""
    if term is Points and not config.weighs("points"):  # its stages have no steps
        return True
    has_video = config.model.depth is not None and any(target.video for target in config.targets.values())
    return (term in (Sfm, Points) and has_video) or any(domain.paused for domain in config.domains.values())
