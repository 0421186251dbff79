"""What a run keeps of the run that it starts from: its targets, its labelled folders and its new classes."""

from pathlib import Path

from perception.config.shorthand import listed_classes, run_classes
from perception.config.validation import Settings, section, validated
from perception_datasets import DatasetSpec
from perception_datasets.spec import dataset_root


def keep_earlier(settings: Settings, earlier: Settings, data_root: Path) -> None:
    """Adds to `settings` what they do not mention of the `earlier` run's, which are as it saved them.

    A domain whose files are gone is paused.
    """
    mentioned = {*section(settings, "sources"), *section(settings, "targets")}
    for group in ("sources", "targets"):
        before = section(earlier, group)
        kept = {name: x for name, x in before.items() if name not in mentioned and (group == "targets" or _is_own(x))}
        settings[group] = domains = kept | section(settings, group)
        for name in [name for name in before if section(domains, name)]:
            domains[name] = _paused_if_gone(domains[name], before[name], None if settings.get("packs") else data_root)
    if not isinstance(settings.get("classes"), dict | list):
        _keep_new_classes(settings, earlier)


def _is_own(source: Settings) -> bool:
    return section(source, "stills").get("name") == "labelled"


def _paused_if_gone(domain: Settings, before: Settings, data_root: Path | None) -> Settings:
    """Only a file that the earlier run had can be gone. Any other is a mistake, which its reader will name."""
    paths = _paths(domain, data_root) & _paths(before, data_root) if data_root else ()
    if any(not path.exists() or (path.is_dir() and not any(path.iterdir())) for path in paths):
        return before | {key: domain[key] for key in ("val_labels", "val_depth") if key in domain} | {"paused": True}
    return domain | {"paused": False} if before.get("paused") else domain


def _paths(domain: Settings, data_root: Path) -> set[Path]:
    """Of what the domain trains on. `footage` and `photos` take the place of the datasets that they stand for."""
    texts = [domain.get("footage"), domain.get("photos"), section(domain, "mask").get("image")]
    paths = {Path(text) for text in texts if text}
    for role in ("video", "stills"):
        name = section(domain, role).get("name")
        if name not in (None, "world") and not domain.get(name):
            spec = validated(DatasetSpec, {"name": name, "root": domain[role].get("root")}, role)
            paths.add(dataset_root(spec, data_root))
    return paths


def _keep_new_classes(settings: Settings, earlier: Settings) -> None:
    classes = run_classes(earlier)
    if new := [earlier["classes"][index] for index in range(len(classes)) if classes.is_new(index)]:
        settings["classes"] = [*listed_classes(list(run_classes(settings).names)), *new]
