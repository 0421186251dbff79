"""The size, speed and scores of several runs' graphs, all on the same frames."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from typing import NamedTuple

from perception.data.seen import load_seen
from perception.evaluation.depth import FOLDER
from perception.evaluation.evaluate import evaluate
from perception.evaluation.overlap import find_overlap
from perception.evaluation.predictions import network_predictions
from perception.evaluation.segmentation import LabelProtocol, label_protocol
from perception.evaluation.sets import ScoringSet, folder_sets
from perception.evaluation.validation import checked_reader, validation_sets
from perception.export.checking import TooDifferent
from perception.export.exporter import Exporter
from perception.export.predictor import GraphPredictor, Loaded
from perception.inference.predictor import Predictor
from perception.ranks import Ranks
from perception_datasets import InputError, Reader, Size, evenly_spaced

FEWEST_CALLS, MOST_CALLS, SECONDS = 3, 30, 3.0
"""How long a graph is timed."""


class Model(NamedTuple):
    name: str
    folder: Path
    predictor: Predictor


class SharedSet(NamedTuple):
    chosen: ScoringSet
    reader: Reader
    frames: list[int]
    unseen: int
    """How many frames no model is barred from, of which `frames` are all or a sample."""
    remarks: list[str]

    @property
    def has_labels(self) -> bool:
        return isinstance(self.chosen.protocol, LabelProtocol)


@dataclass
class Row:
    """One model in one precision."""

    model: str
    precision: str
    size: Size | None = None
    """That of its graph for the first set, which `megabytes` and `frames_per_second` describe."""
    megabytes: float | None = None
    frames_per_second: float | None = None
    miou: dict[str, float] = field(default_factory=dict)
    """By set, like `abs_rel`, which is of the unscaled metres."""
    abs_rel: dict[str, float] = field(default_factory=dict)
    refusal: str | None = None
    """Why export would not write this graph."""


def shared_sets(models: Sequence[Model], folders: Sequence[Path], images: int | None) -> list[SharedSet]:
    """`folders`, or else the validation sets of the first model that has any, each cut to `images` frames."""
    if folders:
        owner = models[-1].predictor
        sets: list[ScoringSet] = []
        for kind, protocol in (("masks", label_protocol(owner.classes)), ("depth", FOLDER)):
            found = [folder for folder in folders if (folder / kind).is_dir()]
            sets += folder_sets(found, protocol) if found else []
        if bare := [x for x in folders if not (x / "masks").is_dir() and not (x / "depth").is_dir()]:
            raise InputError(f"{bare[0]} has neither masks/ nor depth/, so it cannot be scored.")
    else:
        owners = [model.predictor for model in models if validation_sets(model.predictor.config)]
        if not owners:
            raise InputError(
                "None of these runs has `val_labels` or `val_depth`. Name what to score with --folder DIR."
            )
        owner, sets = owners[0], validation_sets(owners[0].config)
    return [_shared(chosen, checked_reader(chosen, owner.config), models, images) for chosen in sets]


def _shared(chosen: ScoringSet, reader: Reader, models: Sequence[Model], images: int | None) -> SharedSet:
    unseen, remarks = set(range(len(reader))), []
    for name, folder, predictor in models:
        overlap = find_overlap(chosen, reader, predictor.config, load_seen(folder, predictor.config))
        unseen.intersection_update(overlap.frames)
        remarks += [f"{name}: {remark}" for remark in overlap.remarks]
    if not unseen:
        raise InputError(f"Between them, these runs trained on all the images of {chosen.name}.")
    frames = sorted(unseen)
    return SharedSet(
        chosen, reader, [frames[k] for k in evenly_spaced(len(frames), images or len(frames))], len(frames), remarks
    )


def measure(model: Model, precisions: Sequence[str], sets: Sequence[SharedSet]) -> Iterator[Row]:
    """A row for each precision, made when it is read. A model that cannot be scored on `sets` is refused at once.

    Sets that the model has no decoder for are left out.
    """
    predictor, network = model.predictor, model.predictor.network
    sets = [each for each in sets if (network.head_names if each.has_labels else network.depth is not None)]
    if not sets:
        raise InputError(f"{model.name} has no decoder for any of these sets.")
    finest = next((x.chosen.protocol for x in sets if x.has_labels and not x.chosen.protocol.is_coarser), None)
    try:
        # As in eval_seg, the base and its like sum the probabilities of the classes that a scored one covers.
        if finest and predictor.config.model.input:
            predictor = predictor.in_classes(finest.classes)
        for each in sets:
            network_predictions(predictor, each.chosen, each.reader)
    except InputError as error:
        raise InputError(f"{model.name}: {error}") from None
    return _rows(model._replace(predictor=predictor), precisions, sets)


def _rows(model: Model, precisions: Sequence[str], sets: Sequence[SharedSet]) -> Iterator[Row]:
    exporters: dict[tuple, Exporter] = {}
    for precision in precisions:
        row, graphs = Row(model.name, precision), GraphPredictor(model.predictor, precision, exporters)
        try:
            for each in sets:
                _score(graphs, each, row)
        except TooDifferent as error:
            yield Row(model.name, precision, refusal=str(error))
            continue
        first = next(iter(graphs.graphs.values()))
        yield replace(
            row, size=first.exporter.deployed.size, megabytes=first.megabytes, frames_per_second=_speed(first)
        )


def _score(graphs: GraphPredictor, shared: SharedSet, row: Row) -> None:
    """The model sees the set at the size of its own domain of that name, or else at the size that prediction takes."""
    chosen = replace(shared.chosen, domain=shared.chosen.domain and graphs.config.domains.get(shared.chosen.name))
    predict = network_predictions(graphs, chosen, shared.reader)
    scores = evaluate(shared.reader, predict, chosen.protocol, Ranks(), shared.frames)
    if shared.has_labels:
        row.miou[chosen.name] = scores.miou
    else:
        row.abs_rel[chosen.name] = scores.unscaled["abs_rel"]


def _speed(graph: Loaded) -> float:
    """Frames a second, from the median call on one image. Scoring has warmed the session."""
    inputs, times = graph.exporter.frames.checking[0], list[float]()
    while len(times) < FEWEST_CALLS or (len(times) < MOST_CALLS and sum(times) < SECONDS):
        start = time.perf_counter()
        graph.session(inputs)
        times.append(time.perf_counter() - start)
    return 1 / median(times)
