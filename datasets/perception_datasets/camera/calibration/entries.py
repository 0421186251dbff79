"""A calibration's named values, whatever syntax they were written in."""

import re
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np

Value: TypeAlias = "str | list[Value] | Entries"
"""Numbers stay text until they are asked for, so that a bad one is blamed on its key."""

BLANK = ("", "null", "none", "~")
_LARGEST = 1e9


def plain(name: str) -> str:
    """Tools spell one name as camera_matrix, cameraMatrix or Camera-Matrix."""
    return re.sub(r"[-_ ]", "", name.lower())


class Entries:
    """Keys and values in the file's order. A key may repeat, and those that are looked up count as read."""

    def __init__(self, pairs: Iterable[tuple[str, Value]]) -> None:
        self.pairs = list(pairs)
        self._keys = [plain(key) for key, _ in self.pairs]
        self._read: set[str] = set()

    def has(self, *names: str) -> bool:
        return any(plain(name) in self._keys for name in names)

    def find(self, *names: str) -> list[tuple[str, Value]]:
        """The entries under any of `names` that are not left blank."""
        self._read.update(map(plain, names))
        found = (pair for name in map(plain, names) for key, pair in self._keyed() if key == name)
        return [(key, value) for key, value in found if value != [] and text_of(value) not in BLANK]

    def unread(self) -> list[tuple[str, Value]]:
        return [pair for key, pair in self._keyed() if key not in self._read]

    def without(self, *names: str) -> "Entries":
        dropped = set(map(plain, names))
        return Entries(pair for key, pair in self._keyed() if key not in dropped)

    def over(self, defaults: "Entries") -> "Entries":
        """These entries, and those of `defaults` that they lack."""
        return Entries(self.pairs + defaults.without(*self._keys).pairs)

    def sections(self, *names: str) -> "Entries":
        """The entries inside those of `names`."""
        return Entries(pair for _, value in self.find(*names) if isinstance(value, Entries) for pair in value.pairs)

    def numbers(self, *names: str, count: int | None = None) -> list[float]:
        """Those under `names`, which are synonyms and must agree. None of them need be there."""
        found = [(key, numbers_of(key, value, count)) for key, value in self.find(*names)]
        return agreed(found)

    def number(self, *names: str) -> float | None:
        return next(iter(self.numbers(*names, count=1)), None)

    def required(self, *names: str, count: int = 1) -> list[float]:
        if found := self.numbers(*names, count=count):
            return found
        raise ValueError(f"expected {count} number(s) under {names[0]}, but there are none.")

    def _keyed(self) -> Iterator[tuple[str, tuple[str, Value]]]:
        return zip(self._keys, self.pairs, strict=True)


def entries_of(**values: object) -> Entries:
    """From numbers, lists of numbers and words."""
    return Entries((key, " ".join(map(str, np.ravel(np.array(value))))) for key, value in values.items())


def agreed(statements: list[tuple[str, list[float]]]) -> list[float]:
    """The first of several statements of one quantity. The others may be rounded."""
    if not statements:
        return []
    (name, first), *others = statements
    for other, numbers in others:
        if len(numbers) != len(first) or not np.allclose(numbers, first, rtol=1e-4, atol=1e-5):
            raise ValueError(f"{name} gives {_brief(first)}, but {other} gives {_brief(numbers)}. Keep one of them.")
    return first


def text_of(value: Value) -> str | None:
    return value.strip().lower() if isinstance(value, str) else None


def words_of(value: Value) -> list[str]:
    """Every word in a value, row by row. Of a matrix, those of its data."""
    if isinstance(value, str):
        return value.split()
    if isinstance(value, Entries):
        value = [inner for _, inner in (value.find("data") if value.has("data") else value.pairs)]
    return [word for inner in value for word in words_of(inner)]


def numbers_of(key: str, value: Value, count: int | None = None) -> list[float]:
    if isinstance(value, Entries) and not value.has("data"):
        raise ValueError(f"expected numbers under {key}, but it holds the entries {_brief(list(dict(value.pairs)))}.")
    found = [_number(key, word) for word in words_of(value)]
    if count is not None and len(found) != count:
        raise ValueError(f"expected {count} number(s) under {key}, but found {len(found)}: {_brief(found)}.")
    return found


def _number(key: str, word: str) -> float:
    try:
        number = float(word)
    except ValueError:
        hint = " Write decimals with a point, and thousands without a mark." if re.search(r"\d,\d", word) else ""
        raise ValueError(f"expected numbers under {key}, but it holds {_brief(word)}.{hint}") from None
    if not abs(number) < _LARGEST:
        raise ValueError(f"expected finite numbers of a camera's size under {key}, but it holds {_brief(word)}.")
    return number


def _brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 120 else f"{text[:120]}..."
