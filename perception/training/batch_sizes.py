"""Fitting a config's batches to the processes of a launch, before any data is opened."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from perception.config.run import Config, Domain
from perception.config.validation import Settings, section
from perception.models.backbone import is_plain_transformer
from perception.models.layers import mixes_images
from perception.models.network import Network
from perception.ranks import Ranks
from perception_datasets import InputError


class _Batch(NamedTuple):
    name: str
    domain: Domain
    setting: str
    is_normalised: bool
    """Whether it meets a stage in which BatchNorm, if there is any, takes its statistics from the batch."""

    @property
    def size(self) -> int:
        return getattr(self.domain, self.setting)

    def resize(self, size: int) -> None:
        setattr(self.domain, self.setting, size)


def fit_batches(config: Config, stated: Settings, saved: Config | None, ranks: Ranks) -> list[str]:
    """Raises those that the user has not `stated`, in place, and says what it did. A resumed run keeps its own."""
    has_batch_norm = cache(lambda: _has_batch_norm(config))
    shares, parts = ranks.count * config.accumulate, _parts(ranks.count, config.accumulate)
    can_sync = ranks.count > 1 and ranks.device.type != "cpu"
    remarks, thin = [], []
    for batch in _batches(config):
        subject, is_kept = f"The {batch.setting} of {batch.name}", _is_stated(batch, stated, config)
        if saved and not is_kept and batch.name in saved.domains:
            batch.resize(getattr(saved.domains[batch.name], batch.setting) or batch.size)
        is_thin = batch.size < 2 * shares and not can_sync and batch.is_normalised and has_batch_norm()
        if (saved or is_kept) and batch.size < shares:
            advice = "Resume with fewer processes" if saved else f"Raise it to {shares}, or leave it unset"
            raise InputError(f"{subject} is {batch.size} over all processes, too small for {parts}. {advice}.")
        if saved or is_kept:
            thin += [batch.name] * is_thin
        elif batch.size < (least := 2 * shares if is_thin else shares):
            reason = f"{parts} and BatchNorm" if is_thin else parts
            remarks.append(f"{subject} is raised from {batch.size} to {least}, for {reason}.{_departure(config)}")
            batch.resize(least)

    if thin and (not saved or all(stage.batch_norm == "frozen" for stage in saved.stages.values())):
        remarks.append(_freeze_batch_norm(config, thin, 2 * shares))
    elif syncs_batch_norm(config, ranks) and has_batch_norm():
        remarks.append("BatchNorm is synchronised over the GPUs.")
    elif config.paper and shares > 1 and has_batch_norm():
        remarks.append(f"BatchNorm sees only a part of each batch.{_departure(config)}")
    return remarks


def _freeze_batch_norm(config: Config, thin: list[str], enough: int) -> str:
    reason = f"It would take its statistics from one image of {', '.join(thin)}"
    if config.model.pyramid.kind == "monodevs":
        raise InputError(f"The pyramid's BatchNorm cannot be frozen. {reason}, whose batch must be {enough} or more.")
    for stage in config.stages.values():
        stage.batch_norm = "frozen"
    return f"BatchNorm is frozen. {reason}; a batch of {enough} would let it train.{_departure(config)}"


def _departure(config: Config) -> str:
    return f" This departs from {config.paper}." if config.paper else ""


def syncs_batch_norm(config: Config, ranks: Ranks) -> bool:
    """Where a stage asks for it, where a paper's batch is cut up, or where a GPU would be left with one image."""
    policies = {stage.batch_norm for stage in config.stages.values()}
    if ranks.count == 1 or not any(batch.is_normalised for batch in _batches(config)):
        return False
    if ranks.device.type == "cpu":
        if "sync" in policies:
            raise InputError("batch_norm `sync` needs GPUs. On CPUs use `batch` or `frozen`.")
        return False
    is_thin = any(x.is_normalised and x.size < 2 * ranks.count * config.accumulate for x in _batches(config))
    return "sync" in policies or config.paper is not None or is_thin


def _parts(processes: int, passes: int) -> str:
    return f"{processes} process{'es' * (processes > 1)}" + f" and {passes} accumulation passes" * (passes > 1)


def _batches(config: Config) -> Iterator[_Batch]:
    never_frozen = config.model.pyramid.kind == "monodevs"
    stages = [x for x in config.stages.values() if x.steps and (x.batch_norm != "frozen" or never_frozen)]
    losses = {loss for stage in stages for loss, weight in stage.weights.items() if weight}
    for name, domain in (config.sources | config.targets).items():
        is_normalised = bool(losses if name in config.sources else losses - {"source_labels", "source_depth"})
        if not domain.paused and (domain.stills or not domain.video_batch):
            yield _Batch(name, domain, "batch", is_normalised)
        if not domain.paused and domain.video and domain.video_batch:
            yield _Batch(name, domain, "video_batch", is_normalised)


def _is_stated(batch: _Batch, stated: Settings, config: Config) -> bool:
    """The source `world_day` takes what is stated for `world`, if it was made from that."""
    domains = section(stated, "sources") | section(stated, "targets")
    names = [x for x in domains if x == batch.name or (x not in config.domains and batch.name.startswith(f"{x}_"))]
    return any(section(domains, name).get(batch.setting) for name in names)


def _has_batch_norm(config: Config) -> bool:
    if is_plain_transformer(config.model.encoder.name) and config.model.pyramid.kind != "monodevs":
        return False  # which saves building it
    return mixes_images(Network.for_run(config, pretrained=False))
