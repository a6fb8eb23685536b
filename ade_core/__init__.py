"""Finding adverse drug events in posts, and marking drugs, diseases and effects."""

from importlib import import_module
from typing import TYPE_CHECKING

from ade_core.errors import UserError

if TYPE_CHECKING:
    from ade_core.classifier import Classifier
    from ade_core.prediction import Prediction
    from ade_core.spans import Span
    from ade_core.tagger import Tagger, Tagging

__all__ = ["Classifier", "Prediction", "Span", "Tagger", "Tagging", "UserError"]
_MODULES = {
    "Classifier": "classifier",
    "Prediction": "prediction",
    "Span": "spans",
    "Tagger": "tagger",
    "Tagging": "tagger",
}


def __getattr__(name: str) -> object:
    # Importing torch takes seconds, which help and refusals of bad input need not wait for.
    if name in _MODULES:
        return getattr(import_module(f"ade_core.{_MODULES[name]}"), name)
    raise AttributeError(name)
