"""Content digests, and writes that appear whole or not at all."""

import glob
import hashlib
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import xxhash
from filelock import FileLock

from foldwise.errors import DISK_FULL, InputError

LOCK, OLD = ".writing", ".replaced"


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def folder_digests(folder: Path) -> dict[str, str]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): file_digest(path) for path in files}


def folder_digest(folder: Path) -> str:
    return text_digest(repr(folder_digests(folder)))


def text_digest(text: str) -> str:
    return bytes_digest(text.encode("utf-8", "surrogateescape"))


def bytes_digest(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)


def copy(source: Path, target: Path) -> None:
    """A file or a folder. `shutil.copytree` would hide the cause of a failure, a full disk too."""
    if source.is_dir():
        target.mkdir()
        for child in source.iterdir():
            copy(child, target / child.name)
    else:
        shutil.copyfile(source, target)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        if error.errno in DISK_FULL:
            raise
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path for a file or folder, which takes `path`'s place if all goes well."""
    make_folder(path.parent)
    _clear_dead_drafts(path)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft")
    scratch.mkdir()
    draft = scratch / path.name
    try:
        with FileLock(scratch / LOCK):
            yield draft
            if draft.is_dir() and path.is_dir():
                path.rename(scratch / OLD)
            draft.replace(path)
    finally:
        _clear(scratch, path)


def _clear(scratch: Path, path: Path) -> None:
    """A folder is replaced in two steps. If only the first was taken, it is undone."""
    if (scratch / OLD).exists() and not path.exists():
        (scratch / OLD).rename(path)
    shutil.rmtree(scratch, ignore_errors=True)


def _clear_dead_drafts(path: Path) -> None:
    """Those of a killed process. A draft is begun only once its writer holds the lock."""
    for scratch in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.draft"):
        with suppress(OSError):  # It is locked, or has just gone.
            if any(one.name != LOCK for one in scratch.iterdir()):
                with FileLock(scratch / LOCK, timeout=0):
                    pass
                _clear(scratch, path)
