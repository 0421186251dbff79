"""The register of painters, and the inks that they share."""

from collections.abc import Callable

from numpy.random import Generator

from perception_datasets.world.assets.canvas import Canvas, Ink, grey

Painter = Callable[[Canvas, Generator], None]
PAINTERS: dict[str, tuple[Painter, int]] = {}
RED = Ink((205, 30, 30))
BLUE = Ink((25, 75, 190))
YELLOW = Ink((240, 195, 30))
GREEN = Ink((20, 110, 70))
ORANGE = Ink((235, 120, 30))
WHITE = grey(240)
BLACK = grey(22)
CHROME = grey(175, 0.8)


def variants(count: int) -> Callable[[Painter], Painter]:
    def register(painter: Painter) -> Painter:
        PAINTERS[painter.__name__] = painter, count
        return painter

    return register


def any_colour(rng: Generator, low: float = 20, high: float = 220, glow: float = 0) -> Ink:
    """A colour as muted as most printed ones."""
    return Ink(tuple(0.45 * rng.uniform(low, high) + 0.55 * rng.uniform(low, high, 3)), glow=glow)
