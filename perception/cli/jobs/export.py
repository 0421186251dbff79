"""The work of export: choosing the graph's size, exporting, and checking."""

import argparse

from perception.cli.jobs.inference import (
    choose_head,
    choose_run,
)
from perception.inference.cameras import CameraOptions
from perception.inference.export import TOLERANCE, check, to_onnx
from perception.inference.predictor import Predictor
from perception_datasets import InputError, Size, size_text
from perception_datasets.io.atomic import check_writable, write_atomically

USUAL_IMAGE = (1920, 1080)
"""What a network for any camera is exported for, unless it is told of the images."""


def graph_size(args: argparse.Namespace, predictor: Predictor) -> Size:
    """That at which `predict` would see the user's images. With no word of those, the first target's."""
    options, config = CameraOptions(args.fov, args.camera, diagonal_fov=args.diagonal_fov), predictor.config
    if args.size:
        return args.size[0], args.size[1]
    if args.image_size:
        image_size = args.image_size[0], args.image_size[1]
        if min(image_size) < 1:
            raise InputError(f"--image_size takes a width and a height in pixels, not {size_text(image_size)}.")
    elif options.calibration:
        image_size = options.calibration.size
    elif config.model.input and not config.targets:
        image_size = USUAL_IMAGE
    else:
        image_size = next(iter(config.domains.values())).size
        if not options.has_focal_length:
            return image_size
    return predictor.input_size(image_size, options.given(image_size))


def run(args: argparse.Namespace) -> None:
    if args.out.suffix.lower() != ".onnx":
        raise InputError(f"--out takes the name of an .onnx file, not {args.out}.")
    folder, title = choose_run(args.checkpoint)
    predictor = Predictor.load(folder, classes=args.classes, encoder=args.encoder)
    size, args.head = graph_size(args, predictor), choose_head(args.head, predictor)
    check_writable(args.out)
    predictor.check(size, args.head)
    print(f"Exporting, for {size_text(size)} images, {title}", flush=True)

    model = to_onnx(predictor, size, args.head)
    gaps = check(model, predictor, size, args.head)
    listed = ", ".join(f"{name} {gap:.1e}" for name, gap in gaps.items())
    print(f"Largest differences between onnxruntime and PyTorch (limit {TOLERANCE:g}): {listed}")
    write_atomically(args.out, model)
    print(f"Graph: {args.out} ({len(model) / 1e6:.1f} MB)")
