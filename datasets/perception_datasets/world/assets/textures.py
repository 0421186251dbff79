"""All textures, painted once per process into one table, each at every level of detail."""

from functools import cache
from itertools import accumulate

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from perception_datasets.world.assets.artwork import PAINTERS
from perception_datasets.world.assets.canvas import SIDE, Canvas

_FIRST = dict(zip(PAINTERS, accumulate((count for _, count in PAINTERS.values()), initial=0), strict=False))
_BITS = SIDE.bit_length() - 1
_LEVEL_STARTS = np.cumsum([0] + [(SIDE >> level) ** 2 for level in range(_BITS + 1)]).astype(np.int32)


def texture(rng: Generator, name: str) -> int:
    """The index of a random variant of the painter `name` in `artwork`."""
    return _FIRST[name] + int(rng.random() * PAINTERS[name][1])


def _address(u: NDArray, v: NDArray, bits: NDArray | int) -> NDArray[np.int32]:
    side = 1 << bits
    scale = np.asarray(side, np.float32)
    column, row = (np.floor(x * scale).astype(np.int32) & (side - 1) for x in (u, v))
    return row << bits | column


def _pyramid(texels: NDArray[np.float32]) -> NDArray[np.uint8]:
    """(N, K): a texture (K, SIDE, SIDE), then each halving of it."""
    levels: list[NDArray] = [texels]
    for _ in range(_BITS):
        rows = levels[-1][:, ::2] + levels[-1][:, 1::2]
        levels.append((rows[..., ::2] + rows[..., 1::2]) / 4)
    return (np.concatenate([level.reshape(len(texels), -1) for level in levels], 1) + 0.5).astype(np.uint8).T


class Atlas:
    def __init__(self) -> None:
        pyramids = []
        masks = []
        for name, (painter, count) in PAINTERS.items():
            for variant in range(count):
                canvas = Canvas(np.random.default_rng([variant, *name.encode()]), variant)
                painter(canvas, canvas.rng)
                texels = canvas.texels()
                pyramids.append(_pyramid(texels[:6]))
                masks.append(texels[6].ravel() > 127)
        self._texels = np.ascontiguousarray(np.concatenate(pyramids))
        self._opaque = np.array(masks)
        self._whole = np.asarray(self._opaque.all(1))

    def has_holes(self, textures: NDArray) -> bool:
        return not self._whole[textures].all()

    def opaque(self, textures: NDArray, u: NDArray, v: NDArray) -> NDArray[np.bool_]:
        """Always at full detail: holes are geometry, and must not change with the viewpoint."""
        return self._opaque.take(textures * SIDE**2 + _address(u, v, _BITS))

    def sample(self, textures: NDArray, u: NDArray, v: NDArray, footprint: NDArray) -> NDArray[np.float32]:
        """(6, N) from 0 to 1: colour, half the tint, gloss and glow, averaged over `footprint` repeats."""
        level = np.log2(footprint * (1.4 * SIDE) + 1e-6).clip(0, _BITS).astype(np.int32)
        index = textures * _LEVEL_STARTS[-1] + _LEVEL_STARTS.take(level) + _address(u, v, _BITS - level)
        return self._texels.take(index, 0).T.astype(np.float32, order="C") / 255


@cache
def atlas() -> Atlas:
    return Atlas()
