"""What all downloaded datasets share. A subclass says where its files lie and how they are encoded."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from perception_datasets import Camera, ClassSet, Field, InputError, Reader, Size
from perception_datasets.classes import RAW_IDS
from perception_datasets.coarse import raw_table
from perception_datasets.io.files import list_images, read_ids, read_rgb, read_size
from perception_datasets.sample import look_up
from perception_datasets.thumbnails import thumbnail


class Request(NamedTuple):
    """What is asked of a dataset."""

    root: Path
    split: str | None
    classes: ClassSet
    video: bool
    data_root: Path
    cache_dir: Path
    download: bool
    camera: Camera | None = None


class LayoutReader(Reader):
    """A dataset in the folders into which its official archives unpack."""

    title: ClassVar[str]
    url: ClassVar[str] = ""
    """Where to download it."""
    wrapper: ClassVar[str] = ""
    """The folder into which its archives put everything, if they do. The root may be it or its parent."""
    splits: ClassVar[tuple[str, ...]]
    """The first is the default."""
    unlabelled: ClassVar[str | None] = None
    """The split whose labels its makers withhold."""
    holds: ClassVar[tuple[Field, ...]] = ("labels",)
    """What it has besides images. `camera` and `depth` need the methods of those names."""
    image_folders: ClassVar[str]
    """A glob below the root, in which `{split}` is filled in."""
    file_names: ClassVar[Mapping[Field, str]] = {}
    """The file of each field below the root, from `{split}`, and the `{folder}` and `{name}` of its image."""
    ids: ClassVar[str | Mapping[int, str]]
    """The class, or `ignore`, of each label id; or a key of `RAW_IDS`, for the tables in `classes.py`."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.root = request.root / self.wrapper if (request.root / self.wrapper).is_dir() else request.root
        self.split = request.split or self.splits[0]
        if request.video and "neighbours" not in self.holds:
            raise InputError(f"{self.title} has no video. Use it as `stills`.")
        if not self.root.is_dir():
            raise self.absent(f"a folder at {self.root}")
        self.offers = frozenset(field for field in self.holds if request.video or field != "neighbours")
        if self.split == self.unlabelled:
            self.offers -= {"labels"}
        self.suffixes: dict[str, str] = {}
        """By key, of every image seen on disk, which includes frames that are only neighbours."""
        self.keys = self.list_frames()
        if request.video:
            self.keys = [key for key in self.keys if self.has_neighbours(key)]
            if not self.keys:
                raise self.absent(f"a frame of {self.split!r} with both its neighbours in {self.root}")

    def list_frames(self) -> list[str]:
        """The keys of the split: each image's path below the root, without suffix."""
        return self.find(self.image_folders.format(split=self.split))

    def paths(self, key: str, field: Field) -> list[Path]:
        """The files that hold a frame's camera, labels or depth."""
        folder, name = f"/{key}".split("/")[-2:]
        pattern = self.file_names.get(field)
        try:
            return [self.root / pattern.format(split=self.split, folder=folder, name=name)] if pattern else []
        except KeyError as error:
            raise InputError(f"The file_names of {self.title} may use split, folder and name, not {error}.") from None

    @staticmethod
    def neighbour_keys(key: str) -> tuple[str, str]:
        head = key.rstrip("0123456789")
        if head == key:
            raise InputError(f"Expected the name of the video frame {key} to end in its number.")
        number, digits = int(key[len(head) :]), len(key) - len(head)
        return f"{head}{number - 1:0{digits}}", f"{head}{number + 1:0{digits}}"

    @staticmethod
    def instant(key: str) -> str:
        """Equal for frames taken at one moment, such as a stereo pair, which must not straddle a split."""
        return key

    def raw_labels(self, path: Path, *legend: Path) -> NDArray[np.integer]:
        """The dataset's own ids, from the `paths` of a frame's labels."""
        return read_ids(path)

    def absent(self, expected: str) -> InputError:
        advice = f" Download {self.title} from {self.url}" if self.url else ""
        return InputError(f"Expected {expected}, but found none.{advice}")

    def scan(self, folders: Iterable[Path]) -> list[str]:
        """The keys of the images in `folders`, whose suffixes it remembers."""
        keys = []
        for folder in folders:
            prefix = folder.relative_to(self.root).as_posix()
            for stem, suffix in list_images(folder):
                key = f"{prefix}/{stem}"
                if key not in self.suffixes:
                    keys.append(key)
                    self.suffixes[key] = suffix
                elif suffix.lower() == ".png":  # The original, beside a converted copy.
                    self.suffixes[key] = suffix
        return keys

    def folders(self, pattern: str) -> list[Path]:
        """The folders that match a glob `pattern` below the root, sorted, less the hidden ones."""
        return sorted(path for path in self.root.glob(pattern) if "/." not in f"/{path.relative_to(self.root)}")

    def find(self, pattern: str) -> list[str]:
        """The keys of the images in the folders that match `pattern`. There must be some."""
        if self.split not in self.splits:
            raise InputError(f"{self.title} has no split {self.split!r}. Choose from {list(self.splits)}.")
        keys = self.scan(self.folders(pattern))
        if not keys:
            raise self.absent(f"PNG or JPEG images in {self.root / pattern}")
        return keys

    def has_neighbours(self, key: str) -> bool:
        if key not in self.suffixes:
            raise self.absent(f"the frame {self.image_path(key)}")
        return all(other in self.suffixes for other in self.neighbour_keys(key))

    def image_path(self, key: str) -> Path:
        return self.root / (key + self.suffixes.get(key, ".png"))

    def path(self, index: int, field: Field) -> Path:
        """The first of `paths`, once all of them are known to exist."""
        paths = self.paths(self.keys[index], field)
        for path in paths:
            if not path.is_file():
                raise self.absent(f"the file {path}")
        return paths[0]

    def require(self, field: Field) -> None:
        if field in self.holds and field not in self.offers:
            self.path(0, field)  # an archive is missing, and this says which file and where to get it
        super().require(field)

    def files(self, index: int, fields: Collection[Field] = ()) -> list[Path]:
        key = self.keys[index]
        files = [self.image_path(key)]
        for field in sorted(fields):
            if field == "neighbours":
                files += map(self.image_path, self.neighbour_keys(key))
            else:
                files += self.paths(key, field)
        return files

    def image(self, index: int) -> NDArray[np.uint8]:
        if self.keys[index] not in self.suffixes:
            raise self.absent(f"the frame {self.image_path(self.keys[index])}")
        return read_rgb(self.image_path(self.keys[index]))

    def thumbnails(self, index: int) -> list[NDArray[np.uint8]]:
        around = self.neighbour_keys(self.keys[index]) if "neighbours" in self.offers else ()
        others = [read_rgb(self.image_path(key)) for key in around if key not in self._key_set]
        return [thumbnail(image) for image in (self.image(index), *others)]

    @cached_property
    def _key_set(self) -> set[str]:
        return set(self.keys)

    def image_size(self, index: int) -> Size:
        return read_size(self.image_path(self.keys[index]))

    def neighbours(self, index: int) -> tuple[NDArray[np.uint8], ...]:
        return tuple(read_rgb(self.image_path(key)) for key in self.neighbour_keys(self.keys[index]))

    def labels(self, index: int) -> NDArray[np.uint8]:
        if self.split == self.unlabelled:
            raise InputError(f"The labels of the split {self.split!r} of {self.title} are not public.")
        table = raw_table(self.request.classes, self.ids)
        defined = RAW_IDS[self.ids] if isinstance(self.ids, str) else list(self.ids)
        path = self.path(index, "labels")
        raw = self.raw_labels(*self.paths(self.keys[index], "labels"))
        # Most datasets define every id up to their largest, and then no pixel needs to be looked at twice.
        suspects = np.setdiff1d(np.arange(int(raw.max()) + 1), defined)
        if suspects.size and (unknown := raw[np.isin(raw, suspects)]).size:
            raise InputError(f"{path} holds the label id {unknown.min()}, which {self.title} does not define.")
        return look_up(table, raw)
