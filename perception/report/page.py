"""From a run folder to its report."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from numpy.typing import NDArray

from perception import runs
from perception.data.entries import dataset_entries
from perception.data.seen import load_seen
from perception.pictures.colours import DEPTH_RANGE, colour_depth
from perception.report.drawing import TEMPLATES, Chart, Charts, gallery
from perception.report.health import signals
from perception.report.networks import load_networks
from perception.report.points import score_points
from perception.report.probe import FRAMES, probe
from perception.report.scores import score_run
from perception.runs.metrics import Log, read_log
from perception_datasets import InputError, class_set
from perception_datasets.io.atomic import write_atomically

SECONDS = 15.0
"""How long each validation set is scored for, at most."""

_JINJA = Environment(
    loader=FileSystemLoader(TEMPLATES), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)


def write_report(
    run: Path, path: Path, device: torch.device | str = "cpu", data_root: Path | None = None, seconds: float = SECONDS
) -> None:
    """Needs the run's config and model. Any data or log that is missing costs only its own part of the page."""
    config = runs.run_config(run)
    if data_root:
        config = replace(config, data_root=str(data_root))
    networks = load_networks(run, device)
    steps = {when: network.step for when, network in networks.items()}
    log = read_log(run, steps["after"])
    scores = score_run(config, load_seen(run, config), networks, seconds)
    probes, unseen = [], []
    for entry in dataset_entries(config):
        if entry.trains and entry.domain in config.targets:
            try:
                probes.append(probe(entry, networks))
            except InputError as error:
                unseen.append(f"There are no pictures of {entry.name}. {error}")

    classes, draw = class_set(config.classes), Charts(config)
    colours = dict(zip(classes.names, map(_css, classes.colours), strict=True))
    untrained = steps.get("before") == 0 and config.init_from is None and not config.teacher
    metres = np.geomspace(*DEPTH_RANGE, 9)
    launches = run / runs.LAUNCHES
    page = _JINJA.get_template("report.html").render(
        name=run.resolve().name,
        folder=str(run),
        config=config,
        settings=(run / runs.CONFIG).read_text("utf-8", "replace"),
        launches=json.loads(launches.read_bytes()) if launches.exists() else [],
        parameters=sum(weight.numel() for weight in networks["after"].network.parameters()),
        minutes=_minutes(log),
        steps=steps,
        untrained=untrained,
        scores=scores,
        points=score_points(run, config, networks),
        seconds=seconds,
        galleries=[gallery(each, classes) for each in probes],
        unseen=unseen,
        frames=FRAMES,
        colours=colours,
        depth_scale=dict(zip(metres.tolist(), map(_css, colour_depth(metres)), strict=True)),
        signals=signals(config, log, probes, scores, compare="before" in steps and not (untrained or config.teacher)),
        explanations=yaml.safe_load((TEMPLATES / "signals.yaml").read_bytes()),
        curves=_curves(log, draw, colours),
        draw=draw,
    )
    write_atomically(path, page)


def _curves(log: Log, draw: Charts, colours: dict[str, str]) -> dict[str, dict[str, Chart]]:
    """By group, then by title."""
    losses = {what.removeprefix("loss_"): draw(curves) for what, curves in log.items() if what.startswith("loss_")}
    shares = {
        stream: draw({name: log[f"pseudo_share_{name}"][stream] for name in colours}, colours)
        for stream in log.get("pseudo_top_share", {})
    }
    titles = {"rate": "learning rate", "gradient_norm": "gradient norm", "time": "seconds per step"}
    optimiser = {title: draw(log[what]) for what, title in titles.items() if what in log}
    titles = {"val_miou": "mIoU", "val_abs_rel": "AbsRel, unscaled", "val_scaled_abs_rel": "AbsRel, median-scaled"}
    return {
        "Validation scores": {title: draw(log[what]) for what, title in titles.items() if what in log},
        "Losses, before their weights": losses,
        "Class shares of the pseudo-labels": shares,
        "Optimiser": optimiser,
    }


def _minutes(log: Log) -> float | None:
    if "time" not in log:
        return None
    steps, seconds = log["time"]["step"]
    return float(np.diff(steps, prepend=0) @ seconds) / 60


def _css(colour: tuple[int, ...] | NDArray[np.uint8]) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour)
