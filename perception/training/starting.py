"""The network that a run starts from: timm's weights, the base, or another run's."""

import math
from pathlib import Path

import torch
from torch import Tensor, nn

from perception import runs
from perception.config.run import AGNOSTIC, Config
from perception.config.shared import SHARED
from perception.data.entries import dataset_entries
from perception.models.network import Network
from perception.models.weights import lacks_encoder, with_own_encoder
from perception_datasets import ClassSet, InputError, class_set

HANDICAP = 2.0
"""Nats by which a new class starts below the class that it is part of, so that at first it takes no pixel."""


def build_network(config: Config, resuming: bool = False) -> Network:
    origin = None if resuming or config.init_from is None else runs.find_run(config.init_from)
    network = Network.for_run(config, pretrained=not resuming and (origin is None or lacks_encoder(origin)))
    if origin:
        init_from(origin, config, network)
    return network


def init_from(run: Path, config: Config, network: Network) -> None:
    """Start from another run's network. The head of a target that it lacked starts as its agnostic head."""
    earlier = runs.run_config(run)
    _check_indices(run, earlier, config)
    tensors, notes = runs.load_tensors(run / runs.MODEL)
    if "encoder" in notes:
        tensors = with_own_encoder(tensors, notes, network)
    wanted = {}
    for key in network.state_dict():
        agnostic = f"heads.for_{AGNOSTIC}.{key.split('.', 2)[-1]}" if key.startswith("heads.") else key
        if (value := tensors.get(key, tensors.get(agnostic))) is None:
            advice = f"copy `model` from its {SHARED}" if runs.is_shared(run) else "give it as `base`"
            raise InputError(f"init_from: {run} has another network, without {key}. To take its network too, {advice}.")
        wanted[key] = value
    if network.head_names:
        old, new = (each.model.predicted_classes(class_set(each.classes)) for each in (earlier, config))
        mix, shift = _class_origins(run, old, new)
        for name, head in network.heads.items():
            last = f"heads.{name}.{last_layer(head)[0]}"
            wanted[f"{last}.weight"] = torch.tensordot(mix, wanted[f"{last}.weight"].float(), dims=1)
            if f"{last}.bias" in wanted:
                wanted[f"{last}.bias"] = mix @ wanted[f"{last}.bias"].float() + shift
    runs.load_into(network, wanted, run / runs.MODEL)


def last_layer(head: nn.Module) -> tuple[str, nn.Conv2d]:
    """The 1x1 convolution that gives the head's logits, and its name."""
    return [(name, layer) for name, layer in head.named_modules() if isinstance(layer, nn.Conv2d)][-1]


def earlier_masks(config: Config) -> dict[str, str]:
    """The masks that the starting run stored of the targets that are paused, whose own files may be gone."""
    paused = [name for name, x in config.targets.items() if x.paused and x.mask and x.mask.image]
    if not (paused and config.init_from):
        return {}
    stored = runs.load_tensors(runs.find_run(config.init_from) / runs.MODEL)[1].get("masks", {})
    return {name: stored[name] for name in paused if name in stored}


def _class_origins(run: Path, old: ClassSet, new: ClassSet) -> tuple[Tensor, Tensor]:
    """How each new logit starts: as a mean of the old ones (new, old), plus a shift (new,).

    A class keeps its own, and the parts of a divided class share its probability. A new class starts just below the
    one that it is part of, or else as the mean of all, which never wins.
    """
    mix, shift = torch.zeros(len(new), len(old)), torch.zeros(len(new))
    owners = [old.owner(content) for content in new.contents]
    for index, (name, content, owner) in enumerate(zip(new.names, new.contents, owners, strict=True)):
        touched = [other for other, own in enumerate(old.contents) if own & new.wholes.get(name, content)]
        if owner is not None:
            mix[index, owner], shift[index] = 1, -math.log(owners.count(owner))
        elif name in old.names and not new.is_new(index):
            mix[index, old.names.index(name)] = 1
        elif new.is_new(index) or len(touched) < 2:
            touched = touched or list(range(len(old)))
            mix[index, touched], shift[index] = 1 / len(touched), -HANDICAP * new.is_new(index)
        else:
            joined = ", ".join(old.names[other] for other in touched)
            advice = 'Set `model.head_classes: "19"`, which sums them.' if old.name == "19" else "Keep them apart."
            raise InputError(
                f"init_from: the class {name} joins {joined}, which the heads of {run} predict apart. {advice}"
            )
    return mix, shift


def _check_indices(run: Path, earlier: Config, config: Config) -> None:
    """Masks of class indices keep their meaning only if the classes keep their places."""
    old, new = (class_set(each.classes).names for each in (earlier, config))
    roots = {entry.root for entry in dataset_entries(earlier) if entry.dataset.has_indices}
    for entry in dataset_entries(config):
        if entry.dataset.has_indices and entry.root in roots and new[: len(old)] != old:
            raise InputError(
                f"init_from: the masks of {entry.name} hold the class indices of {run}, and this run numbers its "
                f"classes differently. Give them a `table`, which begins {{0: {old[0]}, 1: {old[1]}}}."
            )
