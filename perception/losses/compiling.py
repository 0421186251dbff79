"""Losses that run compiled when training asks for it, and as they are written otherwise."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import ParamSpec, TypeVar

import torch

P = ParamSpec("P")
T = TypeVar("T")
Compiler = Callable[[Callable], Callable]

_compiler: ContextVar[Compiler | None] = ContextVar("compiler", default=None)


def compilable(loss: Callable[P, T]) -> Callable[P, T]:
    """Marks a pure function of tensors, whose other arguments are the same at every step."""
    compiled = cache(lambda compiler: compiler(loss))

    @wraps(loss)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        compiler = None if torch.compiler.is_compiling() else _compiler.get()
        return (compiled(compiler) if compiler else loss)(*args, **kwargs)

    return run


@contextmanager
def compiled_losses(compiler: Compiler | None) -> Iterator[None]:
    token = _compiler.set(compiler)
    try:
        yield
    finally:
        _compiler.reset(token)
