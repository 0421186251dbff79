"""Settings of the deployed network."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from perception.config.validation import require
from perception_datasets import ClassSet, class_set


@dataclass
class EncoderConfig:
    name: str = "resnet18.a1_in1k"
    """Any timm model that gives feature maps."""
    weights: str = "hub"
    """`hub` for timm's pretrained weights, the path of a weights file or of its folder, or `random`."""
    options: dict[str, Any] = field(default_factory=dict)
    """Passed to `timm.create_model`, such as `output_stride: 8` or `patch_size: 16`."""
    trained_blocks: int | None = None
    """Of a plain transformer, train only this many last blocks; 0 freezes it. By default the whole encoder trains."""
    style_sites: list[str] | None = None
    """Modules after which CrossDoNorm swaps statistics. By default the first two stages of known families."""
    fuse: bool = False
    """Join the maps of stride 4 and up into one bottleneck at stride 4, as MonoDEVSNet does for HRNet."""


@dataclass
class PyramidConfig:
    kind: Literal["fpn", "transformer", "monodevs", "none"] = "fpn"
    width: Annotated[int, Field(gt=0, multiple_of=16)] = 128
    """Channels of every `fpn` level, of the `transformer`'s tokens, or of the `monodevs` levels at strides 4 and 8."""
    normalised: bool = True
    """GroupNorm in the `fpn` and its light heads. Without it a crop gives what the whole image gives, and faster."""


@dataclass
class DepthConfig:
    kind: Literal["unet", "attention"] = "unet"
    """`attention` is the base's decoder, which also takes the camera's height and tilt."""
    widths: list[int] = field(default_factory=lambda: [16, 32, 48, 64])
    """Decoder channels from fine to coarse. The last is at stride 16, so five widths end at full size."""
    spacing: Literal["log", "inverse"] = "log"
    """Whether the `unet`'s output sigmoid is linear in log depth or, as in Monodepth2, in inverse depth."""
    limits: tuple[float, float] = (0.3, 240.0)
    """Nearest and farthest output, in metres at the canonical focal length."""
    camera_cues: bool = True
    """Tell the `unet` where each pixel lies from the principal point."""
    focal: PositiveFloat = 370.0
    """The canonical focal length in pixels. The `unet`'s metres are its output times fy / focal."""
    horizon_noise: NonNegativeFloat = 0.0
    """Degrees by which the decoder is misled about the horizon in training, unless it is told the tilt.

    On one camera it would otherwise learn that camera's horizon by heart, and fail with a slightly other calibration.
    """

    def __post_init__(self) -> None:
        require(len(self.widths) in (4, 5) and min(self.widths) > 0, "depth.widths needs 4 or 5 positive entries")
        require(self.kind == "unet" or len(self.widths) == 4, "depth.widths needs 4 entries for `attention`")
        require(0 < self.limits[0] < self.limits[1], "depth.limits must be positive and rising")


@dataclass
class InputConfig:
    """The size at which a network that knows many cameras sees an image: at one focal length, within limits."""

    focal: PositiveFloat = 700.0
    """Pixels."""
    areas: tuple[PositiveInt, PositiveInt] = (200_000, 380_000)
    """The fewest and the most pixels."""
    uncalibrated_area: PositiveInt = 300_000
    """Pixels, for an image whose camera is unknown."""


@dataclass
class ModelConfig:
    encoder: EncoderConfig = field(default_factory=EncoderConfig)
    pyramid: PyramidConfig = field(default_factory=PyramidConfig)
    head: Literal["light", "aspp", "none"] = "light"
    """The segmentation heads. `aspp` is CoaST's; `none` makes a depth-only network."""
    depth: DepthConfig | None = field(default_factory=DepthConfig)
    """The depth decoder; null makes a segmentation-only network."""
    head_classes: Literal["19"] | None = None
    """Heads predict this finer class set, as the base's do, and each class of the run sums those that it covers.

    A class that covers none gets an output of its own, after those.
    """
    input: InputConfig | None = None
    """Null for a network that knows only the sizes of its own domains."""

    def predicted_classes(self, classes: ClassSet) -> ClassSet:
        """The outputs of the heads, in a run with `classes`."""
        return class_set(self.head_classes).with_new_classes(classes) if self.head_classes else classes
