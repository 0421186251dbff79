"""python tools/ship_base.py RUN: make a finished run of the preset `base` the model that the package ships."""

import argparse
from pathlib import Path

from perception import runs
from perception.cli.common import clear_errors

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    args = parser.parse_args()
    from perception.models.weights import save_base

    with clear_errors():
        save_base(args.run, runs.BASE)
