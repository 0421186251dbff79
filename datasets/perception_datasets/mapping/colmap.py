"""From keyframes to poses, sparse points and a second opinion on the lens, through pycolmap.

A pose is a (4, 4) matrix from the world to a camera. Lengths are in each map's own arbitrary unit.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pycolmap
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import binary_erosion

from perception_datasets import Camera
from perception_datasets.io.atomic import writing
from perception_datasets.mapping.keyframes import Keyframes

FEWEST_FRAMES = 8
FEWEST_POINTS = 100
"""That the median keyframe sees. With fewer, as at night, the poses are too loose."""
LEAST_TURN = 12.0
"""Degrees. On a straighter drive a longer lens and a longer street look alike, so the focal length is free."""
STRAIGHT_ENOUGH = 0.015
"""Distortion that moves the image's side by a smaller share of its half-width is within the fit's own error."""

# One thread and fixed seeds make a map repeatable. The rest suits a camera that moves along its own axis, and
# stays upright: rays meet at small angles, and features do not turn.
_SIFT = {"max_num_features": 1500, "first_octave": 0, "peak_threshold": 0.003, "upright": True}
_MAPPER = {
    "num_threads": 1,
    "random_seed": 0,
    "extract_colors": False,
    "min_model_size": FEWEST_FRAMES,
    "init_num_trials": 30,
    "ba_local_max_refinements": 1,
    "ba_local_max_num_iterations": 8,
    "ba_global_frames_ratio": 1.3,
    "ba_global_points_ratio": 1.3,
    "ba_global_max_refinements": 1,
    "ba_global_max_num_iterations": 25,
    "triangulation": {"min_angle": 0.5},
    "mapper": {
        "init_min_num_inliers": 50,
        "init_min_tri_angle": 2,
        "init_max_forward_motion": 1,
        "abs_pose_max_error": 4,
        "ba_local_min_tri_angle": 2,
        "filter_max_reproj_error": 2,
        "filter_min_tri_angle": 0.5,
    },
}
_GLOBAL_MAPPER = {
    "num_threads": 1,
    "random_seed": 0,
    "mapper": {
        "min_tri_angle_deg": 0.5,
        "global_positioning": {"use_gpu": False},
        "bundle_adjustment": {"refine_focal_length": False, "refine_extra_params": False, "ceres": {"use_gpu": False}},
    },
}


@dataclass
class SparseMap:
    poses: dict[int, NDArray[np.float64]]
    """By the keyframe's place, in order."""
    points: dict[int, NDArray[np.float64]]
    """Those that each keyframe sees, in its own frame, (N, 3)."""
    lens: Camera | None = None
    """What fits best once the focal length and radial distortion are free. None if the drive is too straight."""

    @property
    def turn(self) -> float:
        """The largest angle between two optical axes, in degrees."""
        axes = np.array([pose[2, :3] for pose in self.poses.values()])
        return float(np.degrees(np.arccos((axes @ axes.T).min().clip(-1, 1))))

    @property
    def is_sound(self) -> bool:
        return len(self.poses) >= FEWEST_FRAMES and self.density >= FEWEST_POINTS

    @property
    def density(self) -> float:
        """The points that the median keyframe sees."""
        return float(np.median([len(points) for points in self.points.values()]))


def map_keyframes(frames: Keyframes, is_calibrated: bool = True, at_once: bool = False) -> list[SparseMap]:
    """One map for each connected part, of which there may be none. An uncalibrated camera is only a first guess.

    Frames are added one by one, which now and then goes wrong from a poor start. Placing them all `at_once` has no
    start, but takes twice as long and needs the calibration.
    """
    if len(frames.greys) < FEWEST_FRAMES:
        return []
    pycolmap.logging.minloglevel = pycolmap.logging.Level.FATAL.value  # failing to map is an answer, not an error
    with TemporaryDirectory() as name, writing(Path(name)):
        folder = Path(name)
        _match(frames, folder, is_calibrated)
        lens = {"ba_refine_focal_length": not is_calibrated, "ba_refine_extra_params": not is_calibrated}
        mapper: Any = pycolmap.global_mapping if at_once else pycolmap.incremental_mapping
        models = mapper(folder / "database", folder / "images", folder, _GLOBAL_MAPPER if at_once else _MAPPER | lens)
    maps = [_sparse_map(model, frames.camera) for model in models.values()]
    return sorted(maps, key=lambda each: min(each.poses))


def _match(frames: Keyframes, folder: Path, is_calibrated: bool) -> None:
    (folder / "images").mkdir()
    for place, grey in enumerate(frames.greys):
        Image.fromarray(grey).save(folder / f"images/{place:06d}.bmp")
    camera = frames.camera
    # COLMAP puts pixel centres on halves.
    reading: Any = {"camera_params": f"{camera.fx},{camera.cx + 0.5},{camera.cy + 0.5},0"}
    if frames.visible is not None:
        reading["camera_mask_path"] = folder / "mask.png"
        allowed = binary_erosion(frames.visible, iterations=4, border_value=True)
        Image.fromarray(allowed.astype(np.uint8) * 255).save(folder / "mask.png")
    extraction: Any = {"num_threads": 1, "sift": _SIFT | {"max_num_orientations": 1}}
    database, cpu = folder / "database", pycolmap.Device.cpu
    pycolmap.extract_features(database, folder / "images", [], pycolmap.CameraMode.SINGLE, reading, extraction, cpu)
    matching: Any = {"num_threads": 1}
    pairing: Any = {"overlap": 3, "quadratic_overlap": False}
    verification: Any = {"ransac": {"max_error": 2.0 if is_calibrated else 4.0, "random_seed": 0}}
    # A bonnet, a timestamp or the vehicle ahead keeps its place in the image, and would hold the camera still.
    verification |= {"filter_stationary_matches": True, "stationary_matches_max_error": 0.5}
    pycolmap.match_sequential(database, matching, pairing, verification, cpu)


def _sparse_map(model: Any, camera: Camera) -> SparseMap:
    sparse = SparseMap({}, {})
    for image in sorted(map(model.image, model.reg_image_ids()), key=lambda image: image.name):
        place, pose = int(Path(image.name).stem), np.vstack([image.cam_from_world().matrix(), [0, 0, 0, 1]])
        points = np.reshape([model.point3D(x.point3D_id).xyz for x in image.get_observation_points2D()], (-1, 3))
        sparse.poses[place], sparse.points[place] = pose, points @ pose[:3, :3].T + pose[:3, 3]
    if sparse.turn >= LEAST_TURN:
        sparse.lens = _free_lens(model, camera)
    return sparse


def _free_lens(model: Any, camera: Camera) -> Camera:
    (found,) = model.cameras.values()
    _adjust_bundle(model, with_distortion=True)
    focal, cx, cy, k1 = found.params.tolist()
    if abs(k1) * (camera.width / 2 / focal) ** 2 < STRAIGHT_ENOUGH:  # it would only trade against the focal length
        found.params = [focal, cx, cy, 0]
        _adjust_bundle(model, with_distortion=False)
        focal, cx, cy, k1 = found.params.tolist()
    return replace(camera, fx=focal, fy=focal * camera.fy / camera.fx, distortion=(k1, 0, 0, 0))


def _adjust_bundle(model: Any, with_distortion: bool) -> None:
    options = pycolmap.BundleAdjustmentOptions(print_summary=False, refine_extra_params=with_distortion)
    options.ceres.loss_function_type = pycolmap.LossFunctionType.CAUCHY
    options.ceres.solver_options.num_threads = 1
    options.ceres.solver_options.max_num_iterations = 20
    problem = pycolmap.BundleAdjustmentConfig()
    for image in model.reg_image_ids():
        problem.add_image(image)
    problem.fix_gauge(pycolmap.BundleAdjustmentGauge.TWO_CAMS_FROM_WORLD)
    pycolmap.create_default_bundle_adjuster(options, problem, model).solve()
