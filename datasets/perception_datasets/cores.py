"""How many CPU cores this process may use, which under a scheduler is fewer than the machine has."""

import os
import sys

import psutil


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def cores_per_rank() -> int:
    """The share of each of the processes that a launcher has started on this machine."""
    return max(usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)


def idle_cores() -> int:
    """Of those that this process may use, how many other jobs leave free just now; at least 1."""
    percents = psutil.cpu_percent(interval=0.25, percpu=True)
    cores = os.sched_getaffinity(0) if sys.platform == "linux" else range(len(percents))
    allowed = [percent for core, percent in enumerate(percents) if core in cores] or percents
    return max(len(allowed) - round(sum(allowed) / 100), 1)
