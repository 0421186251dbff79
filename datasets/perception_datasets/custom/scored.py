"""A folder to score on: `images/`, the truth at the same paths below `depth/` or `masks/`, and `camera.json`."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import yaml
from numpy.typing import NDArray
from PIL import ImageFile

from perception_datasets import Camera, ClassSet, Field, InputError, Reader, Size, size_of
from perception_datasets.camera.calibration import read_calibration
from perception_datasets.custom.labelled import check_shape, find_pictures, pair_faults, refuse_pairs
from perception_datasets.custom.masks import TRANSPARENT, MaskDecoder, check_mask_format, table_classes, usual_table
from perception_datasets.io.documents import parse_yaml, read_document
from perception_datasets.io.files import read_uint16, reading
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
        orphans = [path for key, path in self._truths.items() if key not in self._images]
        faults = [f"{path} has no image of its name in {root / 'images'}." for path in orphans]
        pairs = [(self._images[key], path) for key, path in self._truths.items() if key in self._images]
        faults += pair_faults(pairs, check_mask_format if classes else _check_depth_format)
        if faults:
            raise refuse_pairs(root, faults)
        self.keys = list(self._truths)
        self.offers = frozenset({"labels" if classes else "depth"})
        if (root / CAMERA).exists():
            self._camera = read_calibration(root / CAMERA)
            self.offers |= {"camera"}
        if classes:
            table, masks = _read_table(root / TABLE), list(self._truths.values())
            if set(table) <= {TRANSPARENT}:
                table |= usual_table(masks[0], classes)
            self._decode = MaskDecoder(table, classes, root, masks)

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
        path = self._truths[self.keys[index]]
        values = read_uint16(path)
        self._check_shape(index, size_of(values))
        with reading(path):
            _check_unit(values)
        return (values / 256).astype(np.float32)

    def _check_shape(self, index: int, found: Size) -> None:
        image, truth = self._images[self.keys[index]], self._truths[self.keys[index]]
        check_shape(image, photo_size(image), truth, found)


def folder_classes(root: Path, classes: ClassSet) -> ClassSet:
    """`classes` as far as the masks of a scored folder tell them apart."""
    return table_classes(_read_table(root / TABLE), classes, root)


def _check_depth_format(depth: ImageFile.ImageFile) -> None:
    if not depth.mode.startswith("I"):
        raise ValueError(f"expected one channel of uint16, metres x 256, but its mode is {depth.mode}.")


def _check_unit(values: NDArray[np.uint16]) -> None:
    """Refuses values that no street gives as metres x 256."""
    known = values[(values > 0) & (values < 65535)]  # the largest value may be the sky
    if not known.size:
        return
    nearest, median, farthest = np.percentile(known, [0, 50, 100]) / 256
    if median < 1:
        suspect = "whole metres or decimetres"
    elif median > 80 or (nearest > 10 and median > 30 and farthest > 200):
        suspect = "millimetres, or stretched to fill 16 bits"
    elif nearest < farthest and not (known % 257).any():
        suspect = "a picture of 8 bits, widened to 16"
    else:
        return
    raise ValueError(
        f"as metres x 256, its depths run from {nearest:.3g} to {farthest:.3g} m with a median of {median:.3g} m, "
        f"so it may be {suspect}. Store metres x 256, with 0 for none and for what is too far to score."
    )


def _read_table(path: Path) -> dict[str, str]:
    if not path.exists():
        return {}
    table = parse_yaml(read_document(path), path, yaml.BaseLoader)  # as text, or 010 would be 8
    if not (isinstance(table, dict) and table):
        raise InputError(f"{path} must map ids, or colours in quotes, to classes, as in `0: road`.")
    return {str(value): str(name) for value, name in table.items()}
