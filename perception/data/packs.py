"""A config's training data as HDF5 packs: one file per domain's stills or video, in `config.packs`."""

from copy import copy
from dataclasses import asdict, replace
from pathlib import Path

from perception.data.entries import DatasetEntry
from perception_datasets import InputError, Reader
from perception_datasets.custom.selection import UNBOUNDED, Selection
from perception_datasets.public.synthia import CAMERA_FILES, VIDEO_CAMERA
from perception_datasets.storage.pack import PackReader, PackRecipe, write_pack


def pack_path(entry: DatasetEntry) -> Path:
    if entry.config.packs is None:
        raise InputError("Name the folder for the packs with --packs DIR.")
    return Path(entry.config.packs).expanduser() / f"{entry.name}.h5"


def _recipe(entry: DatasetEntry, reader: Reader) -> PackRecipe:
    classes, recorded = entry.config.classes, reader.recipe if isinstance(reader, PackReader) else {}
    settings: dict[str, object] = {
        "dataset": entry.dataset.name,
        "split": entry.dataset.split,
        "root": entry.dataset.root,
        "classes": classes if isinstance(classes, str) else [[own.name, own.covers] for own in classes],
        "role": "source" if entry.domain in entry.config.sources else "target",
    }
    if entry.is_custom:
        preprocess = asdict(entry.settings.preprocess)
        if preprocess["camera"]:
            del preprocess["camera"]["diagonal_fov"]  # a complete config has turned it into `fov`
        settings |= {"table": entry.dataset.table, "optics": preprocess["camera"], "mask": preprocess["mask"]}
        suffixes = {"image_suffix": entry.dataset.image_suffix, "mask_suffix": entry.dataset.mask_suffix}
        settings |= {name: suffix for name, suffix in suffixes.items() if suffix}  # a pack may predate the setting
    if entry.dataset.name == "footage" and (entry.settings.selection != UNBOUNDED or "selection" in recorded):
        settings["selection"] = asdict(entry.settings.selection)
    if entry.dataset.camera and entry.dataset.camera != VIDEO_CAMERA:
        settings["camera"] = asdict(entry.dataset.camera)
    return PackRecipe(entry.settings.size, entry.fields(reader), settings)


def _as_packed(entry: DatasetEntry, pack: PackReader) -> DatasetEntry:
    """What the config leaves to a default is as the pack has it, so that a pack keeps its frames."""
    domain = entry.settings
    if entry.dataset.name == "footage":
        packed = Selection(**pack.recipe["selection"]) if "selection" in pack.recipe else UNBOUNDED
        stream = packed.stream if domain.video_stream is None else domain.video_stream
        domain = replace(domain, footage_frames=domain.footage_frames or packed.frames, video_stream=stream)
    if entry.dataset.name == "synthia" and entry.dataset.camera is None and "camera" in pack.offers:
        is_recorded = "camera" in pack.recipe or any(x.endswith(CAMERA_FILES) for x in pack.store.read_all("files"))
        domain = domain if is_recorded else replace(domain, stills=replace(entry.dataset, camera=VIDEO_CAMERA))
    config = copy(entry.config)
    config.sources, config.targets = (
        {name: domain if name == entry.domain else each for name, each in group.items()}
        for group in (config.sources, config.targets)
    )
    return replace(entry, config=config)


def _current_pack(entry: DatasetEntry, replace: bool = False) -> PackReader | None:
    """None if there is none, or a stale one to `replace`. Another config may depend on that, hence the flag."""
    if not pack_path(entry).exists():
        return None
    pack = PackReader(pack_path(entry))
    packed = _as_packed(entry, pack)
    reason = pack.staleness(_recipe(packed, pack), entry.root, packed.open)
    if reason and not replace:
        raise InputError(f"{pack.path} is stale: {reason}. Run perception-pack again, with --replace.")
    return None if reason else pack


def open_entry(entry: DatasetEntry) -> Reader:
    """From its pack if the config trains from packs, or else from its own files."""
    if entry.config.packs is None or entry.is_rendered or not entry.trains:
        return entry.open()
    if (pack := _current_pack(entry)) is None:
        raise InputError(f"Expected a pack at {pack_path(entry)}. Write or finish it with perception-pack.")
    return pack


def update_pack(entry: DatasetEntry, threads: int, replace: bool) -> bool:
    """Whether the pack had to be written."""
    if _current_pack(entry, replace) is not None:
        return False
    reader = entry.open()
    write_pack(pack_path(entry), reader, _recipe(entry, reader), entry.root, threads)
    return True
