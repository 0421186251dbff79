"""Make a run into a small folder with a model card, and with no frame, path or name from this machine."""

import argparse
from collections.abc import Sequence

from perception.cli.common import clear_errors, heavy_imports, user_path


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=f"{__doc__} Nothing is uploaded.", allow_abbrev=False)
    add = parser.add_argument
    add("--out", type=user_path, metavar="DIR", required=True, help="the folder to write, which is new or empty")
    add("--checkpoint", type=user_path, metavar="RUN", help="a run folder; by default the newest in runs/")
    add("--with_encoder", action="store_true", help="include even a public encoder, so that the folder works offline")
    return parser.parse_args(argv)


@clear_errors()
def main(argv: Sequence[str] | None = None) -> None:
    args = parse(argv)
    with heavy_imports():
        from perception.cli.jobs.share import run
    run(args)
