"""From a table with a yes/no outcome to a classifier whose score can be believed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from foldwise.errors import InputError

if TYPE_CHECKING:
    from pathlib import Path

    from foldwise.models.saved import Model

__version__ = "0.1.0"
__all__ = ["InputError", "__version__", "load_model"]


def load_model(path: str | Path) -> Model:
    """Open a model folder, or a champion. It imports no Prefect and runs no stored code."""
    from foldwise.jobs.registry import find_model
    from foldwise.models.saved import open_model

    return open_model(find_model(path))
