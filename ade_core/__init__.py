"""Scoring posts for adverse drug events."""

from typing import TYPE_CHECKING

from ade_core.errors import UserError

if TYPE_CHECKING:
    from ade_core.classifier import Classifier, Prediction

__all__ = ["Classifier", "Prediction", "UserError"]


def __getattr__(name: str) -> object:
    # Importing torch takes seconds, which help and refusals of bad input need not wait for.
    if name in __all__:
        from ade_core import classifier

        return getattr(classifier, name)
    raise AttributeError(name)
