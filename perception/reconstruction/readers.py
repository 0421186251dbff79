"""Readers for a choice of another reader's frames."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from perception_datasets import Camera, Field, Reader, Sample, Size


class Subset(Reader):
    """The frames `indices` of `whole`, without its labels and depth. `around` gives each its two neighbours."""

    def __init__(self, whole: Reader, indices: Sequence[int], around: Sequence[Sequence[int]] = ()) -> None:
        self.whole, self.indices, self.around = whole, indices, around
        self.keys = [whole.keys[index] for index in indices]
        self.offers = whole.offers & ({"camera", "visible", "neighbours"} if around else {"camera", "visible"})

    def image(self, index: int) -> NDArray[np.uint8]:
        return self.whole.image(self.indices[index])

    def camera(self, index: int) -> Camera:
        return self.whole.camera(self.indices[index])

    def files(self, index: int, fields: Collection[Field] = ()) -> list[Path]:
        return self.whole.files(self.indices[index], set(fields) - {"neighbours"})

    def sample(self, index: int, fields: Collection[Field], size: Size) -> Sample:
        sample = self.whole.sample(self.indices[index], set(fields) - {"neighbours"}, size)
        others = self.around[index] if "neighbours" in fields else ()
        return replace(sample, neighbours=tuple(self.whole.sample(other, (), size).image for other in others))
