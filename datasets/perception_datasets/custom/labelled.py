"""A user's own labelled data: `images/` and, at the same paths below `masks/`, their ids or colours."""

import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from perception_datasets import ClassSet, Field, InputError, Reader, Sample, Size
from perception_datasets.camera import same_shape, size_of, size_text
from perception_datasets.custom.masks import MaskDecoder
from perception_datasets.custom.preprocessing import Preprocessor
from perception_datasets.io.listing import list_media
from perception_datasets.io.photos import read_photo
from perception_datasets.io.video import is_video


def find_pictures(folder: Path, layout: str = "A labelled folder holds images/ and masks/.") -> dict[str, Path]:
    """By their path below `folder`, without suffix. `layout` is the advice if there are none."""
    pictures: dict[str, Path] = {}
    for path in list_media(folder) if folder.is_dir() else ():
        # macOS and other systems spell an accent in different ways.
        key = unicodedata.normalize("NFC", path.relative_to(folder).with_suffix("").as_posix())
        if not is_video(path) and pictures.setdefault(key, path) != path:
            raise InputError(f"{pictures[key]} and {path} differ only in their suffix. Keep one.")
    if not pictures:
        raise InputError(f"Expected pictures in {folder}, but found none. {layout}")
    return pictures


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
        self._decode = MaskDecoder(table, classes, root)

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
        labels = self._decode(mask) if "labels" in fields else None
        if labels is not None and not same_shape(size := size_of(image), found := size_of(labels)):
            raise InputError(f"{path} is {size_text(size)} when upright, but {mask} is {size_text(found)}.")
        sample = self._preprocess(image, path, labels)
        return Sample(sample.image, labels=sample.labels, visible=sample.visible if "visible" in fields else None)

    def sample(self, index: int, fields: Collection[Field], size: Size) -> Sample:
        return self.original(index, fields).fitted(size)
