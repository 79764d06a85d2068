"""Artifacts: the folders that tasks leave, and the small references that they pass on."""

import os
import shutil
import threading
import uuid
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from pydantic import BaseModel

from foldwise.files import folder_digests, text_digest
from foldwise.models.fitting import Fold
from foldwise.settings import Reading
from foldwise.tables.dataset import Dataset
from foldwise.tables.folds import Folds
from foldwise.tables.sources import RawTable, read_unchanged


class Reference(BaseModel, frozen=True):
    """Only the digest enters a cache key, so equal content hits wherever it lies."""

    path: Path
    digest: str


class Source(Reference, frozen=True):
    """A user's table."""

    def read(self, reading: Reading, expected: list[str]) -> RawTable:
        return read_unchanged(self.path, self.digest, reading, expected)


class Artifact(Reference, frozen=True):
    is_partial: bool = False

    def verify(self) -> None:
        os.utime(self.path)  # Marks it as in use, for pruning.
        if self.is_partial or _digest(self.path) != self.digest:
            raise ValueError(f"{self.path} is damaged or incomplete")


class FoldRef(BaseModel, frozen=True):
    """One fold of a dataset. Index None stands for all rows."""

    dataset: Artifact
    folds: Artifact
    index: int | None
    seed: int

    def __str__(self) -> str:
        return "all rows" if self.index is None else f"fold {self.index + 1}"

    def open(self) -> Fold:
        return Fold(open_dataset(self.dataset), Folds.load(self.folds.path), self.index, self.seed)


def write_artifact(cache: Path, save: Callable[[Path], object]) -> Artifact:
    """Every write has a folder of its own, and nothing refers to it until it is complete."""
    folder = cache / "artifacts" / uuid.uuid4().hex
    folder.mkdir(parents=True)
    try:
        save(folder)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return Artifact(path=folder, digest=_digest(folder))


_dataset_lock = threading.Lock()
_load_dataset = lru_cache(maxsize=1)(Dataset.load)


def open_dataset(artifact: Artifact) -> Dataset:
    """Tasks in one process share one copy of the table."""
    with _dataset_lock:
        return _load_dataset(artifact.path)


def forget_dataset() -> None:
    _load_dataset.cache_clear()


def _digest(folder: Path) -> str:
    return text_digest(repr(folder_digests(folder)))
