"""CoaST's cooperative self-training."""

import copy
import math
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from perception.config.run import AGNOSTIC, Config
from perception.config.terms import CoastConfig
from perception.data.augment import warp_view
from perception.data.batches import Need
from perception.data.streams import Stream
from perception.geometry.warping import resize
from perception.losses.segmentation import cross_entropy, disagreement, rectification
from perception.models.network import Network
from perception.models.style import Style
from perception.training.recompute import recomputed
from perception.training.terms.base import Loss, Term, class_weights
from perception.training.view import Outputs, Step, View
from perception_datasets import IGNORE, InputError, class_set


class Coast(Term):
    """For target i, on its strong view at a quarter of its size:

    - `pseudo_labels`: head i learns the teacher's labels, weighted by the rectification;
    - `restyled_labels`: so does head j, on the same image in the style of target j;
    - `consistency`: that restyled prediction is pulled towards the plain one;
    - `distillation`: the agnostic head is pulled towards head i.
    """

    losses = ("pseudo_labels", "restyled_labels", "consistency", "distillation")
    requires = "a target, and segmentation heads"

    def __init__(self, config: Config, network: Network, streams: list[Stream]) -> None:
        super().__init__(config, network, streams)
        for name, stage in config.stages.items():
            own = {loss for loss in self.losses if stage.weights.get(loss)}
            if len(self.streams) == 1 and own and own <= {"restyled_labels", "consistency"}:
                raise InputError(f"Stage {name} weighs {' and '.join(sorted(own))}, which needs two targets.")
        self.settings: CoastConfig = config.coast
        self.seed = config.seed
        self.names = class_set(config.classes).names
        self.by_class = torch.nn.Buffer(class_weights(config, config.coast.class_weights), persistent=False)
        # As a submodule it is checkpointed, and DDP gives every rank the BatchNorm statistics of rank 0's.
        self.teacher = copy.deepcopy(network).requires_grad_(False).eval()
        self.teacher.depth = None  # it labels with the targets' heads alone
        del self.teacher.heads[f"for_{AGNOSTIC}"]
        self.styles: dict[Stream, Style] = {}

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.teacher.eval()
        return self

    def takes(self, stream: Stream, network: Network) -> bool:
        return stream.is_primary and not stream.is_source and bool(network.head_names)

    def needs(self, stream: Stream) -> set[Need]:
        return {"strong"}

    def prepare(self, step: Step) -> None:
        if step.micro_batch == 0 and step.in_stage % self.settings.refresh_every == 0:
            self.teacher.load_state_dict(step.network.state_dict(), strict=False)
        # Every style is read once, from this step's plain images, before any restyled pass.
        self.styles = {}
        for stream in self.streams if self._restyles(step) else ():
            style = step.network.encoder.style(step.batches[stream]["strong"])
            self.styles[stream] = [step.all_gather(stream, site) for site in style]

    def forward(self, view: View) -> dict[str, Loss]:
        step = view.step
        size = tuple(math.ceil(side / 4) for side in view.batch["strong"].shape[-2:])
        valid = resize(view.batch["strong_valid"][:, None].float(), size)[:, 0] > 0.99
        # Every partner's trust enters every loss, so no pass can go backwards before all have gone forwards.
        # All but the last are therefore computed again, one at a time, which keeps memory flat in the targets.
        image, partners = view.batch["strong"], self._partners(view)
        restyled = [recomputed(step.network, self._restyled, view, image, partner) for partner in partners[:-1]]
        restyled += [self._restyled(view, image, partner) for partner in partners[-1:]]
        restyled = [resize(logits, size) for logits in restyled]
        plain = resize(view.strong.logits(view.stream.domain), size)
        gaps = [disagreement(plain, logits) for logits in restyled]
        view.show("strong", "image", view.batch["strong"])

        losses = {}
        if step.weighs("pseudo_labels") or step.weighs("restyled_labels"):
            labels = self._pseudo_labels(view, size, valid)
            trust = rectification(gaps, self.settings.gamma) if gaps else torch.ones_like(plain[:, 0])
            view.log("rectification", view.mean(trust, valid))
            view.show("rectification", "unit", trust)
            for name, predictions in (("pseudo_labels", [plain]), ("restyled_labels", restyled)):
                if step.weighs(name) and predictions:
                    errors = torch.stack([cross_entropy(logits, labels, self.by_class) for logits in predictions])
                    losses[name] = Loss(view.mean(trust * errors.mean(0), valid))
        if step.weighs("consistency") and gaps:
            losses["consistency"] = Loss(view.mean(torch.stack(gaps).mean(0), valid))
        if step.weighs("distillation"):
            gap = disagreement(plain, resize(view.strong.logits(AGNOSTIC), size))
            losses["distillation"] = Loss(view.mean(gap), self.share(view.stream))
        return losses

    def _restyles(self, step: Step) -> bool:
        rectifies = step.weighs("pseudo_labels") and self.settings.gamma > 0
        return len(self.streams) > 1 and (rectifies or step.weighs("restyled_labels") or step.weighs("consistency"))

    def _partners(self, view: View) -> list[Stream]:
        if not self.styles:
            return []
        position = self.streams.index(view.stream)
        others = self.streams[position + 1 :] + self.streams[:position]
        if self.settings.partners == "all":
            return others
        # One shift for all targets, so that each also serves as a partner exactly once.
        return [others[np.random.default_rng([self.seed, view.step.index]).integers(len(others))]]

    def _restyled(self, view: View, image: Tensor, partner: Stream) -> Tensor:
        """Image b takes the style of the partner's image b, and goes through the partner's head."""
        ranks = view.step.ranks
        rows = torch.arange(len(image), device=image.device) * ranks.count + ranks.index
        style = [site[rows % len(site)] for site in self.styles[partner]]
        return Outputs(view.step.network, image, style).logits(partner.domain)

    @torch.no_grad()
    def _pseudo_labels(self, view: View, size: tuple[int, ...], valid: Tensor) -> Tensor:
        """The teacher labels the weak view, and the labels follow the pixels into the strong one."""
        image = view.batch["image"]
        if self.settings.teacher_zoom > 1:
            image = F.interpolate(image, scale_factor=self.settings.teacher_zoom, mode="bicubic").clamp(0, 1)
        logits = resize(self.teacher(image, None, view.stream.domain)["logits"], size)
        labels = warp_view(logits, view.batch["strong_warp"]).argmax(1).where(valid, IGNORE)
        classes = torch.arange(len(self.names), device=labels.device)
        counts = view.step.ranks.sum((labels[..., None] == classes).sum((0, 1, 2)))
        shares = counts / counts.sum().clamp(min=1)
        for name, share in zip(self.names, shares, strict=True):
            view.log(f"pseudo_share_{name}", share)
        view.log("pseudo_top_share", shares.max())
        view.show("pseudo_labels", "labels", labels)
        return labels
