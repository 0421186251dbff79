"""How many CPU cores this process may use, which under a scheduler is fewer than the machine has."""

import os
import sys


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def cores_per_rank() -> int:
    """The share of each of the processes that a launcher has started on this machine."""
    return max(usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)
