"""Settings of a whole run: domains, stages and housekeeping."""

import re
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, with_config

from perception.config import terms as built_in
from perception.config.model import ModelConfig
from perception.config.validation import STRICT, require
from perception_datasets import CUSTOM, DatasetSpec
from perception_datasets.camera.spec import CameraSpec
from perception_datasets.classes import OwnClass
from perception_datasets.custom.preprocessing import Mask, Preprocessor
from perception_datasets.custom.selection import Selection

AGNOSTIC = "agnostic"
"""The name of the head that serves every domain."""
MIN_SIDE = 64
"""Pixels. Below this the coarsest feature map is too small to pad by reflection."""
MAX_PIXELS = 4096 * 4096
"""Of the network's input."""
Role = Literal["stills", "video", "val_labels", "val_depth"]
ROLES: tuple[Role, ...] = get_args(Role)


@dataclass
class Domain:
    """A source or target. What its data offers decides which terms it feeds.

    A config may give `footage: PATH` or `photos: PATH` in place of `stills`, `video` and `size` (see `fitting.py`).
    """

    size: tuple[int, int]
    """Width and height to which its images are stretched, for training and for evaluation."""
    stills: DatasetSpec | None = None
    """Training images. A source's labels and depth are read with them; a target's never are."""
    video: DatasetSpec | None = None
    """A target's training triplets, for SfM. They stand in for `stills` if there are none."""
    batch: PositiveInt = 4
    """Images per optimiser step, over all processes."""
    video_batch: PositiveInt | None = None
    """Triplets per optimiser step; by default `batch`."""
    crop: tuple[int, int] | None = None
    """Width and height of the random training crop; by default `size`."""
    scale: tuple[float, float] = (1.0, 1.0)
    """Range of the random zoom before cropping. Video is neither zoomed nor cropped."""
    rare_crops: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The share of crops that are placed on one of the frame's rarer classes, if it has labels."""
    jitter: float = 0.2
    """Strength of the colour jitter that half of the samples get."""
    flip: bool = True
    """Mirror half of the samples."""
    val_labels: DatasetSpec | None = None
    """Only ever scored, by eval_seg, the report and `eval_every`."""
    val_depth: DatasetSpec | None = None
    """Likewise, for depth."""
    camera: CameraSpec | None = None
    """The camera of its footage, photos or labelled folder. Public datasets bring their own."""
    mask: Mask | None = None
    """What those frames show that is not the scene."""
    frame_size: tuple[int, int] | None = None
    """The size of those frames, which training finds. Prediction uses `camera` for images of this size."""
    footage_frames: PositiveInt | Literal["all"] | None = None
    """About how many frames of its footage are decoded, in moving stretches; by default 2,400."""
    video_stream: NonNegativeInt | Literal["best"] | None = None
    """Of files with several, counted from 0, or the one that FFmpeg rates `best`; by default the first."""
    paused: bool = False
    """Keep its head, camera, mask and size, but do not train on it. A continued run sets this where files are gone."""

    def __post_init__(self) -> None:
        crop = self.crop or self.size
        require(min(*self.size, *crop) >= MIN_SIDE, f"size and crop must be at least {MIN_SIDE} pixels a side")
        require(self.size[0] * self.size[1] <= MAX_PIXELS, f"size must be at most {MAX_PIXELS // 10**6} megapixels")
        require(0 < self.scale[0] <= self.scale[1], "scale must be a positive, rising range")
        require(0 <= self.jitter < 1, "jitter must be at least 0 and below 1")
        fits = all(c <= round(s * self.scale[0]) for c, s in zip(crop, self.size, strict=True))
        require(fits, f"crop {crop} does not fit in size {self.size} at scale {self.scale[0]}")
        has_own = any(dataset and dataset.name in CUSTOM for dataset in (self.stills, self.video))
        require(has_own or not (self.camera or self.mask), "camera and mask go with footage, photos or labelled stills")

    @property
    def preprocess(self) -> Preprocessor:
        return Preprocessor(self.camera, self.mask)

    @property
    def selection(self) -> Selection:
        return Selection(self.footage_frames, self.video_stream)


@dataclass
class Rates:
    """Peak learning rates."""

    encoder: NonNegativeFloat = 1e-4
    decoders: NonNegativeFloat = 1e-3
    """Pyramid, segmentation heads and depth decoder."""
    agnostic_head: NonNegativeFloat | None = None
    """By default that of `decoders`."""
    terms: NonNegativeFloat = 1e-4
    """Networks that belong to a term: pose, domain classifier, discriminators. These always use Adam."""


@dataclass
class Stage:
    """A number of optimiser steps with fixed weights. Each stage starts fresh optimisers."""

    steps: NonNegativeInt
    weights: dict[str, NonNegativeFloat]
    """By loss name. A loss that is absent or weighs 0 is not computed."""
    optimiser: Literal["adamw", "sgd"] = "adamw"
    rates: Rates = field(default_factory=Rates)
    weight_decay: NonNegativeFloat = 0.01
    warmup_steps: NonNegativeInt = 0
    decay: Literal["poly", "monodevs", "none"] = "poly"
    """Over the stage's progress p: (1 - p)^0.9, 1 - (p / 2)^0.9, or constant."""
    drops: list[int] = field(default_factory=list)
    """Steps of this stage at which the rates fall to a tenth."""
    clip_norm: PositiveFloat | None = None
    """Limit on the norm of the network's gradient; null for no clipping."""
    batch_norm: Literal["frozen", "batch", "sync"] = "batch"
    """The encoder's BatchNorm: kept as loaded, from each process's batch if it can be, or from all GPUs' batches."""
    supervise_agnostic_head: bool | None = None
    """Whether `source_labels` covers the agnostic head. By default it does, unless `rates.agnostic_head` is 0."""

    def __post_init__(self) -> None:
        if self.supervise_agnostic_head is None:
            self.supervise_agnostic_head = self.rates.agnostic_head != 0
        require(any(self.weights.values()), "a stage needs at least one weight above 0")

    @property
    def trains_agnostic_head(self) -> bool:
        is_taught = self.weights.get("distillation") or (
            self.supervise_agnostic_head and self.weights.get("source_labels")
        )
        return bool(is_taught) and self.rates.agnostic_head != 0


@dataclass
class Guards:
    """When to give up on a run."""

    max_skipped: PositiveInt = 3
    """Stop at this many non-finite steps in a row; fewer are skipped."""
    patience: PositiveInt = 200
    """Stop when depth or pseudo-labels have been collapsed for this many steps in a row."""
    stall_seconds: PositiveFloat = 600.0
    """Stop when a step has waited this long for a rank or a loader."""


@with_config(STRICT)
@dataclass
class Config:
    sources: dict[str, Domain] = field(default_factory=dict)
    """Labelled domains, by name."""
    targets: dict[str, Domain] = field(default_factory=dict)
    """Unlabelled domains, by name. Each gets a segmentation head. `use_targets` lists those to keep."""
    use_as_source: str | None = None
    """For real-to-real runs: this target, with its labels, takes the place of the sources."""
    stages: dict[str, Stage] = field(default_factory=dict)
    """By name, in the order in which they run."""
    classes: str | list[OwnClass] = "7"
    """A built-in class set, or classes of your own in the order of their indices."""
    model: ModelConfig = field(default_factory=ModelConfig)
    init_from: str | None = None
    """A run folder, or `base`, whose network this run starts from, at step 0 and with fresh optimisers."""
    teacher: str | None = None
    """A run folder, or `base`, whose labels and depth this run learns. Without `targets`, it takes that run's."""

    teaching: built_in.TeachingConfig = field(default_factory=built_in.TeachingConfig)
    source_labels: built_in.SourceLabelsConfig = field(default_factory=built_in.SourceLabelsConfig)
    source_depth: built_in.SourceDepthConfig = field(default_factory=built_in.SourceDepthConfig)
    sfm: built_in.SfmConfig = field(default_factory=built_in.SfmConfig)
    points: built_in.PointsConfig = field(default_factory=built_in.PointsConfig)
    confusion: built_in.ConfusionConfig = field(default_factory=built_in.ConfusionConfig)
    adversary: built_in.AdversaryConfig = field(default_factory=built_in.AdversaryConfig)
    coast: built_in.CoastConfig = field(default_factory=built_in.CoastConfig)
    extra_terms: list[str] = field(default_factory=list)
    """Your own terms, each as `module:Class`."""
    terms: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Their settings, by each term's first loss. They are checked when training imports the term."""

    paper: str | None = None
    """The paper that a preset follows. Its BatchNorm then spans all GPUs, as the paper's spanned its one batch."""
    seed: NonNegativeInt = 0
    accumulate: PositiveInt = 1
    """Cut each batch into this many micro-batches, to save memory."""
    precision: Literal["fp32", "bf16"] | None = None
    """By default bf16 where the hardware has it natively, or the launcher asks for it."""
    compile: bool = False
    """Compile the network and the losses with `torch.compile`."""
    guards: Guards = field(default_factory=Guards)

    data_root: str | None = None
    """The folder that holds the datasets. By default $PERCEPTION_DATA, or else `data`."""
    cache_dir: str = "~/.cache/street-perception"
    """Where rendered worlds, decoded footage, features and downloaded split lists are kept."""
    cache_gb: NonNegativeFloat = 50.0
    """Beyond this size, what was used least recently is removed from the cache, unless a job is using it."""
    feature_cache_gb: NonNegativeFloat = 20.0
    """How much of `cache_dir` a run may fill with a frozen encoder's features of domains that are not augmented."""
    packs: str | None = None
    """A folder written by perception-pack, to train from instead of the datasets' files."""
    workers: NonNegativeInt | None = None
    """Loader processes per stream and rank; 0 loads in the training process. By default GPUs share out the cores."""
    threads: PositiveInt | None = None
    """CPU threads per process. By default a lone CPU process takes the cores that are idle as it starts."""
    save_every: PositiveInt = 1000
    """Steps between checkpoints."""
    log_every: PositiveInt = 10
    """Steps between entries of the log."""
    inspect_every: PositiveInt = 500
    """Steps between pictures, and between measurements of each loss's pull on the encoder."""
    eval_every: PositiveInt | None = None
    """Steps between scorings of the validation sets. They draw curves, and choose nothing."""
    trackers: list[Literal["wandb", "mlflow"]] = field(default_factory=list)
    """Where the log goes besides metrics.jsonl and TensorBoard."""

    def __post_init__(self) -> None:
        # This choice is carried out here and then cleared, so that a saved config says plainly what was used.
        if (chosen := self.use_as_source) is not None:
            require(chosen in self.targets, f"use_as_source is {chosen}, but the targets are {list(self.targets)}")
            self.sources = {chosen: replace(self.targets.pop(chosen), video=None)}
            self.use_as_source = None
        require(self.steps > 0, "a run needs a stage with at least one step: give `stages`, or a preset as `base`")
        require(self.sources or self.targets, "a run needs a source or a target")
        require(not set(self.sources) & set(self.targets), "a source and a target cannot share a name")
        for name, domain in self.domains.items():
            require(re.fullmatch(r"[\w-]+", name), f"domain name {name!r} may hold only letters, digits, _ and -")
            require(name != AGNOSTIC, f"{AGNOSTIC!r} names a head, so it cannot name a domain")
            require(domain.stills or domain.video, f"domain {name} needs `footage`, `photos`, `stills` or `video`")
        for name, source in self.sources.items():
            require(not source.video, f"source {name} has `video`, which only targets use")
        if not isinstance(self.classes, str) and self.sources and not self.teacher:
            for own in self.classes:
                taught = any(source.stills and source.stills.may_teach(own) for source in self.sources.values())
                require(taught, f"no source teaches the class {own.name}: give it `covers`, or a labelled source")
        policies = {stage.batch_norm for stage in self.stages.values()}
        require(not {"batch", "sync"} <= policies, "stages cannot mix batch_norm `batch` and `sync`")

    @property
    def steps(self) -> int:
        return sum(stage.steps for stage in self.stages.values())

    @property
    def stage_steps(self) -> dict[str, range]:
        """The steps of the run, counted from 0, that each stage makes."""
        edges = pairwise(accumulate((stage.steps for stage in self.stages.values()), initial=0))
        return {name: range(*edge) for name, edge in zip(self.stages, edges, strict=True)}

    def weighs(self, loss: str) -> bool:
        """Whether any step does."""
        return any(stage.steps and stage.weights.get(loss) for stage in self.stages.values())

    @property
    def is_student(self) -> bool:
        return self.weighs("teacher_labels") or self.weighs("teacher_depth")

    @property
    def domains(self) -> dict[str, Domain]:
        return self.targets | self.sources
