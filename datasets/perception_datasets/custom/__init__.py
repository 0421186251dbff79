"""Readers of a user's own clips, photos and labelled folders."""
