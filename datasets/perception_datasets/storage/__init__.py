"""Decoded frames in HDF5: the frame store behind every cache, and packs."""
