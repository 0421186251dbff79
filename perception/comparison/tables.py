"""A comparison's tables. Each has a column for each run."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from perception.comparison.records import RunRecord
from perception.config.load import differences
from perception.evaluation.sets import ScoringSet
from perception.evaluation.validation import PREFIX, role, validation_sets

Records = Sequence[RunRecord]
Table = dict[str, list[Any]]
"""By row, a number, a text or None for each run."""
ERRORS = {"abs_rel": "AbsRel", "sq_rel": "SqRel", "rmse": "RMSE", "rmse_log": "RMSE log"}
ACCURACIES = {"a1": "δ1", "a2": "δ2", "a3": "δ3"}


@dataclass
class ScoreRow:
    title: str
    values: list[float | None]
    digits: int
    better: int
    """1 where higher is better, -1 where lower is, and 0 where neither is."""
    key: str
    """As in the log, less the prefix and the domain."""

    @property
    def best(self) -> float | None:
        """As it is shown, rounded. None unless some runs differ."""
        known = {round(value, self.digits) for value in self.values if value is not None}
        return max(known, key=lambda value: value * self.better) if self.better and len(known) > 1 else None


@dataclass
class ScoreTable:
    domain: str
    kind: str
    rows: list[ScoreRow]
    sets: list[str | None]
    """What each run was scored on."""

    @property
    def is_comparable(self) -> bool:
        return len(set(self.sets) - {None}) == 1


def launch_table(records: Records) -> Table:
    """How each run was made. Where its launches differ, a cell lists them in order."""

    def row(describe: Callable[[dict[str, Any]], object]) -> list[str | None]:
        described = [dict.fromkeys(map(describe, record.launches)) for record in records]
        return [", then ".join(str(text) for text in texts if text) or None for texts in described]

    libraries = dict.fromkeys(name for x in records for launch in x.launches for name in launch["versions"])
    versions = {name: row(partial(_version, name)) for name in libraries}
    table: Table = {
        "saved step": [record.step for record in records],
        "steps": [record.config.steps for record in records],
        "began": [record.launches[0]["time"] if record.launches else None for record in records],
        "commit": row(_commit),
        "code digest": row(lambda launch: launch.get("code", {}).get("digest")),
        "hardware": row(_hardware),
    }
    return table | {
        f"{name} version": cells for name, cells in versions.items() if name == "torch" or len(set(cells)) > 1
    }


def _version(library: str, launch: dict[str, Any]) -> str | None:
    return launch["versions"].get(library)


def _commit(launch: dict[str, Any]) -> str | None:
    code = launch.get("code", {})
    return code["commit"][:10] + " with changes" * bool(code["changes"]) if code.get("commit") else None


def _hardware(launch: dict[str, Any]) -> str:
    hardware = launch.get("hardware", {})
    return f"{launch['processes']} x {hardware.get('gpu') or hardware.get('cpu') or launch['device']}"


def settings_table(records: Records) -> Table:
    """The settings that are not the same in all runs, by the keys that flags take."""
    changes = [differences(records[0].config, record.config) for record in records]
    firsts = {key: first for change in changes for key, (first, _) in change.items()}
    return {key: [_cell(x[key][1] if key in x else firsts[key]) for x in changes] for key in sorted(firsts)}


def _cell(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | bool) else value


def score_tables(records: Records) -> list[ScoreTable]:
    """The targets' mean, then each domain's labels, then each domain's depth."""
    tags = dict.fromkeys(tuple(tag.removeprefix(PREFIX).rsplit("/", 1)) for x in records for tag in x.scores)
    tables = []
    for domain in (domain for key, domain in tags if key == "miou"):
        classes = [key for key, other in tags if other == domain and key.startswith("iou_")]
        rows = [_row(records, domain, "miou", "mIoU", 1, 1)]
        rows += [_row(records, domain, key, key.removeprefix("iou_"), 1, 1) for key in classes]
        tables.append(ScoreTable(domain, "labels", rows, [_scored_on(x, domain, "labels") for x in records]))
    if len(tables) > 1 and ("mean_miou", "targets") in tags:
        mean = _row(records, "targets", "mean_miou", "mean mIoU", 1, 1)
        tables.insert(0, ScoreTable("targets", "labels", [mean], [_averaged_over(x) for x in records]))
    for domain in (domain for key, domain in tags if key == "abs_rel"):
        rows = []
        for prefix, suffix in (("", ""), ("scaled_", ", median-scaled")):
            for key, title in (ERRORS | ACCURACIES).items():
                rows.append(_row(records, domain, prefix + key, title + suffix, 3, -1 if key in ERRORS else 1))
        rows.append(_row(records, domain, "scale_ratio", "scale ratio", 3, 0))
        tables.append(ScoreTable(domain, "depth", rows, [_scored_on(x, domain, "depth") for x in records]))
    return tables


def _row(records: Records, domain: str, key: str, title: str, digits: int, better: int) -> ScoreRow:
    return ScoreRow(title, [record.scores.get(f"{PREFIX}{key}/{domain}") for record in records], digits, better, key)


def _scored_on(record: RunRecord, domain: str, kind: str) -> str | None:
    images = record.scores.get(f"{PREFIX}{kind.removesuffix('s')}_images/{domain}")
    sets = [chosen for chosen in validation_sets(record.config) if role(chosen) == f"{domain}.val_{kind}"]
    return f"{images:.0f} images of {_origin(sets[0])}" if images and sets else None


def _origin(chosen: ScoringSet) -> str:
    spec, classes = chosen.spec, getattr(chosen.protocol, "classes", None)
    world = spec.world and f"seed {spec.world.seed}, {' '.join(spec.world.looks)}"
    parts = [spec.title, spec.root, world, classes and f"classes {classes.name}"]
    return ", ".join(str(part) for part in parts if part)


def _averaged_over(record: RunRecord) -> str | None:
    if f"{PREFIX}mean_miou/targets" not in record.scores:
        return None
    sets = {name: _scored_on(record, name, "labels") for name in sorted(record.config.targets)}
    return "; ".join(filter(None, sets.values()))
