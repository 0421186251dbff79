"""Poses, warping and direct image alignment, always in float32."""
