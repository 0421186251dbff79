"""Write a run as one ONNX file, once onnxruntime has given the same results as PyTorch."""

import argparse
from collections.abc import Sequence

from perception import runs
from perception.cli.common import add_checkpoint_flag, clear_errors, user_path
from perception.config.run import AGNOSTIC
from perception.inference.export import TOLERANCE, check, to_onnx
from perception.inference.predictor import Predictor
from perception_datasets import InputError, size_text
from perception_datasets.io.atomic import write_atomically


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--out", type=user_path, metavar="FILE.onnx", required=True, help="the file to write")
    add_checkpoint_flag(parser)
    add("--size", nargs=2, type=int, metavar=("W", "H"), help="of the graph's image; by default the first target's")
    add("--head", default=AGNOSTIC, help="a target's name, to label with its own head")
    return parser.parse_args(argv)


@clear_errors()
def main(argv: Sequence[str] | None = None) -> None:
    args = parse(argv)
    if args.out.suffix.lower() != ".onnx":
        raise InputError(f"--out takes the name of an .onnx file, not {args.out}.")
    run = args.checkpoint or runs.newest_run()
    predictor = Predictor.load(run)
    first, *_ = predictor.config.domains.values()
    size = (args.size[0], args.size[1]) if args.size else first.size
    predictor.check(size, args.head)
    print(f"Exporting the {'' if args.checkpoint else 'newest '}run, for {size_text(size)} images: {run}", flush=True)

    model = to_onnx(predictor, size, args.head)
    gaps = check(model, predictor, size, args.head)
    listed = ", ".join(f"{name} {gap:.1e}" for name, gap in gaps.items())
    print(f"Largest differences between onnxruntime and PyTorch (limit {TOLERANCE:g}): {listed}")
    write_atomically(args.out, model)
    print(f"Graph: {args.out} ({len(model) / 1e6:.1f} MB)")
