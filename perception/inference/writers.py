"""From a photo or a video to its files of predictions, one frame at a time."""

import json
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import geometric_mean

import numpy as np
from numpy.typing import NDArray

from perception.inference.destination import ENDINGS, FRAMES, VIDEO_ENDINGS, Destination
from perception.inference.formats import compact_depth, encoded, kitti_depth, video_writer, write_cloud
from perception.inference.inputs import IN_METRES, Input
from perception.inference.predictor import Prediction
from perception.pictures.colours import DEPTH_RANGE, colour_depth, colour_labels, overlay
from perception_datasets import ClassSet, InputError, resize_map, size_of, size_text
from perception_datasets.io.hdf5 import Hdf5Writer, write_hdf5
from perception_datasets.io.photos import read_photo


def class_table(classes: ClassSet) -> bytes:
    rows = enumerate(zip(classes.names, classes.colours, strict=True))
    lines = [json.dumps({"index": k, "name": name, "colour": rgb}, ensure_ascii=False) for k, (name, rgb) in rows]
    return ("[\n" + ",\n".join(lines) + "\n]\n").encode()


@dataclass
class Writer:
    """Writes those of an input's kinds that `predict` gives the maps for."""

    source: Input
    predict: Callable[[NDArray[np.uint8], Input], Prediction]
    classes: ClassSet
    destination: Destination

    def frames(self) -> Generator[int, None, None]:
        """Yields the count after each frame. If it is closed early, its videos play up to there."""
        source, stem = self.source, self.source.stem
        with self.destination.claiming(stem, source.origin), ExitStack() as self._open_files:
            self._videos: dict[str, Callable[[NDArray[np.uint8], float], None]] = {}
            self._compact: tuple[Hdf5Writer, str] | None = None
            frames = ((x.pixels(), x.time) for x in source.video.frames()) if source.video else self._photo()
            for number, (image, time) in enumerate(frames):
                try:
                    prediction = self.predict(image, source)
                except InputError as error:
                    if not number:
                        raise
                    self._open_files.close()
                    raise InputError(f"{error} The first {number} frames are kept.") from None
                self._maps(f"{stem}{FRAMES}/{number:06d}" if source.video else stem, image, prediction)
                self._append_compact(prediction, time)
                for kind, picture in self._pictures(image, prediction):
                    self._show(kind, picture, time)
                try:
                    yield number + 1
                except GeneratorExit:
                    return
        if not (source.video and source.video.faults):
            self.destination.finish(stem, source.origin)

    def _photo(self) -> list[tuple[NDArray[np.uint8], float]]:
        return [(read_photo(self.source.path), 0.0)]

    def _write(self, name: str, content: bytes) -> None:
        self.destination.write(name, content, self.source.origin)

    def _show(self, kind: str, picture: NDArray[np.uint8], time: float) -> None:
        source = self.source
        if source.video is None:
            return self._write(source.stem + ENDINGS[kind], encoded(picture, "JPEG", quality=90))
        if kind not in self._videos:
            enter = self._open_files.enter_context
            file = enter(enter(self.destination.writing(source.stem + VIDEO_ENDINGS[kind], source.origin)).open("wb"))
            self._videos[kind] = enter(video_writer(file, size_of(picture), source.video.rate, source.bit_rate(kind)))
        self._videos[kind](picture, time)

    def _append_compact(self, prediction: Prediction, time: float) -> None:
        """At the size at which the network saw the frame, which holds nearly all that it knows."""
        if "maps" not in self.source.kinds:
            if prediction.relative_depth is not None:  # as with the other files in metres
                self.destination.remove(self.destination.folder / (self.source.stem + ENDINGS["maps"]))
            return
        size, enter = prediction.input_size, self._open_files.enter_context
        group = size_text(size) + "_no_depth" * (prediction.depth is None)
        if self._compact is None:
            partial = enter(self.destination.writing(self.source.stem + ENDINGS["maps"], self.source.origin))
            self._compact = enter(write_hdf5(partial)), group
        rows = {"time": np.array(time)}
        if prediction.labels is not None:
            rows["labels"] = resize_map(prediction.labels, size)
        if prediction.depth is not None:
            rows["depth"] = compact_depth(resize_map(prediction.depth, size))
        file, first = self._compact
        file.append({name if group == first else f"{group}/{name}": row for name, row in rows.items()}, packed=True)

    def _maps(self, stem: str, image: NDArray[np.uint8], prediction: Prediction) -> None:
        labels, depth, kinds = prediction.labels, prediction.depth, self.source.kinds
        # Earlier metres may be another camera's. They stay only if this call has a camera and asks for no metres.
        if depth is None or IN_METRES & kinds:
            for kind in IN_METRES if depth is None else IN_METRES - kinds:
                self.destination.remove(self.destination.folder / (stem + ENDINGS[kind]))
        for kind, values in (("depth", depth), ("confidence", prediction.confidence)):
            if kind in kinds and values is not None:
                self._write(stem + ENDINGS[kind], encoded(values, "NPY"))
        if "labels" in kinds and labels is not None:
            self._write(stem + ENDINGS["labels"], encoded(labels, "PNG", compress_level=1))
        if "kitti" in kinds and depth is not None:
            self._write(stem + ENDINGS["kitti"], encoded(kitti_depth(depth), "PNG", compress_level=1))
        if "ply" in kinds and depth is not None and prediction.lens:
            if labels is not None:  # the sky is at no distance, and would be a wall behind the street
                depth = depth * ~np.isin(labels, [k for k, n in enumerate(self.classes.names) if n.lower() == "sky"])
            with self.destination.writing(stem + ENDINGS["ply"], self.source.origin) as path, path.open("wb") as file:
                write_cloud(file, image, depth, labels, prediction.lens)

    def _pictures(self, image: NDArray[np.uint8], prediction: Prediction) -> Iterator[tuple[str, NDArray[np.uint8]]]:
        labels, depth, kinds = prediction.labels, prediction.depth, self.source.kinds
        if prediction.relative_depth is not None:  # its median goes to the middle of the colours
            depth = prediction.relative_depth * geometric_mean(DEPTH_RANGE)
        if "overlay" in kinds and labels is not None:
            yield "overlay", overlay(image, colour_labels(labels, self.classes))
        elif "overlay" in kinds and depth is not None:
            yield "overlay", overlay(image, colour_depth(depth))
        if "heatmap" in kinds and depth is not None:
            yield "heatmap", colour_depth(depth)
