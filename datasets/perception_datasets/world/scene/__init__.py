"""Laying out a street, its traffic and the camera's path."""
