"""A folder to score on: `images/`, the truth at the same paths below `depth/` or `masks/`, and `camera.json`."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from perception_datasets import Camera, ClassSet, Field, InputError, Reader, Size, same_shape, size_of, size_text
from perception_datasets.camera.calibration import read_calibration
from perception_datasets.custom.labelled import find_pictures
from perception_datasets.custom.masks import MaskDecoder, usual_table
from perception_datasets.io.documents import parse_yaml, read_document
from perception_datasets.io.files import read_uint16
from perception_datasets.io.photos import photo_size, read_photo

CAMERA = "camera.json"
TABLE = "table.yaml"
"""The class of each id or colour of the masks."""


class ScoredFolder(Reader):
    """The frames that have a truth: labels in `classes`, or without those, depth.

    Nothing is undistorted. The truth lies on the images' own pixels, as predictions do.
    """

    def __init__(self, root: Path, classes: ClassSet | None) -> None:
        truths = root / ("masks" if classes else "depth")
        layout = f"A scored folder holds images/ and {truths.name}/."
        self._images, self._truths = find_pictures(root / "images", layout), find_pictures(truths, layout)
        if orphans := [path for key, path in self._truths.items() if key not in self._images]:
            raise InputError(f"{orphans[0]} has no image of its name in {root / 'images'}.")
        self.keys = list(self._truths)
        self.offers = frozenset({"labels" if classes else "depth"})
        if (root / CAMERA).exists():
            self._camera = read_calibration(root / CAMERA)
            self.offers |= {"camera"}
        if classes:
            table = _read_table(root / TABLE) or usual_table(self._truths[self.keys[0]], classes)
            self._decode = MaskDecoder(table, classes, root)

    def files(self, index: int, fields: Collection[Field] = ()) -> list[Path]:
        key = self.keys[index]
        return [self._images[key], *([self._truths[key]] if {"labels", "depth"} & set(fields) else ())]

    def image(self, index: int) -> NDArray[np.uint8]:
        return read_photo(self._images[self.keys[index]])

    def camera(self, index: int) -> Camera:
        path = self._images[self.keys[index]]
        size = photo_size(path)
        try:
            return self._camera.at_resolution(size)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def labels(self, index: int) -> NDArray[np.uint8]:
        labels = self._decode(self._truths[self.keys[index]])
        self._check_shape(index, size_of(labels))
        return labels

    def depth(self, index: int) -> NDArray[np.float32]:
        depth = (read_uint16(self._truths[self.keys[index]]) / 256).astype(np.float32)
        self._check_shape(index, size_of(depth))
        return depth

    def _check_shape(self, index: int, found: Size) -> None:
        image, truth = self._images[self.keys[index]], self._truths[self.keys[index]]
        if not same_shape(size := photo_size(image), found):
            raise InputError(f"{image} is {size_text(size)} when upright, but {truth} is {size_text(found)}.")


def _read_table(path: Path) -> dict[str, str] | None:
    if not path.exists():
        return None
    table = parse_yaml(read_document(path), path)
    if not (isinstance(table, dict) and table):
        raise InputError(f"{path} must map ids, or colours in quotes, to classes, as in `0: road`.")
    return {str(value): str(name) for value, name in table.items()}
