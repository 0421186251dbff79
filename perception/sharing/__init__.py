"""A run as a small folder with a model card, which holds nothing of the machine that it was trained on."""
