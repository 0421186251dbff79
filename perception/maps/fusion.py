"""Laying a clip's segments end to end, into one path and one cloud."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from perception.maps.cloud import VoxelCloud
from perception.maps.odometry import follow
from perception.maps.scale import in_metres
from perception.maps.scenery import Observer
from perception.maps.trajectory import Trajectory


def build_map(frames: Iterable[NDArray[np.uint8]], observer: Observer, cloud: VoxelCloud) -> Trajectory:
    """Fills `cloud`, and returns the path. Where tracking is lost, both go on from the last pose that is known."""
    poses, is_lost, is_scaled = [np.eye(4)], [False], [False]
    for segment in in_metres(follow(frames, observer), observer.camera.mount_height):
        cloud.add(segment.points, segment.colours, segment.labels, poses[-1])
        poses += list(poses[-1] @ segment.poses)
        is_lost += segment.is_lost.tolist()
        is_scaled += [segment.is_scaled_by_height] * len(segment.poses)
        if is_lost[-1]:  # what follows lies somewhere else
            cloud.flush()
    cloud.flush()
    return Trajectory(np.array(poses), np.array(is_lost), np.array(is_scaled))
