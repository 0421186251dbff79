"""Where the predictions for a reader's frames come from: a trained run, or another program's files."""

from collections import defaultdict
from collections.abc import Callable
from itertools import takewhile
from pathlib import Path, PurePath

import cv2
import numpy as np
from numpy.typing import NDArray

from perception.evaluation.depth import DepthProtocol, blend_flipped
from perception.evaluation.segmentation import LabelProtocol, conversion
from perception.evaluation.sets import require
from perception.inference.predictor import Predictor
from perception_datasets.camera import Camera, Size
from perception_datasets.classes import IGNORE, RAW_IDS, ClassSet
from perception_datasets.custom.labelled import Labelled
from perception_datasets.custom.preprocessing import is_near_in_shape
from perception_datasets.errors import InputError
from perception_datasets.io.files import read_ids, reading
from perception_datasets.reader import Reader
from perception_datasets.sample import resize_map

Source = Callable[[int, Size], NDArray]
"""From a frame's index and its truth's size to a map (H, W) of that size: metres, or class indices."""


def network_depth(predictor: Predictor, reader: Reader, size: Size | None, flip: bool) -> Source:
    if predictor.network.depth is None:
        raise InputError("This run has no depth decoder: it was trained with `model.depth: null`.")
    require(reader, "camera")

    def inverse(image: NDArray[np.uint8], camera: Camera, output: Size) -> NDArray:
        depth = predictor(image, camera, size, output=output).depth
        assert depth is not None
        return 1 / depth

    def predict(index: int, output: Size) -> NDArray:
        image, camera = reader.image(index), reader.camera(index)
        values = inverse(image, camera, output)
        if flip:
            values = blend_flipped(values, np.fliplr(inverse(np.fliplr(image), camera.flipped(), output)))
        return 1 / values

    return predict


def saved_depth(path: Path, reader: Reader, protocol: DepthProtocol) -> Source:
    """From an N x H x W array of inverse depth, as Monodepth2 saves, in the order of the reader's frames."""
    with reading(path):
        maps = np.lib.format.open_memmap(path, "r")
    if maps.ndim != 3 or len(maps) != len(reader) or not maps.size or maps.dtype.kind != "f":
        raise InputError(
            f"Expected {path} to hold floats of shape ({len(reader)}, H, W), one map of inverse depth for "
            f"each frame of the split, but it holds {maps.dtype} of shape {maps.shape}."
        )

    def predict(index: int, output: Size) -> NDArray:
        values = np.array(maps[index], np.float32)
        if not (np.isfinite(values) & (values >= 0)).all():
            raise InputError(f"Map {index} of {path}, for {reader.keys[index]}, is negative or not finite.")
        width, height = output
        rows = round(height * protocol.saved_rows)
        # Maps may be stretched, but not so far that they are more likely transposed, or uncropped.
        narrowest = 1.1 * width / height if rows < height else min(width / height, 1)
        if values.shape[1] / values.shape[0] < narrowest:
            raise InputError(
                f"The maps of {path} are {values.shape[1]} wide and {values.shape[0]} high, but the "
                f"{protocol.name} protocol expects them to cover {width} x {rows} pixels from the image's top."
            )
        values = np.asarray(cv2.resize(values, (width, rows), interpolation=cv2.INTER_LINEAR))
        with np.errstate(divide="ignore"):  # 0 is infinitely far, which the cap clips
            return np.pad(1 / values, ((0, height - rows), (0, 0)))

    return predict


def network_labels(predictor: Predictor, reader: Reader, size: Size | None, head: str, classes: ClassSet) -> Source:
    heads = predictor.network.head_names
    if not heads:
        raise InputError("This run has no segmentation head: it was trained with `model.head: none`.")
    if head not in heads:
        raise InputError(f"This run has no head {head!r}; it has {', '.join(heads)}.")
    table = conversion(predictor.classes, classes)

    def predict(index: int, output: Size) -> NDArray[np.uint8]:
        image = reader.image(index)
        # Public datasets are stretched, as the papers do. A user's own photos may have any shape.
        is_odd = size and isinstance(reader, Labelled) and not is_near_in_shape(size, (image.shape[1], image.shape[0]))
        prediction = predictor(image, None, None if is_odd else size, head, output)
        assert prediction.labels is not None
        return table[prediction.labels]

    return predict


def saved_labels(folder: Path, reader: Reader, protocol: LabelProtocol) -> Source:
    """From PNGs of Cityscapes label ids, named after their images, anywhere below `folder`."""
    paths = _matching_files(folder, reader)
    table = protocol.classes.table("cityscapes")

    def predict(index: int, output: Size) -> NDArray[np.uint8]:
        path, ids = paths[index], read_ids(paths[index])
        if odd := set(np.flatnonzero(np.bincount(ids.ravel())).tolist()) - {*RAW_IDS["cityscapes"], IGNORE}:
            raise InputError(f"{path} holds {min(odd)}, which is not a Cityscapes label id (0 to 33).")
        if ids.shape[::-1] == output:
            return table[ids]
        full = reader.labels(index).shape
        if ids.shape != full:
            raise InputError(
                f"{path} is {ids.shape[1]} x {ids.shape[0]} pixels, but its labels are {full[1]} x {full[0]}."
            )
        return resize_map(table[ids], output)

    return predict


def _matching_files(folder: Path, reader: Reader) -> list[Path]:
    """One file for each frame. Among files of one name, the folders above them decide."""
    if not folder.is_dir():
        raise InputError(f"Expected a folder of predictions at {folder}, but there is none.")
    by_name = defaultdict(list)
    for path in sorted(folder.rglob("*.[pP][nN][gG]")):
        if not any(part.startswith(".") for part in path.relative_to(folder).parts):
            by_name[path.stem].append(path)

    owners: dict[Path, str] = {}
    for key in reader.keys:
        frame = PurePath(key)
        shared = {path: _shared_folders(path, frame) for path in by_name[frame.name]}
        best = [path for path in shared if shared[path] == max(shared.values())]
        if not best:
            raise InputError(f"Expected {frame.name}.png below {folder}, the prediction for {key}.")
        if len(best) > 1:
            raise InputError(f"Both {best[0]} and {best[1]} could be the prediction for {key}. Keep one.")
        if owners.setdefault(best[0], key) != key:
            raise InputError(
                f"{best[0]} could be the prediction for {owners[best[0]]} or for {key}. Images that share a "
                f"name need a file each, in folders named like their own: {folder / key}.png."
            )
    return list(owners)


def _shared_folders(first: PurePath, second: PurePath) -> int:
    """How many folders, counted upwards from the files, have the same names."""
    pairs = zip(first.parents, second.parents, strict=False)
    return len(list(takewhile(lambda pair: pair[0].name == pair[1].name, pairs)))
