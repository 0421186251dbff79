import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from perception.models import winograd
from perception.models.winograd import WinogradConv, use_winograd


@given(st.integers(0, 99), st.integers(1, 3), st.sampled_from(["zeros", "reflect"]), st.booleans())
def test_values_and_gradients_equal_the_plain_convolutions(seed, rate, padding, bias):
    torch.manual_seed(seed)
    plain = nn.Conv2d(128, 136, 3, padding=rate, dilation=rate, padding_mode=padding, bias=bias)
    use_winograd(fast := copy.deepcopy(plain))
    x = torch.randn(3, 128, 24 - seed % 4, 24 - seed // 25, requires_grad=True)
    expected, found = plain(x).relu_(), fast(x)
    assert not torch.equal(found.relu(), expected), "the fast path was not taken"
    downstream = torch.randn_like(expected)
    for ours, theirs in zip(
        (found.relu(), *torch.autograd.grad(found, [x, *fast.parameters()], downstream)),
        (expected, *torch.autograd.grad(plain(x), [x, *plain.parameters()], downstream)),
        strict=True,
    ):
        assert (ours - theirs).norm() < 1e-5 * theirs.norm()


@pytest.mark.parametrize("options", [{"stride": 2}, {"groups": 2}, {"padding": 0}, {"dilation": (1, 2)}])
def test_other_convolutions_are_left_alone(options):
    model = nn.Sequential(nn.Conv2d(128, 128, 3, **{"padding": 1} | options), nn.Conv2d(128, 128, 3, padding=1))
    names = list(model.state_dict())
    use_winograd(model)
    assert [type(conv) for conv in model] == [nn.Conv2d, WinogradConv] and list(model.state_dict()) == names


def test_bfloat16_is_left_to_torch(monkeypatch):
    monkeypatch.setattr(winograd, "MIN_TILES", 1)
    use_winograd(conv := nn.Conv2d(128, 128, 3, padding=1))
    with torch.autocast("cpu"):
        assert conv(torch.ones(1, 128, 8, 8)).dtype == torch.bfloat16
