"""What a result depends on besides data and settings: our code and our libraries."""

import sys
from functools import cache
from importlib import metadata
from pathlib import Path

from foldwise import __version__
from foldwise.files import file_digest, text_digest

LIBRARIES = (
    "clevercsv", "jinja2", "lightgbm", "matplotlib", "numpy", "optuna", "pandas", "pyarrow",
    "pydantic", "python-calamine", "scikit-learn", "scipy", "xgboost", "xgboost-cpu",
)  # fmt: skip


@cache
def library_versions() -> dict[str, str]:
    found = {"foldwise": __version__, "python": "{}.{}".format(*sys.version_info)}
    for name in LIBRARIES:
        for distribution in metadata.distributions(name=name):
            found.setdefault(name, distribution.version)
    return found


def installation() -> dict[str, str]:
    """What two machines must share in order to share a run."""
    prefect = {name: metadata.version(name) for name in ("prefect", "prefect-dask")}
    return library_versions() | prefect | {"foldwise": code_digest()}


@cache
def code_digest() -> str:
    """Every source file counts, so that no edit to a helper can be missed."""
    package = Path(__file__).parent
    # In a checkout `flows` and `tasks` are links, which `rglob` would not follow.
    files = [file for depth in ("*", "*/*") for file in package.glob(depth)]
    sources = sorted(file for file in files if file.suffix in (".py", ".html"))
    return text_digest(repr([(file.name, file_digest(file)) for file in sources]))
