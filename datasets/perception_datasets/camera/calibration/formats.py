"""Finding the cameras in a file, each as the entries of a plain calibration."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from perception_datasets.camera.calibration import rows
from perception_datasets.camera.calibration.entries import Entries, Value, entries_of, plain, text_of
from perception_datasets.camera.calibration.lens import read_lens_model
from perception_datasets.camera.calibration.pinhole import INTRINSICS, MATRIX, SIZE, read_size
from perception_datasets.camera.calibration.syntax import parse_entries

_GROUPS = re.compile(r"intrinsics?|(distortion|projection)(parameters|params|coefficients|coeffs)?|<<")
_CITYSCAPES_SIZE = (2048, 1024)
_MOST_ROLL = 3
"""Degrees. Roll is taken to be 0, and a level rig is calibrated to within less than this."""


def list_cameras(text: str, path: Path) -> dict[str, Entries]:
    """By name, which is empty if the whole file is one camera."""
    # Text pasted from a page or a PDF brings no-break spaces and typographic minus signs.
    text = "\n".join(re.sub(r"[^\S\t]", " ", line) for line in text.splitlines()).replace("\u2212", "-")
    content = rows.content_rows(text.expandtabs())
    if rows.is_colmap(content):
        return rows.colmap_cameras(content)
    if rows.is_kitti(content):
        return rows.kitti_cameras(content)
    entries = parse_entries(text, path)
    if entries.sections("intrinsic").has("u0") and entries.sections("extrinsic").has("baseline"):
        return {"": _cityscapes_camera(entries)}
    if cameras := _nerf_cameras(entries):
        return cameras
    return _nested_cameras(entries) or {"": _ungrouped(entries)}


def _nested_cameras(entries: Entries) -> dict[str, Entries]:
    """A rig has a section for each camera, as Kalibr's has. What lies beside the sections holds for them all."""
    if (ungrouped := _ungrouped(entries)).has("fx", *MATRIX, *INTRINSICS):
        return {"": ungrouped}
    cameras: dict[str, Entries] = {}
    shared = []
    for key, value in entries.pairs:
        found = {
            f"{name}.{inner}" if inner else name: camera
            for name, section in _sections(key, value)
            for inner, camera in _nested_cameras(section).items()
        }
        for name, camera in found.items():  # a repeated section is read as one, so its values must agree
            cameras[name] = Entries(cameras[name].pairs + camera.pairs) if name in cameras else camera
        if not found:
            shared.append((key, value))
    return {name: camera.over(_ungrouped(Entries(shared))) for name, camera in cameras.items()}


def _sections(key: str, value: Value) -> Iterator[tuple[str, Entries]]:
    if isinstance(value, Entries):
        yield key, value
    elif isinstance(value, list):
        yield from ((f"{key}.{index}", item) for index, item in enumerate(value) if isinstance(item, Entries))


def _ungrouped(entries: Entries) -> Entries:
    """Without the headings under which some tools put one camera's numbers."""
    pairs = []
    for key, value in entries.pairs:
        is_heading = _GROUPS.fullmatch(plain(key)) or plain(key) in map(plain, SIZE)
        if is_heading and isinstance(value, Entries) and not value.has("data"):
            pairs += value.pairs
        else:
            pairs.append((key, value))
    return Entries(pairs)


def _cityscapes_camera(entries: Entries) -> Entries:
    """The pose is in radians, in the vehicle's frame: z is up from the road, and a positive pitch looks down."""
    intrinsic, pose = entries.sections("intrinsic"), entries.sections("extrinsic")
    if abs(roll := math.degrees(pose.number("roll") or 0)) > _MOST_ROLL:
        raise ValueError(f"roll is {roll:.1f} degrees, but only a camera within {_MOST_ROLL} of level can be used.")
    own = Entries(intrinsic.without("u0", "v0").pairs + entries.without("intrinsic", "extrinsic").pairs)
    values: dict[str, object] = {"cx": intrinsic.required("u0"), "cy": intrinsic.required("v0")}
    if not own.has("width", "image_width", *SIZE):
        values["resolution"] = _CITYSCAPES_SIZE
    if (pitch := pose.number("pitch")) is not None:
        values["tilt"] = math.degrees(pitch)
    return own.over(entries_of(mount_height=pose.numbers("z", count=1), **values))


def _nerf_cameras(entries: Entries) -> dict[str, Entries]:
    """In nerfstudio's and instant-ngp's transforms.json, any frame may override the file's camera."""
    frames = {name: frame for key, value in entries.find("frames") for name, frame in _sections(key, value)}
    shared = entries.without("frames")
    cameras = {name: frame.over(shared) for name, frame in frames.items()} or {"": shared}
    if not any(camera.has("fl_x", "camera_angle_x") and not camera.has("fx", *MATRIX) for camera in cameras.values()):
        return {}
    return {name: _nerf_camera(camera) for name, camera in cameras.items()}


def _nerf_camera(entries: Entries) -> Entries:
    width, height = read_size(entries)
    fx, fy = _nerf_focal(entries, "x", width), _nerf_focal(entries, "y", height)
    # As in COLMAP, the first pixel's centre is at 0.5.
    cx, cy = (entries.number("cx") or width / 2) - 0.5, (entries.number("cy") or height / 2) - 0.5
    is_rational = any(text_of(value) == "full_opencv" for _, value in entries.find("camera_model"))
    is_ordinary = (model := read_lens_model(entries)) == "ordinary" or (model is None and entries.has("p1"))
    if entries.number("k4") and is_ordinary and not is_rational:
        raise ValueError("k4 is not 0. Outside a fisheye, nerfstudio's k4 is a term that OpenCV's model lacks.")
    # These two place the scene and the frames in it.
    others = entries.without("scale", "rotation", "fl_x", "fl_y", "w", "h")
    return entries_of(fx=fx or fy or [], fy=fy or fx or [], cx=cx, cy=cy, resolution=(width, height)).over(others)


def _nerf_focal(entries: Entries, axis: str, side: int) -> float | None:
    angle = entries.number(f"camera_angle_{axis}")
    return entries.number(f"fl_{axis}") or (side / 2 / math.tan(angle / 2) if angle and angle > 1e-6 else None)
