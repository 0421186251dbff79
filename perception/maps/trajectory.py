"""The camera's path, and the two formats in which odometry benchmarks read one."""

from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation


@dataclass(frozen=True)
class Trajectory:
    poses: NDArray[np.float64]
    """From each frame's camera to the first frame's, in metres, (F, 4, 4)."""
    is_lost: NDArray[np.bool_]
    """(F,). Such a frame repeats the pose before it."""
    is_scaled_by_height: NDArray[np.bool_]
    """(F,). Whether the step to a frame has its metres from the camera's height, and not only from the network."""

    @property
    def places(self) -> NDArray[np.float64]:
        return self.poses[:, :3, 3]

    @property
    def steps(self) -> NDArray[np.float64]:
        """Metres from the frame before, (F,)."""
        return np.linalg.norm(np.diff(self.places, axis=0, prepend=self.places[:1]), axis=1)

    @property
    def length(self) -> float:
        return float(self.steps.sum())

    @property
    def gaps(self) -> list[list[int]]:
        """The first and the last frame of each run of lost ones."""
        edges = np.flatnonzero(np.diff(self.is_lost, prepend=False, append=False))
        return (edges.reshape(-1, 2) - (0, 1)).tolist()

    def write_kitti(self, file: BinaryIO) -> None:
        """A line a frame: the pose's upper three rows."""
        np.savetxt(file, self.poses[:, :3].reshape(-1, 12), "%.9f")

    def write_tum(self, file: BinaryIO, times: NDArray) -> None:
        """A line a frame: its time, its place, and its rotation as a quaternion."""
        rows = np.column_stack([times, self.places, Rotation.from_matrix(self.poses[:, :3, :3]).as_quat()])
        np.savetxt(file, rows, ["%.6f"] * 4 + ["%.9f"] * 4, header="timestamp tx ty tz qx qy qz qw")
