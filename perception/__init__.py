"""Semantic labels and metric depth for several real domains, trained with no real label."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Prediction", "Predictor"]

if TYPE_CHECKING:
    from perception.inference.predictor import Prediction, Predictor
else:

    def __getattr__(name: str) -> type:
        """On first use, so that reading a config does not import PyTorch."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("perception.inference.predictor"), name)
