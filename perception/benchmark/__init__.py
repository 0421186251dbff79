"""Speed and memory of the code that training runs, as ratios to a yardstick."""
