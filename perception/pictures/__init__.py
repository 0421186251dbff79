"""Labels and depth as pictures for people to look at."""
