"""S3-compatible storage. Its address and keys come from the usual AWS variables and files only."""

import fnmatch
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

from foldwise.errors import ChangedWhileRead, InputError

SCHEME = "s3://"
REFUSALS = ("ACCESS_DENIED", "INVALID_ACCESS_KEY", "SIGNATURE_DOES_NOT", "NO_SUCH_BUCKET")


def is_url(location: str | Path) -> bool:
    return bool(re.match(r"[A-Za-z][\w+]+://", str(location)))


def checked_location(location: str) -> str:
    """No message repeats the address, which may hold a secret."""
    if is_url(location) and not location.startswith(SCHEME):
        raise InputError("give a path or an s3:// address; download anything else first")
    if is_url(location) and not re.fullmatch(r"s3://[\w.-]+(/(?!.*\?\w[\w-]*=).*)?", location):
        raise InputError(
            "write s3://BUCKET/KEY alone. Give keys in AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, and another server in AWS_ENDPOINT_URL"
        )
    return location


def checked_path(location: str) -> str:
    if is_url(location):
        raise InputError("give a local or shared path; only data and cache may be on S3")
    return location


def read_bytes(url: str) -> bytes:
    with _opened(url) as (store, key), store.open_input_stream(key, compression=None) as file:
        return bytes(file.read())


def write_bytes(url: str, content: bytes) -> None:
    with _opened(url) as (store, key), store.open_output_stream(key, compression=None) as file:
        file.write(content)


def upload(folder: Path, url: str) -> None:
    with _opened(url) as (store, key):
        for path in (one for one in folder.rglob("*") if one.is_file()):
            target = f"{key}/{path.relative_to(folder).as_posix()}"
            with path.open("rb") as file, store.open_output_stream(target, None) as stream:
                stream.upload(file, buffer_size=2**23)


def remove(url: str) -> None:
    with _opened(url) as (store, key):
        store.delete_file(key)


def download(url: str, folder: Path) -> Path:
    """Copy an object, a prefix, or all that a glob may match. Returns the same under `folder`."""
    from pyarrow.fs import FileSelector, FileType

    with _opened(url) as (store, key):
        if store.get_file_info(key).type == FileType.File:
            root, keys = key.rpartition("/")[0], [key]
        else:
            fixed = re.split(r"[*?\[]", key)[0]
            root = key if fixed == key else fixed.rpartition("/")[0]
            found = store.get_file_info(FileSelector(root, allow_not_found=True, recursive=True))
            pattern = "*" if fixed == key else key.replace("**/", "*")
            keys = [i.path for i in found if i.is_file and fnmatch.fnmatchcase(i.path, pattern)]
        if not keys:
            raise InputError(f"There is nothing at {url}.")
        folder /= PurePosixPath(root).name
        for one in keys:
            _download_file(store, one, _inside(folder, one.removeprefix(f"{root}/")))
    return folder / key.removeprefix(root).lstrip("/")


def _inside(folder: Path, name: str) -> Path:
    if not (folder / name).resolve().is_relative_to(folder.resolve()):
        raise InputError(f"The object name {name!r} leads out of its prefix.")
    return folder / name


def _download_file(store: Any, key: str, path: Path) -> None:
    """An object is read in several requests, and may be replaced between them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with store.open_input_file(key) as source, path.open("wb") as file:
        version = source.metadata().get("ETag")
        while piece := source.read(2**25):
            file.write(piece)
    with store.open_input_file(key) as source:
        if source.metadata().get("ETag") != version:
            raise ChangedWhileRead(f"{SCHEME}{key}")


@contextmanager
def _opened(url: str) -> Iterator[tuple[Any, str]]:
    key = checked_location(url).removeprefix(SCHEME).strip("/")
    access = sorted(item for item in os.environ.items() if item[0].startswith("AWS_"))
    try:
        yield _store(key.partition("/")[0], tuple(access)), key
    except OSError as error:
        if any(refusal in str(error) for refusal in REFUSALS):
            raise InputError(
                f"{url} is refused: {error}. Check the bucket's name and the AWS_ variables."
            ) from None
        raise


@lru_cache(maxsize=8)
def _store(bucket: str, _access: object) -> Any:
    """It keeps the keys that it was made with, so changed variables need a new one."""
    from pyarrow.fs import FileSystem

    return FileSystem.from_uri(SCHEME + bucket)[0]
