"""What can be known about a run without labels. Each signal comes with the rule by which it is read.

The limits are rules of thumb that catch gross failure. Each is written as what must hold, so that NaN worries.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from perception.config.run import Config
from perception.report.log import Curve, Log
from perception.report.probe import Probe
from perception_datasets.classes import class_set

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
    meaning: str
    rule: str
    """When it worries, and what to do then."""
    readings: list[Reading]
    curves: dict[str, Curve] = field(default_factory=dict)

    @property
    def worries(self) -> list[Reading]:
        return [reading for reading in self.readings if reading.good is not None and not reading.good]


def signals(config: Config, log: Log, probes: Sequence[Probe], compare: bool) -> list[Signal]:
    """Those that the run has. `compare` says that there is a trained network from before adaptation."""
    names = class_set(config.classes).names
    every = [
        _confidence(probes, compare),
        *([_agreement(probes), _survival(probes, names), _scale(probes)] if compare else []),
        _photometric(log),
        *([_speed(log)] if config.sources or config.init_from else []),  # video alone teaches no metres
        _spread(log),
        _pseudo_labels(log, names),
        *([_rectification(log)] if len(config.targets) > 1 else []),
        _separation(config, log, "domain_accuracy", "Domain accuracy", "the encoder's features", "confusion"),
        _separation(config, log, "discriminator_accuracy", "Discriminator accuracy", "the label maps", "adversary"),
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
    return Signal(
        "Confidence",
        "The mean probability of the predicted class. Self-training raises it whether or not the labels are right.",
        "Worrying under 0.7, or if adaptation lowers it by 0.05: train longer, or on a source more like this target.",
        readings,
    )


def _agreement(probes: Sequence[Probe]) -> Signal:
    same = {probe.stream: float((old == new).mean()) for probe, old, new in _pairs(probes, "labels")}
    return Signal(
        "Agreement, before and after",
        "The share of pixels whose label adaptation kept. It should mend regions, not redraw the scene.",
        "Worrying under 80%: see in the pictures which network is right.",
        [Reading(stream, f"{share:.1%}", share >= 0.8) for stream, share in same.items()],
    )


def _survival(probes: Sequence[Probe], names: Sequence[str]) -> Signal:
    readings = []
    for probe in probes:
        if shares := probe.shares(len(names)):
            dying = _dying(dict(zip(names, zip(shares["before"], shares["after"], strict=True), strict=True)))
            readings.append(Reading(probe.stream, dying or "no class is dying", not dying))
    return Signal(
        "Classes, before and after",
        "Each class's share of the same frames. Self-training can feed large classes on small ones.",
        "Worrying if one with 0.5% keeps under a quarter of it: raise its coast.class_weights, unless it was false.",
        readings,
    )


def _scale(probes: Sequence[Probe]) -> Signal:
    ratios = {probe.stream: float(np.median(new / old)) for probe, old, new in _pairs(probes, "depth")}
    return Signal(
        "Metric scale, before and after",
        "The median of depth after over depth before. Only the source knows metres, so adaptation should keep them.",
        "Worrying outside 0.8 to 1.25: lower the sfm weight. A wrong camera height or focal length does not show here.",
        [Reading(stream, f"{ratio:.2f}", 0.8 <= ratio <= 1.25) for stream, ratio in ratios.items()],
    )


def _photometric(log: Log) -> Signal:
    curves = log.get("loss_sfm", {})
    return Signal(
        "Photometric loss",
        "How badly depth and motion explain the neighbouring frames. It should fall, if slowly.",
        "Worrying if it rises by a tenth: check the camera, and mask what moves with it, such as a bonnet.",
        [_trend(stream, curve, last <= 1.1 * first, "{:.3f}") for stream, curve, first, last in _ends(curves)],
        curves,
    )


def _speed(log: Log) -> Signal:
    curves = log.get("metres_per_frame", {})
    return Signal(
        "Metres per frame",
        "How far the camera moves between the frames of a triplet. Compare it with your speed: "
        "at 36 km/h, frames 0.1 s apart are 1 m apart. If it is off by some factor, so is depth.",
        "Worrying under 0.05 m (too little parallax), over 5 m (too little overlap), or if it drifts by a quarter.",
        [
            _trend(stream, curve, 0.05 <= last <= 5 and abs(last - first) <= first / 4, "{:.2f} m")
            for stream, curve, first, last in _ends(curves)
        ],
        curves,
    )


def _spread(log: Log) -> Signal:
    curves = log.get("depth_spread", {})
    return Signal(
        "Depth spread",
        "The standard deviation of log depth within an image. A street has 0.5 to 1, and a flat map 0.",
        "Worrying under 0.3: train longer on the source or, if it fell, lower the rates or the sfm weight.",
        [_trend(stream, curve, last >= 0.3) for stream, curve, _, last in _ends(curves)],
        curves,
    )


def _pseudo_labels(log: Log, names: Sequence[str]) -> Signal:
    curves, readings = log.get("pseudo_top_share", {}), []
    for stream, curve, _, top in _ends(curves):
        dying = _dying({name: log[f"pseudo_share_{name}"][stream].ends() for name in names})
        text = f"largest {top:.0%}; {dying or 'no class is dying'}"
        readings.append(Reading(stream, text, _judged(curve, top <= 0.8 and not dying)))
    return Signal(
        "Pseudo-labels",
        "The share of the largest class in the teacher's labels. Each class has its curve further down.",
        "Worrying over 80%, or if a class with 0.5% keeps under a quarter of it: lengthen coast.refresh_every.",
        readings,
        curves,
    )


def _rectification(log: Log) -> Signal:
    curves = log.get("rectification", {})
    return Signal(
        "Rectification",
        "The trust in pseudo-labels, from 0 to 1: high where a prediction survives another target's style.",
        "Worrying under 0.5, where most pseudo-labels are ignored: lengthen the warm-up.",
        [_trend(stream, curve, last >= 0.5) for stream, curve, _, last in _ends(curves)],
        curves,
    )


def _separation(config: Config, log: Log, what: str, title: str, seen: str, weight: str) -> Signal:
    """A classifier that always says "target" is right on every target, so each is averaged with the sources."""
    streams = log.get(what, {})
    sources = [curve.values for stream, curve in streams.items() if stream in config.sources]
    curves = {
        stream: Curve(curve.steps, (curve.values + np.mean(sources, axis=0)) / 2)
        for stream, curve in streams.items()
        if stream not in config.sources
    }
    return Signal(
        title,
        f"How well an adversary tells this target from the sources by {seen}. At 0.5 it cannot.",
        f"Worrying over 0.97, where it has won and aligns little: raise the {weight} weight.",
        [_trend(stream, curve, last <= 0.97) for stream, curve, _, last in _ends(curves)],
        curves,
    )


def _waiting(log: Log) -> Signal:
    readings, curves = [], {}
    if times := log.get("time"):
        step, waiting = times["step"], times["waiting_for_data"]
        lengths = np.diff(step.steps, prepend=0)
        share = float(lengths @ waiting.values / (lengths @ step.values))
        readings = [Reading("", f"{share:.1%}", share <= 0.2)]
        curves = {"": Curve(step.steps, waiting.values / step.values)}
    return Signal(
        "Waiting for data",
        "The share of training time spent waiting for batches. It costs time, not accuracy.",
        "Worrying over 20%: raise workers, or train from packs.",
        readings,
        curves,
    )


def _finite(log: Log) -> Signal:
    steps = {int(step) for curves in log.values() for c in curves.values() for step in c.steps[~np.isfinite(c.values)]}
    return Signal(
        "Skipped steps",
        "A step whose loss or gradient is not finite is skipped, and leaves a gap in the curves.",
        "Always worth a look: lower the rates, or check the files with perception-check-data.",
        [Reading("", f"in {len(steps)} of the log's entries, first at step {min(steps)}", False)] if steps else [],
    )


def _pairs(probes: Sequence[Probe], kind: str) -> Iterator[tuple[Probe, np.ndarray, np.ndarray]]:
    for probe in probes:
        before, after = probe.pixels("before", kind), probe.pixels("after", kind)
        if before is not None and after is not None:
            yield probe, before, after


def _ends(curves: dict[str, Curve]) -> Iterator[tuple[str, Curve, float, float]]:
    return ((stream, curve, *curve.ends()) for stream, curve in curves.items())


def _trend(stream: str, curve: Curve, good: bool, form: str = "{:.2f}") -> Reading:
    return Reading(stream, " → ".join(map(form.format, curve.ends())), _judged(curve, good))


def _judged(curve: Curve, good: bool) -> bool | None:
    return good if len(curve.steps) >= MIN_ENTRIES else None


def _dying(shares: dict[str, tuple[float, float]]) -> str:
    """The classes, if any, whose share collapses from the first figure to the second."""
    dying = {name: (old, new) for name, (old, new) in shares.items() if old >= 0.005 and new < old / 4}
    return ", ".join(f"{name} falls from {old:.1%} to {new:.1%}" for name, (old, new) in dying.items())
