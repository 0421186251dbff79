"""From a user's masks of ids or colours to class indices."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps

from perception_datasets import IGNORE, ClassSet, InputError
from perception_datasets.coarse import label_indices, told_apart
from perception_datasets.io.photos import has_deep_colour, open_photo, stored_values
from perception_datasets.reader import evenly_spaced

TRANSPARENT = "transparent"
"""The key of a table for the pixels that were erased or never painted."""
_GREY = 0x010101
"""A grey level times this is its colour."""


def usual_table(mask: Path, classes: ClassSet) -> dict[str, str]:
    """The classes' own colours if `mask` is painted in colours, with black ignored. Empty for class indices."""
    with open_photo(mask) as opened:
        if opened.mode == "P":
            in_colour = _misplaced_colour(_used_palette(opened), classes) is not None
        else:
            in_colour = np.ptp(stored_values(opened)[0], axis=-1).any()
    if not in_colour:
        return {}
    return {"(0, 0, 0)": "ignore"} | dict(zip(map(str, classes.colours), classes.names, strict=True))


def table_classes(table: Mapping[str, str] | None, classes: ClassSet, root: Path) -> ClassSet:
    """`classes` as far as the masks of `root` tell them apart. Class indices tell all of them apart."""
    if set(table or ()) <= {TRANSPARENT}:
        return classes
    with _naming_table(root):
        return told_apart(classes, dict(enumerate((table or {}).values())))


@contextmanager
def _naming_table(root: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"The table of {root} cannot be used. {error}") from None


def check_mask_format(mask: ImageFile.ImageFile) -> None:
    """From the header: that the file keeps each value as it was painted."""
    is_lossy = mask.format in ("JPEG", "MPO", "HEIF", "AVIF") or mask.info.get("compression") == "jpeg"
    if is_lossy or (mask.format == "WEBP" and b"VP8L" not in Path(str(mask.filename)).read_bytes()):
        raise ValueError(f"lossy {mask.format} blurs a mask's values. Export the masks again as PNG.")
    if has_deep_colour(mask):
        raise ValueError("a mask of 16 bits must have one channel.")


def _code(value: str) -> tuple[bool, int]:
    """Whether a key of the table is a colour, and the id or the colour as one number."""
    if re.fullmatch(r"#[0-9a-fA-F]{6}", value):
        return True, int(value[1:], 16)
    numbers = list(map(int, re.findall(r"\d+", value))) if re.fullmatch(r"[\d,\s()\[\]]+", value) else []
    if len(numbers) == 3 and max(numbers) < 256:
        return True, int.from_bytes(bytes(numbers))
    if len(numbers) == 1:
        return False, numbers[0]
    raise InputError(
        f"A class table maps an id, '#rrggbb', 'r, g, b' or `{TRANSPARENT}` to a class, but one has the key {value!r}."
    )


class MaskDecoder:
    """`table` gives the class of each id or colour in the `masks` of the folder `root`. By default ids are indices."""

    def __init__(self, table: Mapping[str, str] | None, classes: ClassSet, root: Path, masks: Sequence[Path]) -> None:
        table = dict(table or {})
        with _naming_table(root):
            indices = label_indices(classes, table.values())
        self._transparent = indices[table.pop(TRANSPARENT)] if TRANSPARENT in table else None
        kinds = {_code(value)[0] for value in table}
        if len(kinds) > 1:
            raise InputError(f"The table of {root} mixes ids and colours.")
        self._in_colour, self._classes, self._masks = any(kinds), classes, masks
        self._named = {_code(value)[1]: indices[name] for value, name in table.items()}
        """What the user has said, unlike the defaults in `_table`."""
        self._table = {} if self._in_colour else {IGNORE: IGNORE}
        self._table |= self._named or {index: index for index in range(len(classes.names))}
        # One mask of 0 and 255 may be a class and a gap. A folder of them is a background and a foreground.
        if not self._named and IGNORE in self.ids_if_among({0, IGNORE}):
            raise InputError(
                f"The masks of {root}, such as {masks[0]}, hold only 0 and 255, and with no `table` 255 is ignored. "
                f"Give a table that says what both mean, such as {{0: {classes.names[0]}, 255: {classes.names[-1]}}}."
            )

    def __call__(self, path: Path) -> NDArray[np.uint8]:
        with open_photo(path) as mask:
            codes, clear = self._codes(mask)
            present = np.unique(codes)
            found = np.array([self._table.get(code, -1) for code in present.tolist()], np.int16)
            labels = found[np.searchsorted(present, codes)]
            if clear.any():
                labels[clear] = self._under_transparency(mask, labels[clear])
            if (unknown := np.unique(codes[labels < 0])).size:
                value = f"colour #{unknown[0]:06x}" if self._in_colour else f"id {unknown[0]}"
                advice = "Map it to a class, or to `ignore`."
                if unknown.size > 3:
                    advice += f" It lacks {unknown.size} values: if edges are anti-aliased, export without smoothing."
                raise InputError(f"{path} holds the {value}, which its `table` lacks. {advice}")
            # With a table, one id between two others may be an outline that was drawn on purpose.
            if not self._in_colour and _blended_ids(codes) > (2 if self._named else 0):
                raise ValueError(
                    "its edges pass through the ids between those on either side, as if they were anti-aliased. "
                    "Export it without smoothing, and resize masks by nearest neighbour."
                )
            return labels.astype(np.uint8)

    def ids_if_among(self, ids: set[int]) -> set[int]:
        """The ids that a sample of the masks holds, if it holds no others than `ids`. Otherwise none."""
        seen: set[int] = set()
        for index in evenly_spaced(len(self._masks), 100):
            with suppress(InputError), open_photo(self._masks[index]) as mask:  # other faults are named when it is used
                seen.update(np.unique(self._codes(mask)[0]).tolist())
            if seen - ids:
                return set()
        return seen

    def _codes(self, mask: ImageFile.ImageFile) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
        """The id or colour of each pixel, and where the mask is transparent."""
        check_mask_format(mask)
        ImageOps.exif_transpose(mask, in_place=True)
        if self._in_colour or len(mask.getbands()) > 1:
            values, clear = stored_values(mask)
            red, green, blue = np.moveaxis(values.astype(np.int32), -1, 0)
            if self._in_colour:
                return red << 16 | green << 8 | blue, clear
            if (((red != green) | (red != blue)) & ~clear).any():
                raise ValueError("it is in colour, so its `table` must map colours such as '#804080' to classes.")
            return red, clear
        ids = np.asarray(mask)
        if mask.mode == "F" and (ids % 1 != 0).any():
            raise ValueError("it holds fractions, and ids are whole numbers.")
        if mask.mode == "1":
            ids = np.where(ids, self._white(), 0)
        elif mask.mode == "P" and self._goes_by_greys(_used_palette(mask)):
            ids = stored_values(mask)[0][..., 0]
        return ids.astype(np.int32), stored_values(mask)[1] if mask.has_transparency_data else np.zeros(ids.shape, bool)

    def _white(self) -> int:
        """The id of white in a mask of black and white, which some programs call 1 and others 255."""
        if not self._named and len(self._classes.names) > 2:
            raise ValueError("it is black and white. Give a `table` that says which classes 0 and 255 are.")
        return 255 if 255 in self._named and self._named.get(1, IGNORE) == IGNORE else 1

    def _goes_by_greys(self, palette: dict[int, int]) -> bool:
        """Whether the ids are the greys of the `palette`. Editors and optimisers keep colours, and renumber them."""
        greys = {index: colour // _GREY for index, colour in palette.items() if colour % _GREY == 0}
        if IGNORE in palette or all(greys.get(index) == index for index in palette):  # renumbering starts from 0
            return False
        if len(greys) == len(palette) and set(greys.values()) <= set(self._table):
            if set(greys.values()) <= {0, 255} and set(palette) <= {0, 1} and 255 not in self._named:
                return self._white() != 1
            if not set(palette) <= set(self._table):
                return True
            index = next(index for index in palette if greys[index] != index)
            doubt = f"is the grey {greys[index]}, and either could be the id"
        elif not self._named and (misplaced := _misplaced_colour(palette, self._classes)) is not None:
            index, doubt = misplaced, "has the colour of another class"
        elif moved := [index for index, colour in palette.items() if self._is_renumbered(index, colour)]:
            index, doubt = moved[0], f"has a colour that {self._masks[0].name} gives another index"
        else:
            return False
        raise ValueError(
            f"its palette's index {index} {doubt}. Give a `table` of colours, such as '#{palette[index]:06x}', "
            "or save the indices as a grey picture."
        )

    def _is_renumbered(self, index: int, colour: int) -> bool:
        """Whether the first mask has `colour` at another index, as when each palette was made for its own file."""
        first = self._first_palette
        is_padding = colour == 0 and index not in first  # a palette that is too short goes on in black
        return colour in first.values() and first.get(index) != colour and not is_padding

    @cached_property
    def _first_palette(self) -> dict[int, int]:
        with open_photo(self._masks[0]) as mask:
            return _used_palette(mask) if mask.mode == "P" else {}

    def _under_transparency(self, mask: Image.Image, labels: NDArray[np.int16]) -> NDArray[np.int16] | int:
        """The classes of transparent pixels, whose stored values give `labels`."""
        if self._transparent is not None:
            return self._transparent
        if self._named and not self._in_colour and len(mask.getbands()) == 1:  # an id that is only shown as clear
            return labels
        if (taught := labels[(labels >= 0) & (labels != IGNORE)]).size:
            name = self._classes.names[taught[0]]
            raise ValueError(
                f"it has transparent pixels whose hidden value means {name}. "
                f"Say in its `table` what they are: `{TRANSPARENT}: ignore`, or `{TRANSPARENT}: {name}`."
            )
        return IGNORE


def _used_palette(mask: Image.Image) -> dict[int, int]:
    """The colour of each index that occurs."""
    used, colours = np.flatnonzero(mask.histogram()).tolist(), bytes(mask.getpalette() or ())
    return {index: int.from_bytes(colours[3 * index : 3 * index + 3]) for index in used}


def _misplaced_colour(palette: dict[int, int], classes: ClassSet) -> int | None:
    """If the `palette` is black and the classes' own colours: an index that is not that of its colour's class."""
    own = [int.from_bytes(bytes(colour)) for colour in classes.colours]
    painted = {index: colour for index, colour in palette.items() if colour and index != IGNORE}
    if not painted or not set(painted.values()) <= set(own):
        return None
    return next((x for x, colour in palette.items() if x != IGNORE and own[x : x + 1] != [colour]), None)


def _blended_ids(ids: NDArray[np.int32]) -> int:
    """How many ids lie on ramps from a lower neighbour to a higher one, if edges are mostly such ramps."""
    edges, ramps = 0, []
    for lines in (ids[::4], ids.T[::4]):  # a share of the rows and columns tells as much as all
        steps = np.diff(lines)
        edges += int(np.count_nonzero(steps))
        ramps.append(lines[:, 1:-1][np.sign(steps[:, 1:]) * np.sign(steps[:, :-1]) > 0])
    blended = np.concatenate(ramps)
    has_regions = 20 <= edges < ids.size / 8
    return np.unique(blended).size if has_regions and blended.size > edges / 5 else 0
