"""What can be known about a run without labels. `templates/signals.yaml` explains each signal to the reader.

The limits are rules of thumb that catch gross failure. Each is written as what must hold, so that NaN worries.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from perception.config.run import Config
from perception.report.probe import Probe
from perception.report.scores import ScoredSets
from perception.runs.metrics import Curve, Log
from perception_datasets import class_set

MIN_ENTRIES = 6
"""A shorter curve shows no trend."""


class Reading(NamedTuple):
    stream: str
    text: str
    good: bool | None
    """None where there is too little to judge by."""


@dataclass
class Signal:
    title: str
    readings: list[Reading]
    curves: dict[str, Curve] = field(default_factory=dict)

    @property
    def worries(self) -> list[Reading]:
        return [reading for reading in self.readings if reading.good is not None and not reading.good]


def signals(config: Config, log: Log, probes: Sequence[Probe], scores: ScoredSets, compare: bool) -> list[Signal]:
    """Those that the run has. `compare` says that there is a trained network from before adaptation."""
    names = class_set(config.classes).names
    # Video alone teaches no metres, and a lone target has no other style to be rectified by.
    speeds = log.get("metres_per_frame", {}) if config.sources or config.init_from else {}
    trust = log.get("rectification", {}) if len(config.targets) > 1 else {}
    every = [
        _confidence(probes, compare),
        _found(probes, scores, names),
        *([_agreement(probes), _survival(probes, names), _scale(probes)] if compare else []),
        _trend("Photometric loss", log.get("loss_sfm", {}), lambda first, last: last <= 1.1 * first, "{:.3f}"),
        _trend("Metres per frame", speeds, _is_steady_speed, "{:.2f} m"),
        _trend("Depth spread", log.get("depth_spread", {}), lambda _, last: last >= 0.3),
        _pseudo_labels(log, names),
        _trend("Rectification", trust, lambda _, last: last >= 0.5),
        _separation("Domain accuracy", log.get("domain_accuracy", {}), config),
        _separation("Discriminator accuracy", log.get("discriminator_accuracy", {}), config),
        _waiting(log),
        _finite(log),
    ]
    return [signal for signal in every if signal.readings]


def _confidence(probes: Sequence[Probe], compare: bool) -> Signal:
    readings = []
    for probe in probes:
        before, after = (probe.pixels(when, "confidence") for when in ("before", "after"))
        if after is not None and before is not None and compare:
            good = after.mean() >= max(0.7, before.mean() - 0.05)
            readings.append(Reading(probe.stream, f"{before.mean():.2f} → {after.mean():.2f}", good))
        elif after is not None:
            readings.append(Reading(probe.stream, f"{after.mean():.2f}", after.mean() >= 0.7))
    return Signal("Confidence", readings)


def _found(probes: Sequence[Probe], scores: ScoredSets, names: Sequence[str]) -> Signal:
    readings = []
    for each in scores.labels:
        missed = [name for name, iou in each.scores["after"].iou.items() if iou is not None and not iou >= 1]
        text = f"IoU under 1: {', '.join(missed)}" if missed else "every class has an IoU of 1 or more"
        readings.append(Reading(each.chosen.name, text, not missed))
    for probe in probes:
        shares = probe.shares(len(names)).get("after", ())
        if absent := [name for name, share in zip(names, shares, strict=False) if share < 1e-5]:
            readings.append(Reading(probe.stream, f"never predicted: {', '.join(absent)}", None))
    return Signal("Classes that are found", readings)


def _agreement(probes: Sequence[Probe]) -> Signal:
    same = {probe.stream: float((old == new).mean()) for probe, old, new in _pairs(probes, "labels")}
    readings = [Reading(stream, f"{share:.1%}", share >= 0.8) for stream, share in same.items()]
    return Signal("Agreement, before and after", readings)


def _survival(probes: Sequence[Probe], names: Sequence[str]) -> Signal:
    readings = []
    for probe in probes:
        if shares := probe.shares(len(names)):
            dying = _dying(dict(zip(names, zip(shares["before"], shares["after"], strict=True), strict=True)))
            readings.append(Reading(probe.stream, dying or "no share has collapsed", not dying))
    return Signal("Classes, before and after", readings)


def _scale(probes: Sequence[Probe]) -> Signal:
    ratios = {probe.stream: float(np.median(new / old)) for probe, old, new in _pairs(probes, "depth")}
    readings = [Reading(stream, f"{ratio:.2f}", 0.8 <= ratio <= 1.25) for stream, ratio in ratios.items()]
    return Signal("Metric scale, before and after", readings)


def _trend(title: str, curves: dict[str, Curve], holds: Callable[[float, float], bool], form: str = "{:.2f}") -> Signal:
    """A signal that is read from the start and the end of each curve."""
    readings = []
    for stream, curve in curves.items():
        text = " → ".join(map(form.format, curve.ends()))
        readings.append(Reading(stream, text, _judged(curve, holds(*curve.ends()))))
    return Signal(title, readings, curves)


def _is_steady_speed(first: float, last: float) -> bool:
    return 0.05 <= last <= 5 and abs(last - first) <= first / 4


def _pseudo_labels(log: Log, names: Sequence[str]) -> Signal:
    curves, readings = log.get("pseudo_top_share", {}), []
    for stream, curve in curves.items():
        _, top = curve.ends()
        dying = _dying({name: log[f"pseudo_share_{name}"][stream].ends() for name in names})
        text = f"largest {top:.0%}; {dying or 'no share has collapsed'}"
        readings.append(Reading(stream, text, _judged(curve, top <= 0.8 and not dying)))
    return Signal("Pseudo-labels", readings, curves)


def _separation(title: str, accuracies: dict[str, Curve], config: Config) -> Signal:
    """A classifier that always says "target" is right on every target, so each is averaged with the sources."""
    sources = [curve.values for stream, curve in accuracies.items() if stream in config.sources]
    curves = {
        stream: Curve(curve.steps, (curve.values + np.mean(sources, axis=0)) / 2)
        for stream, curve in accuracies.items()
        if stream not in config.sources
    }
    return _trend(title, curves, lambda _, last: last <= 0.97)


def _waiting(log: Log) -> Signal:
    readings, curves = [], {}
    if times := log.get("time"):
        step, waiting = times["step"], times["waiting_for_data"]
        lengths = np.diff(step.steps, prepend=0)
        share = float(lengths @ waiting.values / (lengths @ step.values))
        readings = [Reading("", f"{share:.1%}", share <= 0.2)]
        curves = {"": Curve(step.steps, waiting.values / step.values)}
    return Signal("Waiting for data", readings, curves)


def _finite(log: Log) -> Signal:
    steps = {int(step) for curves in log.values() for c in curves.values() for step in c.steps[~np.isfinite(c.values)]}
    readings = [Reading("", f"in {len(steps)} log entries, first at step {min(steps)}", False)] if steps else []
    return Signal("Skipped steps", readings)


def _pairs(probes: Sequence[Probe], kind: str) -> Iterator[tuple[Probe, np.ndarray, np.ndarray]]:
    for probe in probes:
        before, after = probe.pixels("before", kind), probe.pixels("after", kind)
        if before is not None and after is not None:
            yield probe, before, after


def _judged(curve: Curve, good: bool) -> bool | None:
    return good if len(curve.steps) >= MIN_ENTRIES else None


def _dying(shares: dict[str, tuple[float, float]]) -> str:
    """The classes, if any, whose share collapses from the first figure to the second."""
    dying = {name: (old, new) for name, (old, new) in shares.items() if old >= 0.005 and new < old / 4}
    return ", ".join(f"{name} falls from {old:.1%} to {new:.1%}" for name, (old, new) in dying.items())
