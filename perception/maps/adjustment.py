"""Bundle adjustment of a few frames against a keyframe, with the network's depth as a prior on each point."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.spatial.transform import Rotation

from perception_datasets import Camera

MATCH_ERROR, DEPTH_ERROR = 0.4, 0.15
"""The usual errors: of a match in pixels, and of the network in log depth."""
STEPS = 12


def adjust(poses: NDArray, points: NDArray, matches: NDArray, camera: Camera) -> tuple[NDArray, NDArray[np.bool_]]:
    """Better `poses` (V, 4, 4) from the keyframe to the frames, and which of the `matches` agree with them, (V, N).

    `points` (N, 4) are the keyframe's rays and inverse depths. `matches` (V, N, 2) are their pixels in the frames, or
    NaN. The steps are Gauss-Newton's with Cauchy weights, and a Schur complement eliminates the log inverse depths.
    """
    focal, is_found = np.array([camera.fx, camera.fy]) / MATCH_ERROR, np.isfinite(matches[..., 0])
    seen = np.nan_to_num(matches - (camera.cx, camera.cy)) / (camera.fx, camera.fy)
    change = np.zeros(len(points))
    for _ in range(STEPS):
        closeness = points[:, 3:] * np.exp(change)[:, None]
        shift = closeness * poses[:, None, :3, 3]
        moved = points[:, :3] @ poses[:, :3, :3].mT + shift
        depth = moved[..., 2:].clip(1e-3)
        landed = moved[..., :2] / depth
        residual = focal * (landed - seen)

        # The residual's derivatives: (V, N, 2, 3), then by rotation and translation (V, N, 2, 6), and (V, N, 2).
        by_point = (np.eye(2, 3) - landed[..., None] * (0, 0, 1)) * (focal / depth)[..., None]
        by_pose = np.concatenate([np.cross(moved[:, :, None], by_point), by_point * closeness[..., None]], -1)
        by_depth = np.einsum("vnij,vnj->vni", by_point, shift)

        error = np.linalg.norm(residual, axis=-1)
        weight = is_found / (1 + (error / max(2 * np.median(error[is_found]), 1)) ** 2)
        prior = 1 / (DEPTH_ERROR**2 + change**2 / 4)
        weighted = weight[..., None, None] * by_pose
        coupling = np.einsum("vnij,vni->nvj", weighted, by_depth).reshape(len(points), -1)
        curvature = np.einsum("vn,vni,vni->n", weight, by_depth, by_depth) + prior
        slope = np.einsum("vn,vni,vni->n", weight, by_depth, residual) + prior * change
        hessian = block_diag(*(weighted.reshape(len(poses), -1, 6).mT @ by_pose.reshape(len(poses), -1, 6)))
        gradient = np.einsum("vnij,vni->vj", weighted, residual).ravel()

        eliminated = coupling.T / curvature
        step = -np.linalg.lstsq(hessian - eliminated @ coupling, gradient - eliminated @ slope)[0]
        change = (change - (slope + coupling @ step) / curvature).clip(-2, 2)
        poses = np.array([motion(each[:3], each[3:]) for each in step.reshape(-1, 6)]) @ poses
    return poses, is_found & (error < 2.5) & (np.abs(change) < 5 * DEPTH_ERROR)


def motion(turn: NDArray | tuple[float, ...], shift: NDArray | tuple[float, ...]) -> NDArray[np.float64]:
    """A pose from an axis-angle in radians and a translation."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(turn).as_matrix(), shift
    return pose
