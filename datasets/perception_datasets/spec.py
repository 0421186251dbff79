"""How a config names a dataset."""

from dataclasses import dataclass, field

from perception_datasets.camera import Camera

OWN = ("footage", "photos", "labelled")
"""The readers of a user's own files."""


@dataclass
class World:
    """What to render of the built-in virtual world."""

    frames: int = 600
    """Stills, or with `video` the centres of triplets."""
    seed: int = 0
    """Different seeds give different streets."""
    looks: list[str] = field(default_factory=list)
    """Weather and light to draw from; empty for all of them."""
    fov: float = 81.4
    """Horizontal field of view in degrees."""
    camera: Camera | None = None
    """Full intrinsics, used instead of `fov`."""
    mount_height: float = 1.65
    """Metres from the road to the camera."""
    tilt: float = 0.0
    """Degrees by which the camera looks down."""
    queues: float = 0.0
    """The share of streets with a queue of close, tall traffic."""


@dataclass
class Dataset:
    name: str
    """Which reader: `world`, `kitti_raw`, `kitti_semantics`, `camvid`, ..., or one of `OWN`."""
    split: str | None = None
    """A split of that dataset, or a file that lists frames."""
    root: str | None = None
    """Its folder, relative to the data root unless absolute. By default a folder called `name`.

    That of a user's own files is relative to the YAML file that names it.
    """
    world: World | None = None
    """Settings for `name: world`."""
    table: dict[str, str] | None = None
    """For `name: labelled`: the class, or `ignore`, of each id or colour. By default ids are class indices."""

    def __post_init__(self) -> None:
        if self.name in OWN and (self.root is None or self.split is not None):
            raise ValueError(f"`name: {self.name}` needs a `root`, and has no `split`")
        if self.table is not None and self.name != "labelled":
            raise ValueError("`table` belongs to `name: labelled`")
