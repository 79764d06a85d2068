"""Keeping the cache under its cap, least recently used first, and clear of running flows."""

import contextlib
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from foldwise.errors import InputError

DEFAULT_CAP_GB = 10.0
OUR_NAMES = "[0-9a-f]" * 32


@dataclass(frozen=True)
class Stored:
    folder: Path
    last_used: float
    size: int


def cap_bytes() -> float:
    text = os.environ.get("FOLDWISE_CACHE_GB") or str(DEFAULT_CAP_GB)
    if not re.fullmatch(r"\d*\.?\d+", text):
        raise InputError(f"FOLDWISE_CACHE_GB must be a number of gigabytes, not {text!r}.")
    return float(text) * 1e9


def stored_artifacts(cache: Path) -> list[Stored]:
    found = []
    # By name, as a cache in a folder of the user's may lie beside their own files.
    for folder in (cache / "artifacts").glob(f"{OUR_NAMES}*"):
        with contextlib.suppress(FileNotFoundError):  # A failed task has just cleared it away.
            size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
            found.append(Stored(folder, folder.stat().st_mtime, size))
    return found


@contextlib.contextmanager
def using(cache: Path) -> Iterator[Path]:
    """While inside, no prune takes an artifact that was made or hit since entering.

    Yields a scratch folder, which the next prune clears away if this process is killed.
    """
    lock = FileLock(cache / "runs" / f"{uuid.uuid4().hex}.lock")
    with FileLock(cache / "prune.lock"):
        lock.acquire()
        Path(lock.lock_file).with_suffix(".started").touch()
    scratch = Path(lock.lock_file).with_suffix("")
    try:
        scratch.mkdir()
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        lock.release()


def prune(cache: Path, keep_bytes: float) -> list[Stored]:
    """Returns what was removed."""
    with FileLock(cache / "prune.lock"):
        needed_since = min(_starts_of_running_flows(cache), default=float("inf"))
        stored = sorted(stored_artifacts(cache), key=lambda one: one.last_used)
        excess, removed = sum(one.size for one in stored) - keep_bytes, []
        for one in stored:
            if excess > 0 and (gone := _claim(one.folder, needed_since)):
                shutil.rmtree(gone, ignore_errors=True)
                excess -= one.size
                removed.append(one)
        if removed:
            _forget(cache, {one.folder.name for one in removed})
    return removed


def _claim(folder: Path, needed_since: float) -> Path | None:
    """A flow touches an artifact before it checks it, so look again once it is moved."""
    with contextlib.suppress(FileNotFoundError):
        if folder.stat().st_mtime < needed_since:
            moved = folder.rename(folder.with_suffix(".pruned"))
            if moved.stat().st_mtime < needed_since:
                return moved
            moved.rename(folder)
    return None


def _starts_of_running_flows(cache: Path) -> Iterator[float]:
    for marker in (cache / "runs").glob(f"{OUR_NAMES}.started"):
        try:
            with FileLock(marker.with_suffix(".lock"), timeout=0):
                shutil.rmtree(marker.with_suffix(""), ignore_errors=True)
                marker.unlink()
            marker.with_suffix(".lock").unlink(missing_ok=True)
        except Timeout:
            yield marker.stat().st_mtime


def _forget(cache: Path, folders: set[str]) -> None:
    """Prefect's records of the removed artifacts."""
    for record in (cache / "results").glob(OUR_NAMES):
        with contextlib.suppress(FileNotFoundError):
            if folders.intersection(
                re.findall(r"[0-9a-f]{32}", record.read_text("utf-8", "replace"))
            ):
                record.unlink()
