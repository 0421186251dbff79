"""A user's own labelled data: `images/` and, at the same paths below `masks/`, their ids or colours."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps

from perception_datasets import IGNORE, ClassSet, Field, InputError, Reader, Sample, Size
from perception_datasets.camera import same_shape, size_of, size_text
from perception_datasets.custom.preprocessing import Preprocessor
from perception_datasets.io.listing import list_media
from perception_datasets.io.photos import open_photo, read_photo
from perception_datasets.io.video import is_video


def find_pictures(folder: Path) -> dict[str, Path]:
    """By their path below `folder`, without suffix."""
    pictures: dict[str, Path] = {}
    for path in list_media(folder) if folder.is_dir() else ():
        # macOS and other systems spell an accent in different ways.
        key = unicodedata.normalize("NFC", path.relative_to(folder).with_suffix("").as_posix())
        if not is_video(path) and pictures.setdefault(key, path) != path:
            raise InputError(f"{pictures[key]} and {path} differ only in their suffix. Keep one.")
    if not pictures:
        raise InputError(f"Expected pictures in {folder}, but found none. A labelled folder holds images/ and masks/.")
    return pictures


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


class Labelled(Reader):
    """Images and labels come undistorted, and what the domain's mask hides is ignored."""

    def __init__(
        self, root: Path, table: Mapping[str, str] | None, classes: ClassSet, preprocess: Preprocessor
    ) -> None:
        self._images, self._masks = find_pictures(root / "images"), find_pictures(root / "masks")
        if lacking := [key for key in self._images if key not in self._masks]:
            raise InputError(f"{len(lacking)} image(s) have no mask. Expected {root / 'masks' / lacking[0]}.png.")
        self.keys, self.offers = list(self._images), (preprocess.offers() - {"camera"}) | {"labels"}
        # Labels need a camera only to be undistorted.
        self._preprocess = preprocess if preprocess.distorts else replace(preprocess, camera=None)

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

    def files(self, index: int, fields: Collection[Field] = ()) -> list[Path]:
        key = self.keys[index]
        return [self._images[key], *([self._masks[key], *self._preprocess.files] if "labels" in fields else ())]

    def image(self, index: int) -> NDArray[np.uint8]:
        return self.original(index, ()).image

    def labels(self, index: int) -> NDArray[np.uint8]:
        labels = self.original(index, {"labels"}).labels
        assert labels is not None
        return labels

    def original(self, index: int, fields: Collection[Field]) -> Sample:
        path, mask = self._images[self.keys[index]], self._masks[self.keys[index]]
        image = read_photo(path)
        labels = self._classes(mask) if "labels" in fields else None
        if labels is not None and not same_shape(size := size_of(image), found := size_of(labels)):
            raise InputError(f"{path} is {size_text(size)} when upright, but {mask} is {size_text(found)}.")
        sample = self._preprocess(image, path, labels)
        return Sample(sample.image, labels=sample.labels, visible=sample.visible if "visible" in fields else None)

    def sample(self, index: int, fields: Collection[Field], size: Size) -> Sample:
        return self.original(index, fields).fitted(size)

    def _classes(self, path: Path) -> NDArray[np.uint8]:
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
