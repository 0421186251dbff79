"""A user's own labelled data: `images/` and, at the same paths below `masks/`, their ids or colours."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ImageFile

from perception_datasets import IGNORE, ClassSet, Field, InputError, Reader, Sample, Size, class_set
from perception_datasets.camera import same_shape, size_of, size_text
from perception_datasets.coarse import OTHER, label_members
from perception_datasets.custom.masks import TRANSPARENT, MaskDecoder, check_mask_format
from perception_datasets.custom.preprocessing import Preprocessor
from perception_datasets.io.listing import list_media
from perception_datasets.io.photos import PHOTO_SUFFIXES, header_size, open_photo, photo_size, read_photo
from perception_datasets.io.video import is_video
from perception_datasets.thumbnails import thumbnail

MAX_NAMED = 20
"""Faults that one message lists."""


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


def pair_faults(pairs: Iterable[tuple[Path, Path]], check: Callable[[ImageFile.ImageFile], None]) -> Iterator[str]:
    """What the headers show to be wrong with images and their truths. `check` raises for a truth's format."""
    for image, truth in pairs:
        try:
            with open_photo(image) as first, open_photo(truth) as second:
                check(second)
                fits = same_shape(header_size(first), header_size(second))
            if not fits:
                check_shape(image, photo_size(image), truth, photo_size(truth))
        except InputError as error:
            yield str(error)


def check_shape(image: Path, size: Size, truth: Path, found: Size) -> None:
    if not same_shape(size, found):
        raise InputError(f"{image} is {size_text(size)} when upright, but {truth} is {size_text(found)}.")


def refuse_pairs(root: Path, faults: list[str], advice: str = "") -> InputError:
    more = [f"... and {len(faults) - MAX_NAMED} more."] if len(faults) > MAX_NAMED else []
    heading = f"{len(faults)} pair(s) in {root} cannot be used. {advice}".strip()
    return InputError("\n  ".join([heading, *faults[:MAX_NAMED], *more]))


def _bare(suffix: str) -> str:
    """As it ends a key of `find_pictures`: `_label.png` means `_label`."""
    stem, dot, extension = suffix.rpartition(".")
    return unicodedata.normalize("NFC", stem if dot + extension.lower() in PHOTO_SUFFIXES else suffix)


def _suffix_advice(images: Collection[str], masks: Collection[str], lacking: list[str]) -> str:
    """The settings that would pair most images, and more than are paired now, if there are any."""
    name = lacking[0]
    cuts = [len(name), *(found.start() for found in re.finditer(r"[-_. ](?!.*/)", name))]
    options = []
    for cut in sorted(cuts, reverse=True):  # the shortest suffixes first
        ends = [mask[cut:] for mask in masks if mask.startswith(name[:cut]) and "/" not in mask[cut:]]
        options += [(name[cut:], end) for end in ends[:8] if not end[:1].isdigit()]

    def paired(option: tuple[str, str]) -> int:
        return sum(image.removesuffix(option[0]) + option[1] in masks for image in images)

    best = max(options, key=paired, default=None)
    if best is None or paired(best) <= max(len(images) / 2, len(images) - len(lacking)):
        return ""
    settings = [f'`{kind}_suffix: "{end}"`' for kind, end in zip(("image", "mask"), best, strict=True) if end]
    return f"The names pair up with {' and '.join(settings) or 'no suffixes'} beside the dataset's `root`."


class Labelled(Reader):
    """Images and labels come undistorted, and what the domain's mask hides is ignored."""

    def __init__(
        self,
        root: Path,
        table: Mapping[str, str] | None,
        classes: ClassSet,
        preprocess: Preprocessor,
        image_suffix: str = "",
        mask_suffix: str = "",
    ) -> None:
        self._images, masks = find_pictures(root / "images"), find_pictures(root / "masks")
        wanted = {key: key.removesuffix(_bare(image_suffix)) + _bare(mask_suffix) for key in self._images}
        self._masks = {key: masks[name] for key, name in wanted.items() if name in masks}
        lacking = [key for key in self._images if key not in self._masks]
        faults = [f"{self._images[key]} has no mask. Expected {root / 'masks' / wanted[key]}.png." for key in lacking]
        faults += pair_faults(((self._images[key], mask) for key, mask in self._masks.items()), check_mask_format)
        if faults:
            raise refuse_pairs(root, faults, _suffix_advice(self._images, masks, lacking) if lacking else "")
        self.keys, self.offers = list(self._images), (preprocess.offers() - {"camera"}) | {"labels"}
        # Labels need a camera only to be undistorted.
        self._preprocess = preprocess if preprocess.distorts else replace(preprocess, camera=None)
        self._decode = MaskDecoder(table, classes, root, list(self._masks.values()))
        has_indices = set(table or ()) <= {TRANSPARENT}
        if has_indices and classes.names[:19] == class_set("19").names:
            self._check_fine_indices(root)
        members = {label: group for label, group in label_members(classes, (table or {}).values()).items() if group}
        shown = [f"{label} as {classes.names[group[0]]}" for label, group in members.items() if len(group) > 1]
        if shown:
            self.notes = [f"A label that covers several classes is shown as the first: {', '.join(shown)}."]
        if len(members) == 1 and not has_indices:
            advice = f"Map the rest to `{OTHER}`, or nothing shows where that class is not."
            self.warnings = [f"The table of {root} names only {next(iter(members))}. {advice}"]

    def _check_fine_indices(self, root: Path) -> None:
        """A street in 19 classes has sky, trees or cars, whose indices are above those of the 7 classes."""
        if self._decode.ids_if_among({*range(7), IGNORE}):
            raise InputError(
                f"The masks of {root} hold no id above 6, so they may be in the 7 coarse classes and not the run's 19. "
                'Say which beside their `root`, with `table: "7"` or `table: "19"`.'
            )

    def files(self, index: int, fields: Collection[Field] = ()) -> list[Path]:
        key = self.keys[index]
        return [self._images[key], *([self._masks[key], *self._preprocess.files] if "labels" in fields else ())]

    def image(self, index: int) -> NDArray[np.uint8]:
        return self.original(index, ()).image

    def thumbnails(self, index: int) -> list[NDArray[np.uint8]]:
        return [thumbnail(read_photo(self._images[self.keys[index]]))]

    def labels(self, index: int) -> NDArray[np.uint8]:
        labels = self.original(index, {"labels"}).labels
        assert labels is not None
        return labels

    def original(self, index: int, fields: Collection[Field]) -> Sample:
        path, mask = self._images[self.keys[index]], self._masks[self.keys[index]]
        image = read_photo(path)
        labels = self._decode(mask) if "labels" in fields else None
        if labels is not None:
            check_shape(path, size_of(image), mask, size_of(labels))
        sample = self._preprocess(image, path, labels)
        return Sample(sample.image, labels=sample.labels, visible=sample.visible if "visible" in fields else None)

    def sample(self, index: int, fields: Collection[Field], size: Size) -> Sample:
        return self.original(index, fields).fitted(size)
