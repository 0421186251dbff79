"""Now and then, asks the terms for pictures and measures how hard each loss pulls on the encoder."""

import torch
from torch import nn

from perception.training.trainer import Hook
from perception.training.view import Step, View


class Inspection(Hook):
    def __init__(self, every: int) -> None:
        self.every = every

    def before_forward(self, step: Step) -> None:
        is_due = (step.index + 1) % self.every == 0 or step.in_stage + 1 == step.stage.steps
        step.inspect = is_due and step.is_last_micro_batch

    def before_backward(self, view: View) -> None:
        step = view.step
        if not step.inspect:
            return
        view.show("image", "image", view.batch["image"])
        weights = [weight for weight in step.network.trunk.parameters() if weight.requires_grad]
        for name, loss in view.weighted_losses.items():
            if step.weighs(name) and weights:
                gradients = torch.autograd.grad(loss, weights, retain_graph=True, materialize_grads=True)
                mean_square = step.ranks.sum(nn.utils.get_total_norm(gradients) ** 2) / step.ranks.count
                view.log(f"pull_{name}", mean_square.sqrt())
