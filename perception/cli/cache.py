"""Show what the cache holds, or clear it. Only our own files are removed, and none that a job is using."""

import argparse
from collections.abc import Sequence
from datetime import datetime

from tabulate import tabulate

from perception.cli.common import clear_errors, user_path
from perception.config.run import Config
from perception_datasets.storage.cache import trim, usage


@clear_errors()
def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--cache_dir", type=user_path, metavar="DIR", default=Config.cache_dir, help="%(default)s")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--clear", action="store_const", const=0.0, dest="keep", help="remove all that is not in use")
    add("--keep", type=float, metavar="GB", help="remove the least recently used, until this much is left")
    args = parser.parse_args(argv)
    if args.keep is not None:
        if not args.keep >= 0:
            parser.error("--keep takes a number of gigabytes from 0")
        removed = trim(args.cache_dir, args.keep)
        print(f"Removed {len(removed)} folder(s), of {sum(each.size for each in removed) / 1e9:.2f} GB")
    found = usage(args.cache_dir)
    rows = [
        [x.folder.name, x.size / 1e9, "in use" if x.is_in_use else f"{datetime.fromtimestamp(x.last_used):%F %R}"]
        for x in found
    ]
    if rows:
        print(tabulate(rows, ["folder", "GB", "last used"], floatfmt=".2f"))
    print(f"{args.cache_dir} holds {sum(each.size for each in found) / 1e9:.2f} GB of ours")
