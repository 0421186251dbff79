"""A config's training data as HDF5 packs: one file per domain's stills or video, in `config.packs`."""

from dataclasses import asdict
from pathlib import Path

from tqdm import tqdm

from perception.data.uses import Use
from perception_datasets.errors import InputError
from perception_datasets.reader import Reader
from perception_datasets.storage.pack import PackReader, Recipe, write_pack


def pack_path(use: Use) -> Path:
    if use.config.packs is None:
        raise InputError("Name the folder for the packs with --packs DIR.")
    return Path(use.config.packs).expanduser() / f"{use.name}.h5"


def _recipe(use: Use, reader: Reader) -> Recipe:
    classes = use.config.classes
    settings: dict[str, object] = {
        "dataset": use.dataset.name,
        "split": use.dataset.split,
        "root": use.dataset.root,
        "classes": classes if isinstance(classes, str) else [[own.name, own.covers] for own in classes],
        "role": "source" if use.domain in use.config.sources else "target",
    }
    if use.is_own:
        settings |= {"table": use.dataset.table, **asdict(use.settings.rig)}
    return Recipe(use.settings.size, use.fields(reader), settings)


def _staleness(use: Use, pack: PackReader) -> str | None:
    return pack.staleness(_recipe(use, pack), use.root, use.open)


def _stale(pack: PackReader, reason: str) -> InputError:
    return InputError(f"{pack.path} is stale: {reason}. Run perception-pack again, with --replace.")


def open_use(use: Use) -> Reader:
    """From its pack if the config trains from packs, or else from its own files."""
    if use.config.packs is None or use.is_rendered or not use.trains:
        return use.open()
    if not pack_path(use).is_file():
        raise InputError(f"Expected a pack at {pack_path(use)}. Write or finish it with perception-pack.")
    pack = PackReader(pack_path(use))
    if reason := _staleness(use, pack):
        raise _stale(pack, reason)
    return pack


def update_pack(use: Use, threads: int, replace: bool) -> bool:
    """Whether the pack had to be written. Another config may depend on a stale one, hence `replace`."""
    path = pack_path(use)
    if path.exists():
        pack = PackReader(path)
        if not (reason := _staleness(use, pack)):
            return False
        if not replace:
            raise _stale(pack, reason)
    reader = use.open()
    with tqdm(desc=use.name, total=len(reader), unit="frame", leave=False, disable=None) as bar:
        write_pack(path, reader, _recipe(use, reader), use.root, threads, lambda n: bar.update(n - bar.n))
    return True
