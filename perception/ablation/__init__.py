"""Variants of one recipe, trained over seeds and scored side by side."""
