"""Packs a config's training data into HDF5, at the size at which it trains. Then train with --packs DIR."""

from collections.abc import Sequence

from perception.cli.common import clear_errors, config_parser, parse_with_overrides
from perception.data.check import custom_overlaps
from perception.data.entries import dataset_entries
from perception.data.packs import pack_path, update_pack
from perception.data.survey import load_surveyed_config
from perception_datasets import InputError


@clear_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = config_parser(__doc__)
    parser.add_argument("--packs", metavar="DIR", help="where to write; by default the config's `packs`")
    parser.add_argument("--replace", action="store_true", help="overwrite packs that are stale")
    args, overrides = parse_with_overrides(parser, argv)
    if args.config is None:
        raise InputError("Name the preset or file whose data to pack with --config.")
    config = load_surveyed_config(args.config, overrides | ({"packs": args.packs} if args.packs else {}))
    for entry in dataset_entries(config):
        if not entry.trains:
            continue
        if entry.is_rendered:
            print(f"{entry.name}: nothing to pack, as the virtual world is kept in {config.cache_dir}")
            continue
        if entry.is_custom and (overlap := next(custom_overlaps(entry), None)):  # a pack alone could not tell
            raise InputError(overlap)
        written = update_pack(entry, max(config.workers, 1), args.replace)
        path = pack_path(entry)
        print(f"{entry.name}: {'wrote' if written else 'up to date in'} {path} ({path.stat().st_size / 1e6:,.1f} MB)")
