"""The work of pack: one file for each training set."""

import argparse
from typing import Any

from perception.data.check import custom_overlaps
from perception.data.entries import dataset_entries
from perception.data.packs import pack_path, update_pack
from perception.data.survey import load_surveyed_config
from perception_datasets import InputError
from perception_datasets.cores import usable_cores

MAX_THREADS = 32
"""Each holds a decoded photo."""


def run(args: argparse.Namespace, overrides: dict[str, Any]) -> None:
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
        written = update_pack(entry, min(usable_cores(), MAX_THREADS), args.replace)
        path = pack_path(entry)
        print(f"{entry.name}: {'wrote' if written else 'up to date in'} {path} ({path.stat().st_size / 1e6:,.1f} MB)")
