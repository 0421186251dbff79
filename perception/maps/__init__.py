"""From a clip to the camera's path and one labelled point cloud, in metres."""
