"""Coarser classes from finer ones."""

import math

import torch
from torch import Tensor, nn


class Regroup(nn.Module):
    """Logits (B, inputs, h, w) -> (B, groups, h, w). A group is as likely as all its members together.

    An input that is in no group is left out of the softmax.
    """

    def __init__(self, groups: list[list[int]], inputs: int) -> None:
        super().__init__()
        self.groups, self.inputs = groups, inputs
        self.is_identity = groups == [[index] for index in range(inputs)]
        # Groups are padded to one length, so that a single operation sums them all.
        length = max(map(len, groups))
        members = torch.tensor([group + [-1] * (length - len(group)) for group in groups])
        self.members = nn.Buffer(members.clamp(min=0).flatten(), persistent=False)
        self.is_padding = nn.Buffer(members[..., None, None] < 0, persistent=False)

    def forward(self, logits: Tensor) -> Tensor:
        if self.is_identity:
            return logits
        members = logits.contiguous().index_select(1, self.members)
        if len(self.members) == len(self.groups):
            return members
        return members.unflatten(1, (len(self.groups), -1)).masked_fill(self.is_padding, -math.inf).logsumexp(2)
