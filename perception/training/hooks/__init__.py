"""What happens around the steps: guards, inspection, logging, signals and saving."""
