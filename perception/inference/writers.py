"""From a photo or a video to its files of predictions, one frame at a time."""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from perception.inference.destination import Destination
from perception.inference.formats import kitti_depth, video_writer, write_cloud
from perception.inference.predictor import Prediction
from perception.pictures.colours import DEPTH_RANGE, colour_depth, colour_labels, overlay
from perception_datasets import ClassSet, InputError, size_of
from perception_datasets.io.photos import read_photo
from perception_datasets.io.video import video_frames, video_rate

KINDS = ("depth", "kitti", "labels", "confidence", "overlay", "heatmap", "ply")
IN_METRES = {"depth": "_depth.npy", "kitti": "_depth.png", "ply": "_cloud.ply"}
"""The kinds that need a focal length, and how the names of their files end."""
FRAMES = "_predictions"
"""Ends the name of the folder that holds a video's maps."""


@dataclass
class Writer:
    """Writes those of `kinds` that `predict` gives the maps for. A `stem` is a path below the destination."""

    predict: Callable[[NDArray[np.uint8], Path | None], Prediction]
    """From an image, and its file if it is a photo."""
    classes: ClassSet
    kinds: Collection[str]
    destination: Destination

    def class_table(self) -> None:
        rows = enumerate(zip(self.classes.names, self.classes.colours, strict=True))
        lines = [json.dumps({"index": k, "name": name, "colour": rgb}, ensure_ascii=False) for k, (name, rgb) in rows]
        with self.destination.writing("classes.json") as file:
            file.write(("[\n" + ",\n".join(lines) + "\n]\n").encode())

    def photo(self, path: Path, stem: str) -> None:
        image = read_photo(path)
        prediction = self.predict(image, path)
        self._maps(stem, image, prediction)
        for kind, picture in self._pictures(image, prediction):
            with self.destination.writing(f"{stem}_{kind}.jpg") as file:
                Image.fromarray(picture).save(file, "JPEG", quality=90)

    def video(self, path: Path, stem: str, on_frame: Callable[[], object]) -> None:
        """If the video breaks off, everything up to there is kept, in videos that play."""
        rate, videos, done, fault = video_rate(path), {}, 0, None
        with ExitStack() as stack:
            try:
                for image in video_frames(path):
                    prediction = self.predict(image, None)
                    self._maps(f"{stem}{FRAMES}/{done:06d}", image, prediction)
                    for kind, picture in self._pictures(image, prediction):
                        if kind not in videos:
                            file = stack.enter_context(self.destination.writing(f"{stem}_{kind}.mp4"))
                            videos[kind] = stack.enter_context(video_writer(file, size_of(picture), rate))
                        videos[kind](picture)
                    done += 1
                    on_frame()
            except InputError as error:
                fault = f"{error} The first {done} frames are kept." if done else str(error)
        if done:  # an earlier video of this name may have been longer
            for frame in count(done):
                names = [f"{stem}{FRAMES}/{frame:06d}{ending}" for ending in IN_METRES.values()]
                if not any((self.destination.folder / name).exists() for name in names):
                    break
                self._remove_stale(f"{stem}{FRAMES}/{frame:06d}", prediction, written=())
        if fault:
            raise InputError(fault)

    def _maps(self, stem: str, image: NDArray[np.uint8], prediction: Prediction) -> None:
        labels, depth = prediction.labels, prediction.depth
        self._remove_stale(stem, prediction, written=() if depth is None else self.kinds)
        for kind, values in (("depth", depth), ("confidence", prediction.confidence)):
            if kind in self.kinds and values is not None:
                with self.destination.writing(f"{stem}_{kind}.npy") as file:
                    np.save(file, values)
        if "labels" in self.kinds and labels is not None:
            self._png(f"{stem}_labels.png", labels)
        if "kitti" in self.kinds and depth is not None:
            self._png(f"{stem}_depth.png", kitti_depth(depth))
        if "ply" in self.kinds and depth is not None and prediction.lens:
            if labels is not None:  # the sky is at no distance, and would be a wall behind the street
                depth = depth * ~np.isin(labels, [k for k, n in enumerate(self.classes.names) if n.lower() == "sky"])
            with self.destination.writing(f"{stem}_cloud.ply") as file:
                write_cloud(file, image, depth, labels, prediction.lens)

    def _remove_stale(self, stem: str, prediction: Prediction, written: Collection[str]) -> None:
        """Earlier metres may be another camera's. They stay only if this call has a camera and asks for no metres."""
        if prediction.depth is None or IN_METRES.keys() & self.kinds:
            for kind in IN_METRES.keys() - written:
                self.destination.remove(stem + IN_METRES[kind])

    def _png(self, name: str, values: NDArray) -> None:
        with self.destination.writing(name) as file:
            Image.fromarray(values).save(file, "PNG", compress_level=1)

    def _pictures(self, image: NDArray[np.uint8], prediction: Prediction) -> Iterator[tuple[str, NDArray[np.uint8]]]:
        labels, depth = prediction.labels, prediction.depth
        if prediction.relative_depth is not None:  # its median goes to the middle of the colours
            depth = prediction.relative_depth * geometric_mean(DEPTH_RANGE)
        if "overlay" in self.kinds and labels is not None:
            yield "overlay", overlay(image, colour_labels(labels, self.classes))
        elif "overlay" in self.kinds and depth is not None:
            yield "overlay", overlay(image, colour_depth(depth))
        if "heatmap" in self.kinds and depth is not None:
            yield "heatmap", colour_depth(depth)
