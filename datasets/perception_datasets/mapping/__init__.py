"""Structure from motion with COLMAP: camera poses and sparse points from stretches of video."""
