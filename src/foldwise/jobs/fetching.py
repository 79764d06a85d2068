"""A table as local files, wherever it lies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from foldwise import s3
from foldwise.jobs.pruning import using
from foldwise.workspace import workspace


@contextmanager
def fetched(data: str) -> Iterator[Path]:
    """A table on S3 is copied afresh each time, so that a stale one is never read."""
    if not s3.is_url(data):
        yield Path(data).expanduser()
        return
    with using(workspace().cache) as scratch:
        yield s3.download(data, scratch)
