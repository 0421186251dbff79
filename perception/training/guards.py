"""Stops a run that has diverged or collapsed. It reads only scalars that all ranks share, so they act as one."""

import math
from dataclasses import dataclass, field

from perception.config.run import Guards
from perception.errors import TrainingError

FLAT_DEPTH = 0.01
"""Depth has collapsed when its log varies less than this within an image. In a street it varies by about 1."""
ONE_CLASS = 0.98
"""Pseudo-labels have collapsed when one class has more than this share."""
WILD_MOTION = 100.0
"""Poses have diverged when the camera moves this many metres from one frame to the next."""


@dataclass
class Watch:
    limits: Guards
    streaks: dict[str, int] = field(default_factory=dict)
    """For each symptom, how many steps in a row have shown it. Part of the checkpoint."""

    @property
    def is_healthy(self) -> bool:
        return not any(self.streaks.values())

    def non_finite(self, step: int, scalars: dict[str, float]) -> str | None:
        """What makes this step unusable, if anything."""
        odd = [name for name, value in scalars.items() if not math.isfinite(value)]
        culprits = ", ".join([name for name in odd if name.startswith("loss_")] or odd)
        if self._streak("non-finite", bool(odd)) >= self.limits.max_skipped:
            raise TrainingError(
                f"Step {step}: {culprits} is not finite, as in the {self.limits.max_skipped - 1} skipped steps "
                "before it. Lower the rates or that weight, or check the domain's files with perception-check-data. "
                "The last checkpoint is intact."
            )
        return culprits or None

    def check_collapse(self, step: int, scalars: dict[str, float]) -> None:
        patience = self.limits.patience
        for key, value in scalars.items():
            name, _, stream = key.partition("/")
            if name == "depth_spread" and self._streak(key, value < FLAT_DEPTH) >= patience:
                raise TrainingError(
                    f"Step {step}: depth on {stream} has been constant for {patience} steps. Its sigmoid has "
                    "probably saturated: lower the rates or the sfm weight, and check that the video's camera moves."
                )
            if name == "metres_per_frame" and self._streak(key, value > WILD_MOTION) >= patience:
                raise TrainingError(
                    f"Step {step}: the poses of {stream} have been absurd for {patience} steps, so SfM teaches "
                    "nothing. Lower rates.terms, and do not freeze the pose network's BatchNorm."
                )
            if name == "pseudo_top_share" and self._streak(key, value > ONE_CLASS) >= patience:
                raise TrainingError(
                    f"Step {step}: the pseudo-labels of {stream} have been one class for {patience} steps. "
                    "Lengthen the warm-up or coast.refresh_every, or lower the pseudo_labels weight."
                )

    def _streak(self, symptom: str, present: bool) -> int:
        self.streaks[symptom] = self.streaks.get(symptom, 0) + 1 if present else 0
        return self.streaks[symptom]
