"""Settings of the loss terms. Their weights belong to the stages."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt


@dataclass
class SourceLabelsConfig:
    class_weights: dict[str, NonNegativeFloat] = field(default_factory=dict)
    """By class name; the others weigh 1."""


@dataclass
class SourceDepthConfig:
    error: Literal["log", "metres"] = "log"
    """L1 on log depth or, as in MonoDEVSNet, on depth."""
    too_far: NonNegativeFloat = 0.0
    """Weight of the squared log error of pixels that are put too far. Where unsure, the network then errs near."""
    max_depth: PositiveFloat = 80.0
    """The d_max cut, in metres: the true depth of farther pixels is not used."""
    far_weight: NonNegativeFloat = 0.1
    """Weight of asking those pixels, sky included, only to lie beyond `max_depth`."""
    class_weights: dict[str, NonNegativeFloat] = field(default_factory=dict)
    """By class name; the others weigh `other_weight`."""
    other_weight: NonNegativeFloat = 1.0
    edges: NonNegativeFloat = 0.0
    """Weight of matching the finest output's slopes in log depth to the truth's, which sharpens outlines."""


@dataclass
class SfmConfig:
    pose_encoder: str = "resnet18.a1_in1k"
    """The pose network's timm encoder."""
    pose_weights: str = "hub"
    """`hub`, the path of a weights file, or `random`."""
    pose_shrink: Literal[1, 2] = 2
    """The pose network sees frames this many times smaller. With `align` it need give only a first guess."""
    align: bool = True
    """Refine each predicted pose by direct image alignment, and teach the pose network the result."""
    smoothness: NonNegativeFloat = 1e-3
    equalise: bool = True
    """MonoDEVSNet's equaliser: scale the SfM loss to the value of the source depth loss."""


@dataclass
class PointsConfig:
    frames: PositiveInt = 96
    """About how many frames of each target's video get triangulated points. They replace that video in training."""
    too_far: NonNegativeFloat = 1.0
    """As for the source's depth."""
    guide_weights: str = "hub"
    """The base finds the road and the traffic. This is `hub`, or the path of its encoder's weights."""


@dataclass
class TeachingConfig:
    frames: PositiveInt = 150
    """At most how many frames of each target the teacher labels."""
    dice: NonNegativeFloat = 0.0
    """Weight of the Dice loss beside the cross-entropy of `teacher_labels`. It favours small things."""
    encoder_weights: str = "hub"
    """For a teacher that lacks its encoder, as the base does: `hub`, or the path of those weights."""


@dataclass
class ConfusionConfig:
    ramp: PositiveFloat | None = 10.0
    """The reversal grows as 2 / (1 + exp(-ramp * progress)) - 1 over the steps that weigh it; null keeps it at 1."""
    classifier: Literal["pooled", "monodevs"] = "pooled"
    """The paper's own is far weaker, so it alone takes the paper's weight of 10."""


@dataclass
class AdversaryConfig:
    maps: Literal["entropy", "softmax"] = "entropy"
    """What discriminators see: entropy maps as in CoaST's release, or probabilities as in its paper."""
    width: PositiveInt = 64
    """Channels of a discriminator's first layer."""


@dataclass
class CoastConfig:
    refresh_every: PositiveInt = 10_000
    """n_b: steps between copies of the network into the frozen teacher."""
    gamma: NonNegativeFloat = 1.0
    """Rectification: a pixel weighs exp(-gamma * disagreement). 0 turns it off."""
    teacher_zoom: Annotated[float, Field(ge=1, le=4)] = 1.0
    """The teacher sees each image this many times larger, and so finds thin and far things that the network misses."""
    teacher_mirrors: bool = False
    """The teacher sees that zoomed view mirrored, and averages it with the plain one."""
    class_mix: bool = False
    """Paste half of a source image's classes, with their true labels, over the strong view, as DACS does."""
    partners: Literal["all", "sampled"] = "sampled"
    """Restyle a target as one other, drawn anew at each step, or as all others, which CoaST does."""
    class_weights: dict[str, NonNegativeFloat] = field(default_factory=dict)
    """Weights of the pseudo-labels by class name; the others weigh 1."""
