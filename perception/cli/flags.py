"""The flags that several commands share: which network, which camera, and how many threads."""

import argparse

from perception.cli.common import user_path

OWN = "own"
"""As --head, each target's own."""
MAX_THREADS = 1024


def add_run_flags(parser: argparse.ArgumentParser, group: argparse._ActionsContainer | None = None) -> None:
    """--checkpoint goes into `group`, if there is one."""
    default = "a run or shared folder, hf:OWNER/NAME, or base; by default the newest folder in runs/, or else base"
    (group or parser).add_argument("--checkpoint", type=user_path, metavar="RUN", help=default)
    encoder = "the encoder that the base or a shared model leaves out, in place of the hub"
    parser.add_argument("--encoder", type=user_path, metavar="FOLDER", help=encoder)


def add_classes_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--classes", metavar="7|19|FILE", help="a class set or a YAML file; by default the run's")


def add_head_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--head", help="a target's name, to label with its own head")


def add_focal_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--fov", type=float, metavar="DEGREES", help="the horizontal field of view of the upright image")
    add("--diagonal_fov", type=float, metavar="DEGREES", help="the diagonal one, by which dashcams are sold")
    add("--camera", type=user_path, metavar="FILE", help="a calibration file")


def add_camera_flags(parser: argparse.ArgumentParser) -> None:
    add_focal_flags(parser)
    parser.add_argument("--mount_height", type=float, metavar="METRES", help="the camera's height above the road")
    parser.add_argument("--tilt", type=float, metavar="DEGREES", help="how far the camera looks down")


def add_threads_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=_count, metavar="N", help="CPU threads per process; by default one a core")


def _count(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= MAX_THREADS:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 to {MAX_THREADS}, not {text!r}")
    return int(text)


def evaluation_parser(description: str | None, saved_as: str, saved_help: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    scored = parser.add_mutually_exclusive_group()
    scored.add_argument("--predictions", type=user_path, metavar=saved_as, help=saved_help)
    add_run_flags(parser, scored)
    add = parser.add_argument
    folder = "score folders of images/, depth/ or masks/, and camera.json"
    add("--folder", type=user_path, nargs="+", action="extend", default=[], metavar="DIR", help=folder)
    add_camera_flags(parser)
    add("--data_root", type=user_path, metavar="DIR", help="by default the run's, $PERCEPTION_DATA or data/")
    add("--json", type=user_path, metavar="FILE", help="write the scores and their protocol")
    add("--pictures", type=user_path, metavar="FILE.png", help="write a sheet of examples")
    add_threads_flag(parser)
    return parser
