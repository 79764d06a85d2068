"""Artifacts: the folders that tasks leave, and the small references that they pass on."""

import os
import shutil
import tempfile
import threading
import uuid
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from foldwise import s3
from foldwise.files import folder_digest
from foldwise.jobs.cache import Cache
from foldwise.models.fitting import Fold
from foldwise.settings import Reading
from foldwise.tables.dataset import Dataset
from foldwise.tables.folds import Folds
from foldwise.tables.locations import unchanged
from foldwise.tables.sources import RawTable, read_table
from foldwise.workspace import workspace


class Digested(BaseModel, frozen=True):
    """Only the digest enters a cache key, so equal content hits wherever it lies."""

    digest: str


class Reference(Digested, frozen=True):
    path: Path


class Source(Reference, frozen=True):
    """A user's table."""

    def read(self, reading: Reading, expected: list[str]) -> RawTable:
        with unchanged(self.path, self.digest):
            return read_table(self.path, reading, expected)


class Artifact(Digested, frozen=True):
    """`location` is a folder or a prefix on S3, of which each machine then keeps a copy."""

    location: str
    is_partial: bool = False

    @property
    def path(self) -> Path:
        if not s3.is_url(self.location):
            return Path(self.location)
        with _copying:
            if not (self._copy in _checked and self._copy.exists()):
                if not (self._copy.exists() and folder_digest(self._copy) == self.digest):
                    self._download()
                _checked.add(self._copy)
            os.utime(self._copy)
        return self._copy

    def verify(self) -> None:
        if self.is_partial:
            raise ValueError(f"{self.location} is incomplete")
        if s3.is_url(self.location):  # Not our copy: other machines will need the original.
            self._download()
            return
        os.utime(self.location)  # Marks it as in use, for pruning.
        self._require_digest(Path(self.location))

    @property
    def _copy(self) -> Path:
        return workspace().cache / "artifacts" / self.location.rpartition("/")[2]

    def _download(self) -> None:
        self._copy.parent.mkdir(exist_ok=True)
        # Named so that a prune takes it, if this process is killed.
        with tempfile.TemporaryDirectory(prefix=self._copy.name, dir=self._copy.parent) as scratch:
            fetched = s3.download(self.location, Path(scratch))
            self._require_digest(fetched)
            if self._copy.exists() and folder_digest(self._copy) != self.digest:
                shutil.rmtree(self._copy)
            try:
                fetched.rename(self._copy)
            except OSError:  # It is there already, and may be in use.
                os.utime(self._copy)

    def _require_digest(self, folder: Path) -> None:
        if folder_digest(folder) != self.digest:
            raise OSError(f"{self.location} is damaged. A rerun will make it again.")


class FoldRef(BaseModel, frozen=True):
    """One fold of a dataset. Index None stands for all rows."""

    dataset: Artifact
    folds: Artifact
    index: int | None
    seed: int

    def __str__(self) -> str:
        return "all rows" if self.index is None else f"fold {self.index + 1}"

    def numbered(self, index: int | None) -> Self:
        return self.model_copy(update={"index": index})

    def open(self) -> Fold:
        return Fold(open_dataset(self.dataset), Folds.load(self.folds.path), self.index, self.seed)


def write_artifact(cache: Cache, save: Callable[[Path], object]) -> Artifact:
    """Every write has a folder of its own, and nothing refers to it until it is complete."""
    folder = cache.local / "artifacts" / uuid.uuid4().hex
    folder.mkdir(parents=True)
    try:
        save(folder)
        return Artifact(location=cache.publish(folder), digest=folder_digest(folder))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


_copying, _loading = threading.Lock(), threading.Lock()
_checked: set[Path] = set()


@lru_cache(maxsize=1)
def _load_dataset(artifact: Artifact) -> Dataset:
    return Dataset.load(artifact.path)


def open_dataset(artifact: Artifact) -> Dataset:
    """Tasks in one process share one copy of the table."""
    with _loading:
        return _load_dataset(artifact)


def forget_dataset() -> None:
    _load_dataset.cache_clear()
