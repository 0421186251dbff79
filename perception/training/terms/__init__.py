"""The loss terms. A config adds more with `extra_terms`."""

from dataclasses import replace

from pydantic import TypeAdapter

from perception.config.run import Config
from perception.training.terms.adversarial import Adversary, Confusion
from perception.training.terms.base import Term
from perception.training.terms.coast import Coast
from perception.training.terms.points import Points
from perception.training.terms.sfm import Sfm
from perception.training.terms.source import SourceDepth, SourceLabels
from perception.training.terms.teacher import TeacherDepth, TeacherLabels
from perception_datasets import InputError
from perception_datasets.plugins import import_subclass

BUILT_IN: dict[str, type[Term]] = {
    "source_labels": SourceLabels,
    "source_depth": SourceDepth,
    "sfm": Sfm,
    "points": Points,
    "confusion": Confusion,
    "adversary": Adversary,
    "coast": Coast,
}
"""By the key of their settings in a config."""


def weighted_terms(config: Config) -> list[type[Term]]:
    """The terms that some stage gives a weight above 0."""
    terms: list[type[Term]] = [*BUILT_IN.values(), TeacherLabels, TeacherDepth, *_extra_terms(config)]
    known = [loss for term in terms for loss in term.losses]
    if len(set(known)) < len(known):
        raise InputError(f"Two terms use one name for their losses: {', '.join(known)}.")
    for name, stage in config.stages.items():
        if unknown := set(stage.weights) - set(known):
            raise InputError(f"Stage {name} weighs {sorted(unknown)}, but the losses are {', '.join(known)}.")
    weighted = {loss for stage in config.stages.values() for loss, weight in stage.weights.items() if weight}
    return [term for term in terms if weighted.intersection(term.losses)]


def check_terms(config: Config) -> Config:
    """Refuse a misspelt weight or setting before any long work. The result has the extra terms' defaults too."""
    weighted_terms(config)
    if config.is_student and not config.teacher:
        raise InputError("A student needs a teacher. Give --teacher RUN, or --teacher base.")
    if config.teacher and not config.is_student:
        raise InputError("No stage weighs teacher_labels or teacher_depth, as those of the preset footage-student do.")
    settings = {term.losses[0]: term.read_settings(config) for term in _extra_terms(config) if term.Settings}
    if unknown := set(config.terms) - set(settings):
        raise InputError(
            f"`terms` has settings for {sorted(unknown)}, but the extra_terms with Settings are {list(settings)}. "
            "Those of a built-in term stand at the top of the config."
        )
    return replace(config, terms=TypeAdapter(dict).dump_python(settings, mode="json"))


def _extra_terms(config: Config) -> list[type[Term]]:
    return [import_subclass(name, Term) for name in config.extra_terms]
