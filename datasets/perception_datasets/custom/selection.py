"""How much of a user's footage is used, and which of its streams."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Selection:
    """None stands for the default."""

    frames: int | Literal["all"] | None = None
    stream: int | Literal["best"] | None = None


UNBOUNDED = Selection("all", "best")
"""What the runs and packs that record no selection were made with."""
