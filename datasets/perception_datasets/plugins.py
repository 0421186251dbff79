"""A user's own classes, which a config names as `module:Class`."""

from pkgutil import resolve_name
from typing import TypeVar

from perception_datasets.errors import InputError

T = TypeVar("T")


def import_subclass(name: str, base: type[T]) -> type[T]:
    try:
        found = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"Cannot import {name} ({error}). Is its folder on PYTHONPATH?") from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{name} is not a subclass of {base.__name__}.")
    return found
