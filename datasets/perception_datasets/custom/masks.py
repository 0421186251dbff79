"""From a user's masks of ids or colours to class indices."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps

from perception_datasets import IGNORE, ClassSet, InputError
from perception_datasets.io.photos import open_photo, read_photo


def usual_table(mask: Path, classes: ClassSet) -> dict[str, str] | None:
    """The classes' own colours if `mask` is in colour, with black ignored. None stands for class indices."""
    with open_photo(mask) as opened:
        if len(opened.getbands()) == 1 or not np.ptp(read_photo(mask), axis=-1).any():
            return None
    return {"(0, 0, 0)": "ignore"} | dict(zip(map(str, classes.colours), classes.names, strict=True))


def _code(value: str) -> tuple[bool, int]:
    """Whether a key of the table is a colour, and the id or the colour as one number."""
    if re.fullmatch(r"#[0-9a-fA-F]{6}", value):
        return True, int(value[1:], 16)
    numbers = list(map(int, re.findall(r"\d+", value))) if re.fullmatch(r"[\d,\s()\[\]]+", value) else []
    if len(numbers) == 3 and max(numbers) < 256:
        return True, int.from_bytes(bytes(numbers))
    if len(numbers) == 1:
        return False, numbers[0]
    raise InputError(f"A class table maps an id, '#rrggbb' or 'r, g, b' to a class, but one has the key {value!r}.")


class MaskDecoder:
    """`table` gives the class of each id or colour in the masks of the folder `root`. By default ids are indices."""

    def __init__(self, table: Mapping[str, str] | None, classes: ClassSet, root: Path) -> None:
        table = table or {str(index): name for index, name in enumerate(classes.names)}
        indices = {"ignore": IGNORE} | {name: index for index, name in enumerate(classes.names)}
        if unknown := [name for name in table.values() if name not in indices]:
            raise InputError(f"The table of {root} names {unknown[0]!r}, but the classes are {', '.join(indices)}.")
        kinds = {_code(value)[0] for value in table}
        if len(kinds) > 1:
            raise InputError(f"The table of {root} mixes ids and colours.")
        self._in_colour = kinds.pop()
        self._table = {} if self._in_colour else {IGNORE: IGNORE}
        self._table |= {_code(value)[1]: indices[name] for value, name in table.items()}

    def __call__(self, path: Path) -> NDArray[np.uint8]:
        codes = self._codes(path)
        present = np.unique(codes)
        if unknown := [code for code in present.tolist() if code not in self._table]:
            value = f"colour #{unknown[0]:06x}" if self._in_colour else f"id {unknown[0]}"
            raise InputError(f"{path} holds the {value}, which its `table` lacks. Map it to a class, or to `ignore`.")
        return np.array([self._table[code] for code in present.tolist()], np.uint8)[np.searchsorted(present, codes)]

    def _codes(self, path: Path) -> NDArray[np.integer]:
        with open_photo(path) as mask:
            if mask.format == "JPEG":
                raise ValueError("JPEG blurs a mask's values. Export the masks again as PNG.")
            if len(mask.getbands()) > 1 and ";16" in str(mask.tile):  # Pillow would keep only the high bytes
                raise ValueError("a mask of 16 bits must have one channel.")
            ImageOps.exif_transpose(mask, in_place=True)
            if not self._in_colour and len(mask.getbands()) == 1:
                return np.asarray(mask).astype(np.int64)
            red, green, blue, _ = np.moveaxis(np.asarray(mask.convert("RGBA")).astype(np.int32), -1, 0)
            if self._in_colour:
                return red << 16 | green << 8 | blue
            if (red != green).any() or (red != blue).any():
                raise ValueError("it is in colour, so its `table` must map colours such as '#804080' to classes.")
            return red
