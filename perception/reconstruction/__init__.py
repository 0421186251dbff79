"""Depth in metres from a target's own video, by structure from motion and the camera's height over the road."""
