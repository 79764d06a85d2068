"""From a table with a yes/no outcome to a classifier whose score can be believed."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from foldwise.errors import InputError

if TYPE_CHECKING:
    from pathlib import Path

    from foldwise.estimators.classifier import Classifier
    from foldwise.estimators.encoders import Crosses, TargetEncoder
    from foldwise.estimators.filtering import IQRFilter, rank_correlations

__version__ = "0.1.0"
__all__ = [
    "Classifier",
    "Crosses",
    "IQRFilter",
    "InputError",
    "TargetEncoder",
    "__version__",
    "load_model",
    "rank_correlations",
]
# Imported on first use, so that the command starts at once.
_MODULES = {
    "Classifier": "classifier",
    "Crosses": "encoders",
    "TargetEncoder": "encoders",
    "IQRFilter": "filtering",
    "rank_correlations": "filtering",
}


def load_model(path: str | Path, sort_classes: bool = False) -> Classifier:
    """Open a model folder, or a champion. It imports no Prefect and runs no stored code.

    A flow's model has the positive label second. scikit-learn's scorers need `sort_classes`.
    """
    from foldwise.estimators.classifier import Classifier
    from foldwise.jobs.registry import find_model
    from foldwise.models.saved import open_model

    return Classifier.of(open_model(find_model(path)), sort_classes)


if not TYPE_CHECKING:  # A checker would take any misspelt name for one of these.

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'foldwise' has no attribute {name!r}")
        return getattr(importlib.import_module(f"foldwise.estimators.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
