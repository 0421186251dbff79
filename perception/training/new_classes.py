"""The first weights of a class that a trained network lacks, fitted to the labelled frames before training.

A trained head's logits lie several nats above a fresh one's. At the rates that suit trained weights, a class that
only a few frames show would not close that gap in a whole run.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from perception import runs
from perception.config.run import Config
from perception.data.streams import Stream
from perception.models.network import Network
from perception.training.starting import last_layer
from perception_datasets import IGNORE, ClassSet, class_set, evenly_spaced, resize_map
from perception_datasets.catalogue import dataset_classes

SEARCHED, FITTED = 200, 24
"""Of each source, how many frames are searched for the new classes, and how many of those are used."""
EVERY = 3
"""One in this many cells of a frame is used."""
POSITIVE_WEIGHT = 4.0
DECAY = 0.01
"""On the squared change of a class's weights, against a loss per pixel of that class."""


class Example(NamedTuple):
    level: Tensor
    """What the heads read of one frame, (1, C, h, w)."""
    labels: Tensor
    """(h * w,)."""
    knows: list[int]
    """The new classes that its source tells from the rest."""


def fit_new_classes(config: Config, network: Network, streams: list[Stream]) -> None:
    """A logistic regression for each new class and head, against the other classes. Their weights stay as they are."""
    if config.init_from is None or not network.head_names:
        return
    classes = class_set(config.classes)
    earlier = class_set(runs.run_config(runs.find_run(config.init_from)).classes).contents
    new = [index for index, x in enumerate(classes.contents) if classes.is_new(index) and x not in earlier]
    outputs = {index: config.model.predicted_classes(classes).contents.index(classes.contents[index]) for index in new}
    network.eval()
    examples = [each for stream in streams if new for each in _examples(config, network, stream, classes, new)]
    for head in network.heads.values():
        for index, output in outputs.items():
            if taught := [each for each in examples if index in each.knows]:
                labels = torch.cat([each.labels[::EVERY] for each in taught])
                features, logits = (x[labels != IGNORE] for x in _read_head(head, taught))
                rivals = [other for other in range(logits.shape[1]) if other not in outputs.values()]
                margin = logits[:, output] - logits[:, rivals].logsumexp(1)
                _fit(last_layer(head)[1], output, features, margin, labels[labels != IGNORE] == index)
    network.train()


@torch.no_grad()
def _examples(config: Config, network: Network, stream: Stream, classes: ClassSet, new: list[int]) -> Iterator[Example]:
    """Frames that show a new class come first."""
    if not stream.is_source or "labels" not in stream.offers or stream.settings.stills is None:
        return
    told = dataset_classes(stream.settings.stills, classes)
    if not (knows := [index for index in new if classes.contents[index] in told.contents]):
        return
    reader, size, device = stream.reader, stream.settings.size, network.encoder.mean.device
    frames = evenly_spaced(len(reader), SEARCHED)
    frames.sort(key=lambda index: not np.isin(reader.labels(index), knows).any())
    for index in frames[:FITTED]:
        sample = reader.sample(index, {"labels"}, size)
        assert sample.labels is not None
        image = torch.tensor(sample.image, device=device).permute(2, 0, 1)[None] / 255
        with torch.autocast(device.type, torch.bfloat16, enabled=config.precision == "bf16"):
            level = network.pyramid(network.encoder(image))[network.pyramid.semantic].float()
        labels = resize_map(sample.labels, (level.shape[3], level.shape[2]))
        yield Example(level, torch.tensor(labels, device=device).flatten(), knows)


@torch.no_grad()
def _read_head(head: nn.Module, examples: list[Example]) -> tuple[Tensor, Tensor]:
    """What enters the head's last layer (N, C), and its logits (N, K)."""
    rows: list[list[Tensor]] = []

    def note(_: nn.Module, inputs: tuple[Tensor, ...], logits: Tensor) -> None:
        rows.append([maps[0].flatten(1).T[::EVERY].clone() for maps in (inputs[0], logits)])

    with last_layer(head)[1].register_forward_hook(note):
        for example in examples:
            head(example.level)
    features, logits = map(torch.cat, zip(*rows, strict=True))
    return features, logits


def _fit(layer: nn.Conv2d, output: int, features: Tensor, margin: Tensor, is_class: Tensor) -> None:
    """Changes one output of `layer`, so that its `margin` (N,) over the other classes is positive where `is_class`."""
    if is_class.all() or not is_class.any():
        return
    weight, bias = (features.new_zeros(shape, requires_grad=True) for shape in (features.shape[1:], ()))
    optimiser = torch.optim.LBFGS([weight, bias], max_iter=60, line_search_fn="strong_wolfe")
    pixel_weights = torch.where(is_class, POSITIVE_WEIGHT, 1.0) / is_class.sum()

    def loss() -> Tensor:
        optimiser.zero_grad()
        margins = margin + features @ weight + bias * (layer.bias is not None)
        error = F.binary_cross_entropy_with_logits(margins, is_class.float(), pixel_weights, reduction="sum")
        (total := error + DECAY * weight.square().sum()).backward()
        return total.detach()

    optimiser.step(loss)
    with torch.no_grad():
        layer.weight[output, :, 0, 0] += weight
        if layer.bias is not None:
            layer.bias[output] += bias
