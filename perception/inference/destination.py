"""The folder that predictions go to. It never replaces a file of the user's, nor mixes those of two inputs."""

import os
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from perception_datasets import InputError
from perception_datasets.io.atomic import atomic_path, writing
from perception_datasets.io.identity import digest
from perception_datasets.io.ledger import LEDGER, Ledgers, Origin, Record
from perception_datasets.io.locks import lock_for_process

ENDINGS = {
    "depth": "_depth.npy",
    "kitti": "_depth.png",
    "labels": "_labels.png",
    "confidence": "_confidence.npy",
    "depth_confidence": "_depth_confidence.npy",
    "overlay": "_overlay.jpg",
    "heatmap": "_heatmap.jpg",
    "panels": "_panels.jpg",
    "ply": "_cloud.ply",
    "maps": "_maps.h5",
}
"""By kind, how the names of a photo's files end."""
VIDEO_ENDINGS = {"overlay": "_overlay.mp4", "heatmap": "_heatmap.mp4", "panels": "_panels.mp4", "maps": ENDINGS["maps"]}
"""Of the kinds that are one file for a whole video. The others are files for each frame, in a folder."""
FOR_PHOTOS = ("depth", "kitti", "labels", "overlay", "heatmap")
FOR_VIDEOS = ("overlay", "heatmap")
"""The kinds that are written by default."""
FRAMES = "_predictions"
"""Ends the name of that folder."""
CLASSES = "classes.json"


class Destination:
    """A `stem` is a path below the folder, with which the names of one input's files begin."""

    def __init__(self, folder: Path, replace: bool = False) -> None:
        self.folder, self.replace = folder, replace
        self.inputs: set[Path] = set()
        self.ledgers = Ledgers()
        self.removed = 0
        self._written: Counter[Origin] = Counter()

    def protect(self, inputs: Sequence[Path]) -> None:
        self.inputs.update(Path(os.path.realpath(path)) for path in inputs)

    def check(self, stem: str, origin: Origin, endings: Collection[str]) -> None:
        """That the input `origin` may write its files of these `endings`."""
        for ending in endings:
            self._check_replaceable(target := self.folder / f"{stem}{ending}")
            if owner := self._other_owner(target, stem):
                raise InputError(f"{target} is the prediction for {owner}, so it is kept. Rename either input.")
        if not self.replace and (path := next(self._of_others(stem, origin), None)):
            other = self.ledgers.records(path)[-1].origin.path or "an unknown input"
            other = "an earlier file of this name" if other == origin.path else other
            raise InputError(
                f"{path} is the prediction for {other}, so it is kept. Choose another --out, or --replace."
            )

    @contextmanager
    def claiming(self, stem: str, origin: Origin, endings: Collection[str] = ()) -> Iterator[None]:
        """Holds the stem against other jobs, which may have taken it since it was checked."""
        path = (self.folder / stem).parent / f"{LEDGER}.lock"
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = path.open("a")
        with lock:
            with suppress(OSError):  # a file system without locks
                lock_for_process(lock, wait=True, byte=zlib.crc32(os.fsencode(Path(stem).name.casefold())))
            self.check(stem, origin, endings)
            self._written.pop(origin, None)
            for other in list(self._of_others(stem, origin)):
                with writing(other):
                    other.unlink()
            yield

    def finish(self, stem: str, origin: Origin) -> None:
        """Notes how many files the input has, under a name that no file of ours has."""
        if count := self._written.pop(origin, 0):
            with writing(self.folder / stem):
                self.ledgers.record(self.folder / f"{stem}_finished", Record(str(count), origin))

    def is_finished(self, stem: str, origin: Origin) -> bool:
        """Whether an earlier call wrote all that this one would, and that is still there."""
        counts = [int(x.digest) for x in self.ledgers.records(self.folder / f"{stem}_finished") if x.origin == origin]
        return bool(counts) and counts[-1] == sum(self.ledgers.origin(path) == origin for path in self.files(stem))

    def files(self, stem: str) -> list[Path]:
        """Those that exist, whoever wrote them."""
        paths = [self.folder / f"{stem}{ending}" for ending in sorted({*ENDINGS.values(), *VIDEO_ENDINGS.values()})]
        paths = [path for path in paths if not self._other_owner(path, stem)]
        return [path for path in (*paths, *(self.folder / f"{stem}{FRAMES}").glob("[!.]*")) if path.is_file()]

    def write_classes(self, table: bytes, stems: Collection[str]) -> None:
        """One table explains every label in the folder, so it changes only if all of them are written anew."""
        path = self.folder / CLASSES
        if self.ledgers.is_prediction(path) and path.read_bytes() != table:
            own = {file for stem in stems for file in self.files(stem)}
            folders = [x.parent for x in self.folder.rglob(LEDGER)]
            recorded = (folder / name for folder in folders for name in self.ledgers.entries(folder))
            if other := next((x for x in recorded if x.name != CLASSES and x.is_file() and x not in own), None):
                raise InputError(f"{other} was predicted in other classes, which {path} lists. Choose another --out.")
            for file in own:
                if file.name.endswith((ENDINGS["labels"], ENDINGS["ply"], ENDINGS["maps"])):
                    self.remove(file)
        self.write(CLASSES, table, Origin())

    @contextmanager
    def writing(self, name: str, origin: Origin) -> Iterator[Path]:
        """A temporary file that then takes the place of `name`, so that a file is whole or absent."""
        path = self.folder / name
        with atomic_path(path, sync=False) as partial:  # waiting for the disk would slow every frame
            self._check_replaceable(path)
            yield partial
            self.ledgers.record(path, Record(digest(partial), origin))
        self._written[origin] += 1

    def write(self, name: str, content: bytes, origin: Origin) -> None:
        with self.writing(name, origin) as partial:
            partial.write_bytes(content)

    def remove(self, path: Path) -> None:
        """If it is an earlier prediction."""
        if path.is_file() and self._is_ours(path):
            with writing(path):
                path.unlink()
            self.removed += 1

    def _of_others(self, stem: str, origin: Origin) -> Iterator[Path]:
        for path in self.files(stem):
            is_doubtful = any(x.origin.fingerprint != origin.fingerprint for x in self.ledgers.records(path))
            found = self.ledgers.origin(path) if is_doubtful else None
            if found and found.fingerprint != origin.fingerprint and path.resolve() not in self.inputs:
                yield path

    def _other_owner(self, path: Path, stem: str) -> str | None:
        """`x_depth_confidence.npy` may be of `x` or of `x_depth`. Its input, if that is the other one."""
        if not (path.name.endswith(ENDINGS["depth_confidence"]) and path.is_file() and self.ledgers.records(path)):
            return None
        owner = self.ledgers.records(path)[-1].origin.path
        is_of_longer = path.name == Path(owner).stem + ENDINGS["confidence"]
        is_longer = path.name == Path(stem).name + ENDINGS["confidence"]
        return owner if is_of_longer != is_longer else None

    def _check_replaceable(self, path: Path) -> None:
        if os.path.lexists(path) and not self._is_ours(path):
            raise InputError(f"{path} is an input or no earlier prediction, so it is kept. Choose another --out.")

    def _is_ours(self, path: Path) -> bool:
        return path.resolve() not in self.inputs and self.ledgers.is_prediction(path)


def output_stems(names: Sequence[Path]) -> list[str]:
    """For relative paths: each without its suffix, or with it where that alone tells two apart.

    Case tells none apart, since it does not on every file system.
    """
    stems = [str(name.with_suffix("")) for name in names]
    while True:  # once x.jpg keeps its suffix, x.jpg.png must too
        counts = Counter(stem.casefold() for stem in stems)
        longer = [str(name) if counts[stem.casefold()] > 1 else stem for name, stem in zip(names, stems, strict=True)]
        if longer == stems:
            return stems
        stems = longer
