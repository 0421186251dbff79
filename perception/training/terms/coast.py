"""CoaST's cooperative self-training."""

import copy
import math
from collections import defaultdict
from typing import NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from perception.config.run import AGNOSTIC, Config
from perception.config.terms import CoastConfig
from perception.data.augment import class_mix, warp_view
from perception.data.batches import Batch, Need
from perception.data.streams import Stream
from perception.geometry.warping import resize, true_float32
from perception.losses.segmentation import cross_entropy, disagreement, rectification
from perception.models.layers import mixes_images
from perception.models.network import Network
from perception.models.style import Style
from perception.training.recompute import recomputed
from perception.training.terms.base import Loss, Term, class_weights
from perception.training.view import Mask, Outputs, Step, View
from perception_datasets import IGNORE, InputError, class_set
from perception_datasets.catalogue import dataset_classes


class PseudoLabels(NamedTuple):
    labels: Tensor
    counts: Tensor
    """Pixels of each class over all ranks, (K,)."""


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
        # As a submodule, it is checkpointed.
        self.teacher = copy.deepcopy(network).requires_grad_(False).eval()
        self.teacher.depth = None  # it labels with the targets' heads alone
        del self.teacher.heads[f"for_{AGNOSTIC}"]
        if config.precision == "bf16":  # autocast would round these weights anew in every pass
            for layer in self.teacher.modules():
                if isinstance(layer, nn.Linear | nn.Conv2d):
                    layer.bfloat16()
        self.donor = _donor(config, streams) if self.settings.class_mix else None
        self.valid: dict[Stream, Mask] = {}
        self.pseudo_labels: dict[Stream, PseudoLabels] = {}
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
            step.ranks.broadcast(self.teacher.buffers())  # each rank has BatchNorm statistics of its own
        self.valid = {stream: step.mask(_valid(step.batches[stream]["strong_valid"])) for stream in self.streams}
        self.pseudo_labels, self.styles = {}, {}
        if step.weighs("pseudo_labels") or step.weighs("restyled_labels"):
            for streams in self._batched(step, self.teacher):
                self.pseudo_labels |= self._label(step, streams)
        if self.donor and self.donor in step.batches:
            self._paste_source(step, step.batches[self.donor])
        # Every style is read once, from this step's plain images, before any restyled pass.
        for streams in self._batched(step, step.network.encoder) if self._restyles(step) else ():
            images = [step.batches[stream]["strong"] for stream in streams]
            sites = [site.split([len(x) for x in images]) for site in step.network.encoder.style(torch.cat(images))]
            for stream, *style in zip(streams, *sites, strict=True):
                self.styles[stream] = [step.sum_later(step.in_place(stream, site)) for site in style]

    def forward(self, view: View) -> dict[str, Loss]:
        step, valid = view.step, self.valid[view.stream]
        size = valid.where.shape[-2:]
        restyled = [resize(logits, size) for logits in self._restyled_logits(view)]
        plain = resize(view.strong.logits(view.stream.domain), size)
        gaps = [disagreement(plain, logits) for logits in restyled]
        view.show("strong", "image", view.batch["strong"])

        losses = {}
        if self.pseudo_labels:
            labels = self.pseudo_labels[view.stream].labels
            trust = rectification(gaps, self.settings.gamma) if gaps else torch.ones_like(plain[:, 0])
            self._log(view, trust)
            for name, predictions in (("pseudo_labels", [plain]), ("restyled_labels", restyled)):
                if step.weighs(name) and predictions:
                    errors = [cross_entropy(logits, labels, self.by_class) for logits in predictions]
                    losses[name] = Loss(view.partial_mean(trust * _mean(errors), valid))
        if step.weighs("consistency") and gaps:
            losses["consistency"] = Loss(view.partial_mean(_mean(gaps), valid))
        if step.weighs("distillation"):
            gap = disagreement(plain, resize(view.strong.logits(AGNOSTIC), size))
            losses["distillation"] = Loss(view.partial_mean(gap), self.share(view.stream))
        return losses

    def _batched(self, step: Step, module: nn.Module) -> list[list[Stream]]:
        """The targets, in groups that may share a pass through `module`."""
        groups, apart = defaultdict(list), mixes_images(module)
        for stream in self.streams:
            groups[stream if apart else step.batches[stream]["image"].shape[-2:]].append(stream)
        return list(groups.values())

    def _label(self, step: Step, streams: list[Stream]) -> dict[Stream, PseudoLabels]:
        """The teacher labels the weak view, and the labels follow the pixels into the strong one."""
        image = zoomed = torch.cat([step.batches[stream]["image"] for stream in streams])
        if self.settings.teacher_zoom > 1:
            zoomed = F.interpolate(image, scale_factor=self.settings.teacher_zoom, mode="bicubic").clamp(0, 1)
        if self.settings.teacher_mirrors:
            plain, mirrored = (self._teacher_logits(streams, view) for view in (image, zoomed.flip(-1)))
            opinions = [first + second.flip(-1) for first, second in zip(plain, mirrored, strict=True)]
        else:
            opinions = self._teacher_logits(streams, zoomed)
        classes, found = torch.arange(len(self.names), device=image.device), {}
        for stream, logits in zip(streams, opinions, strict=True):
            valid = self.valid[stream].where
            with true_float32(image.device):
                labels = warp_view(logits, step.batches[stream]["strong_warp"]).argmax(1).where(valid, IGNORE)
            found[stream] = PseudoLabels(labels, step.sum_later((labels[..., None] == classes).sum((0, 1, 2))))
        return found

    def _teacher_logits(self, streams: list[Stream], images: Tensor) -> list[Tensor]:
        """For each of `streams`, whose `images` come in one batch, at the size of its pseudo-labels."""
        masks = [self.valid[stream].where for stream in streams]
        levels = [level.split([len(x) for x in masks]) for level in Outputs(self.teacher, images).levels]
        return [
            resize(self.teacher.segment(own, stream.domain), mask.shape[-2:])
            for stream, mask, *own in zip(streams, masks, *levels, strict=True)
        ]

    def _paste_source(self, step: Step, source: Batch) -> None:
        for stream, found in self.pseudo_labels.items() if "labels" in source else ():
            batch = step.batches[stream]
            batch["strong"], labels = class_mix(batch["strong"], found.labels, source["image"], source["labels"])
            self.pseudo_labels[stream] = found._replace(labels=labels)

    def _log(self, view: View, trust: Tensor) -> None:
        labels, counts = self.pseudo_labels[view.stream]
        shares = counts / counts.sum().clamp(min=1)
        for name, share in zip(self.names, shares, strict=True):
            view.log(f"pseudo_share_{name}", share)
        view.log("pseudo_top_share", shares.max())
        view.log("rectification", view.partial_mean(trust, self.valid[view.stream]))
        view.show("pseudo_labels", "labels", labels)
        view.show("rectification", "unit", trust)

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

    def _restyled_logits(self, view: View) -> list[Tensor]:
        """For each partner, those of its head on the strong view in its style."""
        step, image, partners = view.step, view.batch["strong"], self._partners(view)

        def restyled(image: Tensor, partner: Stream) -> Tensor:
            return Outputs(step.network, image, self._style(view, partner)).logits(partner.domain)

        # Every partner's trust enters every loss, so no pass can go backwards before all have gone forwards.
        # All but the last are therefore computed again, one at a time, which keeps memory flat in the targets.
        logits = [recomputed(step.network, restyled, image, partner) for partner in partners[:-1]]
        for partner in partners[-1:]:
            if mixes_images(step.network):
                logits.append(restyled(image, partner))
            else:  # the plain pass shares its launches
                both = Outputs(step.network, torch.cat([image, image]), self._style(view, partner))
                outputs, view.strong = both.halves()
                logits.append(outputs.logits(partner.domain))
        return logits

    def _style(self, view: View, partner: Stream) -> Style:
        """Image b of the uncut batch takes the style of the partner's image b."""
        ranks, style = view.step.ranks, self.styles[partner]
        rows = torch.arange(ranks.index, view.step.batch_size(view.stream), ranks.count, device=ranks.device)
        rows = rows % len(style[0])
        return [site[rows] for site in style]


def _donor(config: Config, streams: list[Stream]) -> Stream:
    """The first source whose labels tell all of the run's classes apart."""
    classes = class_set(config.classes)
    for stream in (stream for stream in streams if stream.is_source and "labels" in stream.offers):
        if stream.settings.stills and dataset_classes(stream.settings.stills, classes).names == classes.names:
            return stream
    raise InputError("coast.class_mix needs a source that is labelled in all of the run's classes.")


def _valid(pixels: Tensor) -> Tensor:
    """The cells, at a quarter of the size, that show only the scene."""
    size = tuple(math.ceil(side / 4) for side in pixels.shape[-2:])
    return resize(pixels[:, None].float(), size)[:, 0] > 0.99


def _mean(maps: list[Tensor]) -> Tensor:
    return maps[0] if len(maps) == 1 else torch.stack(maps).mean(0)
