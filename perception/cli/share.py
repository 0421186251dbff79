"""Make a run into a small folder with a model card, and with no frame, path or name from this machine."""

import argparse
from collections.abc import Sequence

from perception.cli.common import command, user_path


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=f"{__doc__} Nothing is uploaded.", allow_abbrev=False)
    add = parser.add_argument
    add("--out", type=user_path, metavar="DIR", required=True, help="the folder to write, which is new or empty")
    add("--checkpoint", type=user_path, metavar="RUN", help="a run folder; by default the newest in runs/")
    add("--with_encoder", action="store_true", help="include even a public encoder, so that the folder works offline")
    return parser.parse_args(argv)


main = command(parse, "perception.cli.jobs.share")
