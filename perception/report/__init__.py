"""One self-contained HTML page about a run: scores, pictures, health signals and curves."""
