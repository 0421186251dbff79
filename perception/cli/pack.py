"""Packs a config's training data into HDF5, at the size at which it trains. Then train with --packs DIR."""

from collections.abc import Sequence

from perception.cli.common import clear_errors, config_parser, parse_with_overrides
from perception.config.load import load_config
from perception.data.check import own_overlaps
from perception.data.packs import pack_path, update_pack
from perception.data.uses import uses
from perception_datasets.errors import InputError


@clear_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = config_parser(__doc__)
    parser.add_argument("--packs", metavar="DIR", help="where to write; by default the config's `packs`")
    parser.add_argument("--replace", action="store_true", help="overwrite packs that are stale")
    args, overrides = parse_with_overrides(parser, argv)
    if args.config is None:
        raise InputError("Name the preset or file whose data to pack with --config.")
    config = load_config(args.config, overrides | ({"packs": args.packs} if args.packs else {}))
    for use in uses(config):
        if not use.trains:
            continue
        if use.is_rendered:
            print(f"{use.name}: nothing to pack, as the virtual world is kept in {config.cache_dir}")
            continue
        if use.is_own and (overlaps := own_overlaps(use)):  # where only the pack goes, nothing could tell
            raise InputError(overlaps[0])
        written = update_pack(use, max(config.workers, 1), args.replace)
        path = pack_path(use)
        print(f"{use.name}: {'wrote' if written else 'up to date in'} {path} ({path.stat().st_size / 1e6:,.1f} MB)")
