"""The folder that holds a user's cache, model registry and Prefect database."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from foldwise.errors import DISK_FULL, InputError


@dataclass(frozen=True)
class Workspace:
    root: Path

    def _folder(self, name: str) -> Path:
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.root / name).mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            if error.errno in DISK_FULL:
                raise
            raise InputError(
                f"Cannot use {self.root} as the workspace: {error.strerror}. Set FOLDWISE_HOME."
            ) from None
        return self.root / name

    @property
    def is_full(self) -> bool:
        return self.root.exists() and shutil.disk_usage(self.root).free < 2**20

    @property
    def cache(self) -> Path:
        return self._folder("cache")

    @property
    def registry(self) -> Path:
        return self.root / "registry"

    @property
    def processes(self) -> Path:
        return self._folder("processes")

    @property
    def prefect(self) -> Path:
        return self._folder("prefect")


def workspace() -> Workspace:
    root = os.environ.get("FOLDWISE_HOME") or user_data_path("foldwise", appauthor=False)
    return Workspace(Path(root).expanduser().resolve())
