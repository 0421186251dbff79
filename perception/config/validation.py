"""Checking settings against their types, with errors that name the setting."""

from collections.abc import Iterator
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from perception_datasets import InputError

Settings = dict[str, Any]
"""A config, or a part of one, before it is validated."""
STRICT = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


def require(condition: object, rule: str) -> None:
    # Pydantic adds the setting's place in the config to a ValueError.
    if not condition:
        raise ValueError(rule)


def merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


def section(settings: Settings, key: str) -> Settings:
    """The mapping under `key`; an empty one if it is absent or malformed, which validation reports later."""
    return settings[key] if isinstance(settings.get(key), dict) else {}


def validated(kind: Any, value: Any, place: str) -> Any:
    """One setting as a `kind`, ahead of the rest."""
    try:
        # In a list, since pydantic takes no settings for a bare dataclass.
        return TypeAdapter(list[kind], config=STRICT).validate_python([value])[0]
    except ValidationError as error:
        raise InputError("\n".join(["Bad settings:", *explained(error, place)])) from None


def explained(error: ValidationError, place: str | None = None) -> Iterator[str]:
    for fault in error.errors():
        unknown = fault["type"] == "unexpected_keyword_argument"
        reason = "no such setting" if unknown else fault["msg"].removeprefix("Value error, ")
        path = (place, *fault["loc"][1:]) if place else fault["loc"]
        yield f"  {'.'.join(map(str, path)) or 'config'}: {reason}"
