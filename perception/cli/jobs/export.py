"""The work of export: finding the camera and the size as prediction would, exporting, and checking."""

import argparse
from dataclasses import replace
from typing import NamedTuple

from perception.cli.jobs.inference import camera_options, choose_head, choose_run, mount_is_unused, use_threads
from perception.export.checking import TOLERANCES
from perception.export.deployed import MOUNT, Deployed
from perception.export.exporter import Exporter
from perception.export.metadata import describe
from perception.inference.cameras import FoundCamera, find_camera
from perception.inference.predictor import UNUSED_MOUNT, Predictor
from perception_datasets import Camera, InputError, Size, size_text
from perception_datasets.io.atomic import check_writable, write_atomically

USUAL_IMAGE = (1920, 1080)
"""What a network for any camera is exported for, unless it is told of the images."""


class Images(NamedTuple):
    """Those that a graph is made for."""

    size: Size
    found: FoundCamera
    input_size: Size
    """At which `predict` would see them."""


def users_images(args: argparse.Namespace, predictor: Predictor) -> Images:
    """With no word of them, they are the first target's."""
    options, config = camera_options(args), predictor.config
    input_size = args.size and (args.size[0], args.size[1])
    predictor.check(input_size, predictor.trained_head())
    if args.image_size:
        size = args.image_size[0], args.image_size[1]
        if min(size) < 1:
            raise InputError(f"--image_size takes a width and a height in pixels, not {size_text(size)}.")
    elif options.calibration:
        size = options.calibration.size
    elif config.model.input and not config.targets:
        size = input_size or USUAL_IMAGE
    else:
        first = next(iter(config.domains.values()))
        size = first.frame_size or (first.camera and first.camera.size) or first.size
        input_size = input_size or (None if options.has_focal_length else first.size)
    found = find_camera(options, size, None, config)
    return Images(size, found, input_size or predictor.input_size(size, found.camera))


def default_mount(args: argparse.Namespace, camera: Camera | None) -> dict[str, float]:
    """The height and tilt in the flags, or else those of the camera that prediction would take."""
    own = {name: getattr(camera, name, None) for name in MOUNT}
    return {name: value for name, value in own.items() if value is not None} | camera_options(args).mount


def run(args: argparse.Namespace) -> None:
    if args.out.suffix.lower() != ".onnx":
        raise InputError(f"--out takes the name of an .onnx file, not {args.out}.")
    use_threads(args.threads)
    folder, title = choose_run(args.checkpoint)
    predictor = Predictor.load(folder, classes=args.classes, encoder=args.encoder)
    images, head = users_images(args, predictor), choose_head(args.head, predictor)
    camera = images.found.camera
    distorts = camera is not None and camera.distorts
    if args.undistort and not distorts:
        raise InputError("--undistort needs a lens that distorts. Give its calibration as --camera FILE.")
    check_writable(args.out)
    deployed = Deployed(predictor, images.input_size, head, args.outputs, camera if args.undistort else None)

    print(f"Exporting in {args.precision}, for {size_text(deployed.size)} images, {title}")
    if camera:
        print(images.found.describe(images.size))
    if distorts and not args.undistort:
        print("That lens distorts. Undistort its images for this graph, or export with --undistort.")
    if mount_is_unused(camera_options(args), predictor):
        print(UNUSED_MOUNT)
    config = replace(predictor.config, data_root=str(args.data_root)) if args.data_root else predictor.config
    exporter = Exporter(deployed, config, default_mount(args, camera))
    uses = "Calibrating and checking" if args.precision == "int8" else "Checking"
    print(f"{uses} on {exporter.frames.origin}", flush=True)

    graph, tolerance = exporter.export(args.precision), TOLERANCES[args.precision]
    listed = ", ".join(f"{name} {gap:.1e} (limit {tolerance.limit(name):g})" for name, gap in graph.differences.items())
    print(f"The {tolerance.statistic} differences between onnxruntime and PyTorch: {listed}")
    describe(graph, exporter, predictor, images.size, camera)
    write_atomically(args.out, content := graph.model.SerializeToString())
    print(f"Graph: {args.out} ({len(content) / 1e6:.1f} MB)")
