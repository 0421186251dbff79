"""From the rendered frames of a photo or a video to its files."""

import json
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack
from dataclasses import dataclass

import av

from perception.inference.destination import ENDINGS, FRAMES, VIDEO_ENDINGS, Destination
from perception.inference.formats import video_writer
from perception.inference.inputs import IN_METRES, Input
from perception.inference.pipeline import Item
from perception.inference.rendering import Rendered
from perception_datasets import ClassSet, InputError
from perception_datasets.io.hdf5 import Hdf5Writer, write_hdf5


def class_table(classes: ClassSet) -> bytes:
    rows = enumerate(zip(classes.names, classes.colours, strict=True))
    lines = [json.dumps({"index": k, "name": name, "colour": rgb}, ensure_ascii=False) for k, (name, rgb) in rows]
    return ("[\n" + ",\n".join(lines) + "\n]\n").encode()


@dataclass
class Writer:
    source: Input
    destination: Destination

    def frames(self, items: Iterable[Item[Rendered]]) -> Generator[int, None, None]:
        """Yields the count after each frame. If it is closed early, its videos play up to there."""
        source, stem = self.source, self.source.stem
        with self.destination.claiming(stem, source.origin, source.endings), ExitStack() as self._open_files:
            self._videos: dict[str, Callable[[av.VideoFrame, float], None]] = {}
            self._compact: tuple[Hdf5Writer, str] | None = None
            for number, item in enumerate(items):
                if number and isinstance(item.value, InputError):
                    self._open_files.close()
                    raise InputError(f"{item.value} The first {number} frames are kept.")
                rendered = item.result()
                self._write_files(f"{stem}{FRAMES}/{number:06d}" if source.video else stem, rendered)
                self._append_compact(rendered)
                for kind, frame in rendered.frames.items():
                    self._append_frame(kind, frame, rendered.time)
                try:
                    yield number + 1
                except GeneratorExit:
                    return
        if not (source.video and source.video.faults):
            self.destination.finish(stem, source.origin)

    def _write_files(self, stem: str, rendered: Rendered) -> None:
        kinds = self.source.kinds
        # Earlier metres may be another camera's. They stay only if this call has a camera and asks for no metres.
        if not rendered.has_metres or (IN_METRES & kinds) - {"depth_confidence"}:
            for kind in IN_METRES - kinds if rendered.has_metres else IN_METRES:
                self.destination.remove(self.destination.folder / (stem + ENDINGS[kind]))
        for kind, content in rendered.files.items():
            with self.destination.writing(stem + ENDINGS[kind], self.source.origin) as path, path.open("wb") as file:
                if isinstance(content, bytes):
                    file.write(content)
                else:
                    content(file)

    def _append_frame(self, kind: str, frame: av.VideoFrame, time: float) -> None:
        source = self.source
        if kind not in self._videos:
            assert source.video
            enter, size = self._open_files.enter_context, (frame.width, frame.height)
            file = enter(enter(self.destination.writing(source.stem + VIDEO_ENDINGS[kind], source.origin)).open("wb"))
            self._videos[kind] = enter(video_writer(file, size, source.video.rate, source.bit_rate(kind)))
        self._videos[kind](frame, time)

    def _append_compact(self, rendered: Rendered) -> None:
        name, group = self.source.stem + ENDINGS["maps"], rendered.group
        if not rendered.rows:
            if rendered.lacks_camera:  # as with the other files in metres
                self.destination.remove(self.destination.folder / name)
            return
        if self._compact is None:
            enter = self._open_files.enter_context
            self._compact = enter(write_hdf5(enter(self.destination.writing(name, self.source.origin)))), group
        file, first = self._compact
        file.append({key if group == first else f"{group}/{key}": x for key, x in rendered.rows.items()}, packed=True)
