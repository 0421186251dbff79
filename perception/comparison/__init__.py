"""Several runs side by side: their settings, scores and curves."""
