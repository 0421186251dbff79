"""Predictions in files: another program's to be scored, and ours for a test server."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePath

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from perception.evaluation.depth import DepthProtocol
from perception.evaluation.evaluate import NetworkPredictions, PredictFrame, map_plans
from perception.evaluation.segmentation import LabelProtocol
from perception.evaluation.sets import ScoringSet
from perception.inference.plans import Plan
from perception.ranks import Ranks
from perception_datasets import IGNORE, ClassSet, InputError, Reader, Size, resize_map, size_of
from perception_datasets.camera import size_text
from perception_datasets.classes import RAW_IDS
from perception_datasets.io.atomic import atomic_path
from perception_datasets.io.files import IMAGE_SUFFIXES, read_ids, read_text, reading


def saved_predictions(path: Path, chosen: ScoringSet, reader: Reader, frames: Path | None = None) -> PredictFrame:
    """`frames` lists the maps of an array, if they are not in the reader's order."""
    if isinstance(chosen.protocol, DepthProtocol):
        return _depth(path, reader, chosen.protocol, _rows(frames, reader) if frames else range(len(reader)))
    return _labels(path / chosen.name if (path / chosen.name).is_dir() else path, reader, chosen.protocol)


def _rows(path: Path, reader: Reader) -> list[int]:
    """Each frame's line in a list. A line is its path, or ends with its name, as `berlin berlin_000000_000019` does."""
    lines = [line.strip().replace("\\", "/") for line in read_text(path).splitlines() if line.strip()]
    by_name = defaultdict(list)
    for row, line in enumerate(lines):
        name = PurePath(line).with_suffix("") if line.lower().endswith(IMAGE_SUFFIXES) else PurePath(line)
        by_name[name.name.split()[-1].removesuffix("_leftImg8bit")].append((row, name))
    rows = []
    for key in map(PurePath, reader.keys):
        alike = by_name[key.name.split()[-1].removesuffix("_leftImg8bit")]
        if len(found := [row for row, name in alike if len(alike) == 1 or key.match(str(name))]) != 1:
            raise InputError(f"Expected one line of {path} to name the frame {key}, but {len(found)} do.")
        rows += found
    if sorted(rows) != list(range(len(lines))):
        raise InputError(f"The {len(lines)} lines of {path} are not the {len(reader)} frames of the split.")
    return rows


def _depth(path: Path, reader: Reader, protocol: DepthProtocol, order: Sequence[int]) -> PredictFrame:
    """From an N x H x W array of inverse depth, as Monodepth2 saves. `order` gives each frame's map."""
    with reading(path):
        maps = np.lib.format.open_memmap(path, "r")
    if maps.ndim != 3 or len(maps) != len(reader) or not maps.size or maps.dtype.kind != "f":
        raise InputError(
            f"Expected {path} to hold floats of shape ({len(reader)}, H, W), one map of inverse depth for "
            f"each frame of the split, but it holds {maps.dtype} of shape {maps.shape}."
        )

    def predict(index: int, output: Size) -> NDArray:
        values = np.array(maps[order[index]], np.float32)
        if not (np.isfinite(values) & (values >= 0)).all():
            raise InputError(f"Map {order[index]} of {path}, for {reader.keys[index]}, is negative or not finite.")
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


def _labels(folder: Path, reader: Reader, protocol: LabelProtocol) -> PredictFrame:
    """From PNGs of Cityscapes label ids, named after their images, anywhere below `folder`."""
    paths = _matching_files(folder, reader)
    table = protocol.classes.table("cityscapes")

    def predict(index: int, output: Size) -> NDArray[np.uint8]:
        path, ids = paths[index], read_ids(paths[index])
        if odd := set(np.flatnonzero(np.bincount(ids.ravel())).tolist()) - {*RAW_IDS["cityscapes"], IGNORE}:
            raise InputError(f"{path} holds {min(odd)}, which is not a Cityscapes label id (0 to 33).")
        if size_of(ids) == output:
            return table[ids]
        full = size_of(reader.labels(index))
        if size_of(ids) != full:
            raise InputError(f"{path} is {size_text(size_of(ids))} pixels, but its labels are {size_text(full)}.")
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


def write_label_ids(reader: Reader, predict: NetworkPredictions, classes: ClassSet, folder: Path, ranks: Ranks) -> None:
    """One PNG of Cityscapes label ids per frame, at the image's size and at its own path below `folder`."""
    ids = np.zeros(256, np.uint8)  # 0 is `unlabeled`
    ids[: len(classes)] = classes.cityscapes_ids()

    def write(index: int, labels: NDArray) -> None:
        with atomic_path(folder / f"{reader.keys[index]}.png", sync=False) as path:
            Image.fromarray(ids[labels]).save(path, "PNG")

    def plan(index: int) -> Plan[None]:
        return predict.plan(index, size_of(reader.image(index))).then(partial(write, index))

    map_plans(plan, predict.predictor, range(len(reader)), ranks)
