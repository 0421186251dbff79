"""Run folders: what they hold, and how it is read and written."""

from perception.runs.folder import (
    BASE,
    BEFORE,
    CHECKPOINT,
    CONFIG,
    INPUTS,
    LAUNCHES,
    MODEL,
    REPORT,
    RUNS,
    SEEN,
    find_run,
    is_shared,
    newest_run,
    require_log,
    run_config,
)
from perception.runs.tensors import load_into, load_notes, load_tensors, save_tensors
# ruff: noqa: F401 (these are the folder's interface)
