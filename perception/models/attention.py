"""Attention on a CPU in bfloat16, where the plain formula takes two thirds of the time of torch's fused kernel."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

MAX_TOKENS = 2500
"""The plain formula keeps a weight for every pair of tokens until the backward pass. Beyond this, that is too many."""
CACHED_PAIRS = 1 << 20
"""Heads go in groups of about this many pairs, which stay in the cache."""


def fast_attention(x: Tensor) -> AbstractContextManager:
    """In this block, transformers attend to `x` in the fastest way."""
    is_faster = not torch.compiler.is_compiling() and x.is_cpu and torch.is_autocast_enabled("cpu")
    return _PlainAttention() if is_faster else nullcontext()


class _PlainAttention(TorchFunctionMode):
    def __torch_function__(self, func: Callable, _types: object, args: tuple = (), kwargs: dict | None = None) -> Any:
        kwargs = kwargs or {}
        is_plain = func is F.scaled_dot_product_attention and len(args) == 3 and not _has_options(kwargs)
        if is_plain and args[1].shape[-2] <= MAX_TOKENS:
            return _attend(*args)
        return func(*args, **kwargs)


def _has_options(kwargs: dict) -> bool:
    """Such as a mask, or dropout."""
    return any(isinstance(option, Tensor) or option for option in kwargs.values())


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Each is (B, heads, N, C)."""
    heads = max(CACHED_PAIRS // (queries.shape[-2] * keys.shape[-2]), 1)
    groups = (x.flatten(0, 1).contiguous().split(heads) for x in (queries * queries.shape[-1] ** -0.5, keys, values))
    attended = [(q @ k.mT).softmax(-1) @ v for q, k, v in zip(*groups, strict=True)]
    return torch.cat(attended).unflatten(0, queries.shape[:2])
