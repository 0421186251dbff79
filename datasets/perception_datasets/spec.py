"""How a config names a dataset."""

from dataclasses import dataclass, field
from pathlib import Path

from perception_datasets.camera import Camera
from perception_datasets.classes import OwnClass

CUSTOM = ("footage", "photos", "labelled")
"""The readers of a user's own files."""


@dataclass
class RandomCamera:
    """The ranges from which each street of the virtual world draws its own camera."""

    focal: tuple[float, float]
    """Pixels at the rendered size, log-uniform. Pixels are square."""
    mount_height: tuple[float, float] = (0.5, 3.0)
    """Metres. Most draws lie between 1.1 and 2, as on a car."""
    tilt: tuple[float, float] = (-8.0, 18.0)
    """Degrees downwards. Most draws lie within 4 of level, and the horizon stays in view if the range allows."""
    off_centre: float = 0.15
    """The principal point's largest shift, as a share of the image's side. Most shifts are small."""


@dataclass
class World:
    """What to render of the built-in virtual world."""

    frames: int = 600
    """Stills, or with `video` the centres of triplets."""
    seed: int = 0
    """Different seeds give different streets."""
    looks: list[str] = field(default_factory=list)
    """Weather and light to draw from; empty for clear, overcast, sunset, dusk and fog."""
    fov: float = 81.4
    """Horizontal field of view in degrees."""
    camera: Camera | None = None
    """A pinhole to use instead of `fov`; and instead of `mount_height` and `tilt`, where it has them."""
    mount_height: float = 1.65
    """Metres from the road to the camera."""
    tilt: float | None = 0.0
    """Degrees by which the camera looks down. With null, each street draws its own, as with `random_camera`."""
    queues: float = 0.0
    """The share of streets with a queue of close, tall traffic."""
    random_camera: RandomCamera | None = None
    """A camera of its own for each street, instead of `fov`, `camera`, `mount_height` and `tilt`."""
    artefacts: float = 0.0
    """The share of streets whose camera shows artefacts, such as a bonnet, glare, blur and compression."""


@dataclass
class DatasetSpec:
    name: str
    """Which reader: `world`, a public dataset such as `kitti_raw`, one of `CUSTOM`, or your own as `module:Class`."""
    split: str | None = None
    """A split of that dataset, or a file that lists frames."""
    root: str | None = None
    """Its folder, relative to the data root unless absolute. By default `name`, up to any colon.

    That of a user's own files is relative to the YAML file that names it.
    """
    world: World | None = None
    """Settings for `name: world`."""
    table: dict[str, str] | None = None
    """For `name: labelled`: the class, or `ignore`, of each id or colour. By default ids are class indices.

    A config may give a class set whose indices they are, such as `"7"`, or `cityscapes` for that dataset's label ids.
    """
    image_suffix: str = ""
    """For `name: labelled`: the end of an image's name that its mask's lacks, such as `_image` in `x_image.jpg`."""
    mask_suffix: str = ""
    """Likewise for masks, such as `_label`. Other files among the masks are then passed over."""
    camera: Camera | None = None
    """For `name: synthia`, which comes without one. It gives depth only with this, or a file in its folder."""

    @property
    def title(self) -> str:
        return " ".join(filter(None, [self.name, self.split]))

    @property
    def has_indices(self) -> bool:
        """Whether it is a labelled folder whose ids are the indices of the run's classes."""
        return self.name == "labelled" and set(self.table or ()) <= {"transparent"}

    def may_teach(self, own: OwnClass) -> bool:
        """As far as can be told without opening it."""
        if self.name == "labelled":
            return self.has_indices or not {own.name, *(own.covers or ())}.isdisjoint((self.table or {}).values())
        return bool(own.covers) or ":" in self.name

    def __post_init__(self) -> None:
        if self.name in CUSTOM and (self.root is None or self.split is not None):
            raise ValueError(f"`name: {self.name}` needs a `root`, and has no `split`")
        if self.table is not None and self.name != "labelled":
            raise ValueError("`table` belongs to `name: labelled`")
        if self.camera is not None and self.name != "synthia":
            raise ValueError(
                "a dataset's `camera` belongs to `name: synthia`. That of your own files goes in the domain"
            )
        if (self.image_suffix or self.mask_suffix) and self.name != "labelled":
            raise ValueError("`image_suffix` and `mask_suffix` belong to `name: labelled`")


def dataset_root(spec: DatasetSpec, data_root: Path) -> Path:
    folder = "kitti_raw" if spec.name == "kitti_improved" else spec.name.partition(":")[0]
    return data_root.expanduser() / Path(spec.root or folder).expanduser()
