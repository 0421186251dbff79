"""Reading a camera from a calibration file. An entry that bears on geometry is applied, or refused by name."""

from dataclasses import replace
from pathlib import Path

from perception_datasets.camera.calibration.entries import Entries
from perception_datasets.camera.calibration.formats import list_cameras
from perception_datasets.camera.calibration.lens import read_distortion, read_lens_model
from perception_datasets.camera.calibration.pinhole import read_pinhole
from perception_datasets.camera.calibration.rows import UNRECTIFIED
from perception_datasets.camera.calibration.unread import refuse_unread_geometry
from perception_datasets.camera.model import Camera
from perception_datasets.io.documents import read_document
from perception_datasets.io.files import reading

_MOST_LISTED = 12


def read_calibration(path: Path) -> Camera:
    """`FILE#NAME` chooses one of several cameras in a file."""
    with reading(path):
        file, name = _file_and_name(path)
        cameras = list_cameras(read_document(file), file)
        camera = _only_camera(cameras, file) if name is None else _named_camera(cameras, name)
    return camera.checked(str(path))


def _file_and_name(path: Path) -> tuple[Path, str | None]:
    file, _, name = path.name.rpartition("#")
    return (path.parent / file, name) if file and not path.exists() else (path, None)


def _named_camera(cameras: dict[str, Entries], name: str) -> Camera:
    if name not in cameras:
        raise ValueError(f"it has no camera {name!r}. It holds {_listed(cameras) or 'one, which needs no name'}.")
    return _camera(cameras[name])


def _only_camera(cameras: dict[str, Entries], file: Path) -> Camera:
    """Cameras with equal numbers, such as those of a rectified rig, leave nothing to choose."""
    names = [name for name in cameras if not name.endswith(UNRECTIFIED)] or list(cameras)
    found, faults = set(), []
    for name in names:
        try:
            found.add(_camera(cameras[name]))
        except ValueError as fault:
            faults.append(fault)
    if len(faults) == len(names) and len(set(map(str, faults))) == 1:
        raise faults[0]
    if faults or len(found) > 1:
        raise ValueError(f"it holds several cameras: {_listed(cameras)}. Choose one, as in {file}#{names[0]}")
    return found.pop()


def _listed(cameras: dict[str, Entries]) -> str:
    more = f" and {len(cameras) - _MOST_LISTED} more" if len(cameras) > _MOST_LISTED else ""
    return ", ".join(list(cameras)[:_MOST_LISTED]) + more


def _camera(entries: Entries) -> Camera:
    # The model comes first, because it decides what the other numbers mean.
    model = read_lens_model(entries)
    camera = replace(
        read_pinhole(entries),
        distortion=read_distortion(entries, model),
        fisheye=model == "fisheye",
        mount_height=entries.number("mount_height"),
        tilt=entries.number("tilt"),
    )
    refuse_unread_geometry(entries)
    return camera
