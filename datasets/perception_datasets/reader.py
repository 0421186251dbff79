"""What every dataset looks like from outside."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from perception_datasets.camera import Camera, Size
from perception_datasets.errors import InputError
from perception_datasets.sample import Field, Sample
from perception_datasets.thumbnails import thumbnail


def evenly_spaced(length: int, count: int) -> list[int]:
    """At most `count` indices from the first to the last, so that examples are not chosen for their looks."""
    return np.linspace(0, length - 1, min(count, length)).round().astype(int).tolist()


class Reader(ABC):
    """A list of frames. Opening one only lists them; each method then opens just the files it needs.

    Methods return what `Sample` describes, at the files' own size, and raise `InputError` for a missing
    or unreadable file. Readers are picklable and safe to use from forked loader workers.
    """

    keys: Sequence[str]
    """One unique name per frame, in a fixed order: its path below the dataset's root, without suffix."""
    offers: frozenset[Field]
    notes: Sequence[str] = ()
    """What a user may want to know of how the frames were chosen."""
    warnings: Sequence[str] = ()
    """What was left out, and why."""
    nominal_fov: float | None = None
    """Degrees across, of frames that come without a camera. It chooses a network's input size, and gives no metres."""

    def __len__(self) -> int:
        return len(self.keys)

    @abstractmethod
    def image(self, index: int) -> NDArray[np.uint8]: ...

    @abstractmethod
    def files(self, index: int, fields: Collection[Field] = ()) -> list[Path]:
        """The files behind the image and `fields`, whether or not they exist."""

    def camera(self, index: int) -> Camera:
        raise NotImplementedError

    def labels(self, index: int) -> NDArray[np.uint8]:
        raise NotImplementedError

    def depth(self, index: int) -> NDArray[np.float32]:
        raise NotImplementedError

    def neighbours(self, index: int) -> tuple[NDArray[np.uint8], ...]:
        raise NotImplementedError

    def visible(self, index: int) -> NDArray[np.bool_]:
        raise NotImplementedError

    def thumbnails(self, index: int) -> list[NDArray[np.uint8]]:
        """Of the frame as it was recorded, and of those of its neighbours that may not be frames themselves."""
        return [thumbnail(self.image(index))]

    def require(self, field: Field) -> None:
        if field not in self.offers:
            raise InputError(f"Scoring needs each frame's {field}, and {self.keys[0]} comes without.")

    def neighbour_keys(self, key: str) -> tuple[str, str]:
        """Names for the frames before and after. A reader whose triplets overlap gives their own keys."""
        return f"{key}/previous", f"{key}/next"

    def original(self, index: int, fields: Collection[Field]) -> Sample:
        """The image and `fields`, each at its own size."""
        return Sample(
            self.image(index),
            self.camera(index) if "camera" in fields else None,
            self.labels(index) if "labels" in fields else None,
            self.depth(index) if "depth" in fields else None,
            self.neighbours(index) if "neighbours" in fields else (),
            self.visible(index) if "visible" in fields else None,
        )

    def sample(self, index: int, fields: Collection[Field], size: Size) -> Sample:
        """The image and `fields`, each stretched to `size`."""
        return self.original(index, fields).resized(size)
