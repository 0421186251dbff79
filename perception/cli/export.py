"""Write a run as one ONNX file, once onnxruntime has given the same results as PyTorch."""

import argparse
from collections.abc import Sequence

from perception import runs
from perception.cli.common import clear_errors
from perception.cli.evaluation import user_path
from perception.config.run import AGNOSTIC
from perception.evaluation.sheets import writing
from perception.inference.export import TOLERANCE, check, street_view, to_onnx
from perception.inference.predictor import Predictor
from perception_datasets.errors import InputError


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--out", type=user_path, metavar="FILE.onnx", required=True, help="the file to write")
    add("--checkpoint", type=user_path, metavar="RUN", help="a run folder; by default the newest in runs/")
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
    first, *_ = (predictor.config.targets | predictor.config.sources).values()
    width, height = args.size or first.size
    size = width, height
    predictor.check(size, args.head)
    print(f"Exporting the {'' if args.checkpoint else 'newest '}run, for {width}x{height} images: {run}", flush=True)

    image, camera = street_view(size)
    model = to_onnx(predictor, size, args.head)
    gaps = check(model, predictor, image, camera, args.head)
    listed = ", ".join(f"{name} {gap:.1e}" for name, gap in gaps.items())
    print(f"Largest differences between onnxruntime and PyTorch (limit {TOLERANCE:g}): {listed}")
    partial = args.out.with_name(f".{args.out.name}.partial")
    with writing(args.out):
        try:
            partial.write_bytes(model)
            partial.replace(args.out)
        finally:
            partial.unlink(missing_ok=True)
    print(f"Graph: {args.out} ({len(model) / 1e6:.1f} MB)")


if __name__ == "__main__":
    main()
