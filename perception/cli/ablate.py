"""Train and score the rows of a study, and write its table and plot. Run it again to continue."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from perception.cli.common import command, parse_with_overrides


def parse(argv: Sequence[str] | None) -> tuple[argparse.Namespace, dict[str, Any]]:
    epilog = "Any setting can be given as --dotted.key VALUE, such as --data_root DIR, and holds for every row."
    parser = argparse.ArgumentParser(description=__doc__, epilog=epilog, allow_abbrev=False)
    parser.add_argument("--study", type=Path, required=True, help="such as experiments/studies/street-mini.yaml")
    parser.add_argument("--out", type=Path, help="by default runs/ablation-<study>")
    parser.add_argument("--only", nargs="+", metavar="ROW", help="train just these; jobs may share --out")
    return parse_with_overrides(parser, argv)


main = command(parse, "perception.cli.jobs.ablate")
