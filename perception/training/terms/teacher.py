"""A student learns its teacher's labels and depth for the targets' frames, as if they were a source's."""

from torch import nn

from perception.config.run import AGNOSTIC, Config
from perception.data.batches import Need
from perception.data.streams import Stream
from perception.losses.segmentation import dice_error, enlarged_cross_entropy
from perception.models.network import Network
from perception.training.terms.base import Loss, Term, class_weights
from perception.training.terms.source import SourceDepth
from perception.training.view import Mask, Step, View
from perception_datasets import IGNORE


class TeacherLabels(Term):
    """Cross-entropy with the class weights of `source_labels`, and Dice, on the agnostic and the target's head."""

    losses = ("teacher_labels",)
    requires = "`--teacher RUN` (or base), and segmentation heads in the teacher and the student"

    def __init__(self, config: Config, network: Network, streams: list[Stream]) -> None:
        super().__init__(config, network, streams)
        self.weights = nn.Buffer(class_weights(config, config.source_labels.class_weights), persistent=False)
        self.dice = config.teaching.dice
        self.labelled: dict[Stream, Mask] = {}

    def takes(self, stream: Stream, network: Network) -> bool:
        return stream.is_taught and "labels" in stream.offers and bool(network.head_names)

    def needs(self, stream: Stream) -> set[Need]:
        return {"labels"}

    def prepare(self, step: Step) -> None:
        self.labelled = {stream: step.mask(step.batches[stream]["labels"] != IGNORE) for stream in self.streams}

    def forward(self, view: View) -> dict[str, Loss]:
        labels = view.batch["labels"]
        by_head = [view.weak.logits(head) for head in (AGNOSTIC, view.stream.domain)]
        agnostic, own = (enlarged_cross_entropy(logits, labels, self.weights) for logits in by_head)
        view.show("teacher_labels", "labels", labels)
        error = view.partial_mean(agnostic + own, self.labelled[view.stream])
        for logits in by_head if self.dice else ():
            error = error + self.dice * view.partial_mean(dice_error(logits, labels))
        return {"teacher_labels": Loss(error, self.share(view.stream))}


class TeacherDepth(SourceDepth):
    """With the settings of `source_depth`."""

    losses = ("teacher_depth",)
    requires = "`--teacher RUN` (or base), a target with a camera, and depth decoders in the teacher and the student"

    def takes(self, stream: Stream, network: Network) -> bool:
        return stream.is_taught and "depth" in stream.offers and network.depth is not None
