"""What happens around the steps: guards, inspection, scoring, logging, signals and saving."""
