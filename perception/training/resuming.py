"""Whether a run folder may be trained in with a config: it is empty, or the same settings and files began it."""

from functools import cache
from pathlib import Path

from perception import runs
from perception.config.load import differences
from perception.config.run import Config
from perception.data.entries import dataset_entries
from perception.training.teaching import teacher_fingerprint
from perception_datasets import InputError
from perception_datasets.custom.clips import clip_files
from perception_datasets.io.files import read_json
from perception_datasets.io.identity import fingerprint
from perception_datasets.io.listing import list_media

MAY_CHANGE: tuple[str, ...] = ("data_root", "cache_dir", "cache_gb", "feature_cache_gb", "packs")
MAY_CHANGE += ("workers", "threads", "guards", "save_every", "log_every", "inspect_every")
MAY_CHANGE += ("eval_every", "trackers", "compile", "paper")
"""Settings that do not affect what is learnt."""
SHOWN = 20
Inputs = dict[str, list[tuple[str, str]]]
"""By the setting that names them, the name and the fingerprint of each of the user's own files, in order."""


def check_empty(run: Path) -> None:
    if run.is_dir() and any(not path.name.startswith(".") for path in run.iterdir()):
        raise InputError(f"{run} is not empty. Continue a run there with --resume, or choose another --out.")


def check_resumable(run: Path, config: Config, inputs: Inputs) -> None:
    recorded = read_json(run / runs.INPUTS) if (run / runs.INPUTS).exists() else {}
    lines = [line for key in inputs.keys() & recorded.keys() for line in _changed_files(recorded[key], inputs[key])]
    advice = f"To continue it with these, start a new run with --init_from {run} and another --out."
    if lines := list(dict.fromkeys(lines)):
        more = [f"  and {len(lines) - SHOWN} more"] * (len(lines) > SHOWN)
        raise InputError("\n".join([f"{run} was trained on other files:", *lines[:SHOWN], *more, advice]))

    for key, (old, new) in differences(runs.run_config(run), config).items():
        has_moved = (
            old and new and key.endswith((".root", ".mask.image", "teacher")) and (key in inputs or ".val_" in key)
        )
        if not (has_moved or key.split(".")[0] in MAY_CHANGE or key.endswith(".frame_size")):
            lines.append(f"  {key}: {old} -> {new}")
    if lines:
        raise InputError("\n".join([f"{run} was trained with other settings:", *lines, advice]))
    if (run / runs.MODEL).exists() and not (run / runs.CHECKPOINT).exists():
        raise InputError(f"{run} has a model but no {runs.CHECKPOINT} to resume from. Use --init_from {run}.")


def own_inputs(config: Config) -> Inputs:
    """Without those that are in packs, which check their own files."""
    inputs: Inputs = {}
    fingerprint_of = cache(_fingerprint)
    for entry in (x for x in dataset_entries(config) if x.trains and x.is_custom and not config.packs):
        place = f"{'sources' if entry.domain in config.sources else 'targets'}.{entry.domain}"
        masks, root = entry.settings.preprocess.files, entry.root
        if entry.dataset.name == "labelled":
            folders = [root / "images", root / "masks"] if entry.domain in config.sources else [root / "images"]
            files = [path for folder in folders if folder.is_dir() for path in list_media(folder)]
        else:
            files = [path for paths in clip_files(root, masks).values() for path in paths]
        for key, paths in ((f"{entry.role}.root", files), ("mask.image", masks)):
            inputs[f"{place}.{key}"] = [(_name(x, root), fingerprint_of(x)) for x in paths if x.is_file()]
    if config.teacher:
        inputs["teacher"] = [("The teacher", teacher_fingerprint(config))]
    return inputs


def _fingerprint(path: Path) -> str:
    try:
        return fingerprint(path)
    except InputError:  # the reader leaves it out, and names it
        return "unreadable"


def _name(path: Path, root: Path) -> str:
    return path.relative_to(root).as_posix() if root in path.parents else path.name


def _changed_files(old: list, new: list) -> list[str]:
    """Files may be renamed, as long as their order stays."""
    if [content for _, content in old] == [content for _, content in new]:
        return []
    before, after = dict(old), dict(new)
    lines = [f"  {name} has changed" for name in before if after.get(name, before[name]) != before[name]]
    lines += [f"  {name} is gone" for name in before if name not in after]
    return lines + [f"  {name} is new" for name in after if name not in before]
