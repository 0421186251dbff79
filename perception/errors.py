"""Why a run stops although its inputs are in order."""

NOT_FINITE = "The network's output is not finite: its run has diverged."


class TrainingError(Exception):
    """Training has diverged, collapsed or cannot be saved. The message is the diagnosis."""


class Stalled(Exception):
    """A rank no longer answers. So, unlike the other errors, this one cannot be shared among the ranks."""
