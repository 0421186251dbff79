"""Training a run stage by stage, so that runs which begin alike share that beginning.

Each beginning is an ordinary run folder, named after the settings, the code and the data that bear on it.
"""

import sys
from dataclasses import replace
from inspect import getfile
from pathlib import Path

from perception import runs
from perception.config.load import to_yaml
from perception.config.run import Config
from perception.data.entries import DatasetEntry, dataset_entries
from perception.data.packs import open_entry
from perception.data.streams import open_streams
from perception.ranks import Ranks
from perception.reconstruction.streams import reconstructed
from perception.signals import INTERRUPTED
from perception.training.build import build_objective
from perception.training.checkpoints import Progress, save_checkpoint
from perception.training.resuming import MAY_CHANGE
from perception.training.run import train
from perception.training.teaching import taught, teacher_fingerprint
from perception.training.terms import BUILT_IN, weighted_terms
from perception.version import code_version
from perception_datasets import InputError
from perception_datasets.io.atomic import write_atomically
from perception_datasets.io.identity import cache_name, digest, stamps
from perception_datasets.io.locks import lock_for_process
from perception_datasets.plugins import import_subclass


def beginning(config: Config, stages: int) -> Config:
    """Its first stages, with the default settings for every term that those do not weigh."""
    config = replace(config, stages=dict(list(config.stages.items())[:stages]))
    blank, weighted = Config(config.sources, config.targets, stages=config.stages), weighted_terms(config)
    unused = [name for name, term in BUILT_IN.items() if term not in weighted and not config.is_student]
    return replace(config, **{name: getattr(blank, name) for name in unused})


def folder_name(config: Config) -> str:
    blank = Config(config.sources, config.targets, stages=config.stages)
    learnt = to_yaml(replace(config, **{name: getattr(blank, name) for name in MAY_CHANGE}))
    return f"seed{config.seed}-step{config.steps}-{cache_name(learnt, _code(config), _data(config))[:12]}"


def _code(config: Config) -> list[str]:
    """Ours, and the files of the user's own terms and readers."""
    names = config.extra_terms + [x.dataset.name for x in dataset_entries(config) if ":" in x.dataset.name]
    return [code_version(), *(digest(Path(getfile(import_subclass(name, object)))) for name in names)]


def _data(config: Config) -> list[object]:
    teacher = [teacher_fingerprint(config)] if config.teacher else []
    return [*teacher, *(_stamps(entry) for entry in dataset_entries(config) if not entry.is_rendered)]


def _stamps(entry: DatasetEntry) -> object:
    """The sizes and times of its files. A validation set may be absent."""
    try:
        reader = open_entry(entry)
        files = dict.fromkeys(
            path for index in range(len(reader)) for path in reader.files(index, entry.fields(reader))
        )
        return list(reader.keys), [stamp[1:] for stamp in stamps(files)]
    except InputError:
        return None


def trained(config: Config, out: Path, ranks: Ranks) -> Path:
    """The finished run's folder below `out`. What another job is training there is waited for."""
    confusing = [k for k, stage in enumerate(config.stages.values()) if stage.weights.get("confusion")]
    parent = None
    for stages in range(1, len(config.stages) + 1):
        if confusing and confusing[0] < stages <= confusing[-1]:
            continue  # the reversal's ramp depends on the length of all these stages, so they train as one
        part = beginning(config, stages)
        run = out / folder_name(part)
        run.mkdir(parents=True, exist_ok=True)
        with (run / ".turn").open("w") as turn:
            lock_for_process(turn, wait=True)
            if not (run / ".finished").exists():
                if parent and not (run / runs.CHECKPOINT).exists():
                    _branch(parent, run, part, ranks)
                if train(part, run, ranks, resume=True) < part.steps:
                    sys.exit(INTERRUPTED)
                (run / ".finished").touch()
        parent = run
    assert parent
    return parent


def _branch(parent: Path, run: Path, config: Config, ranks: Ranks) -> None:
    """Make `run` look stopped where `parent` ended. Terms that the parent lacks are as new, and so are optimisers."""
    tensors, notes = runs.load_tensors(parent / runs.CHECKPOINT)
    opened = open_streams(config)
    with reconstructed(config, opened, ranks) as (streams, _), taught(config, opened, ranks) as pupils:
        objective = build_objective(config, streams + pupils, ranks)
    objective.load_state_dict(tensors, strict=False)
    write_atomically(run / runs.CONFIG, to_yaml(config))
    save_checkpoint(run, objective, Progress(notes["step"], streaks=notes["streaks"], frames=notes["frames"]))
