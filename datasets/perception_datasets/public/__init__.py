"""Readers of public datasets, in the folders of their official downloads."""
