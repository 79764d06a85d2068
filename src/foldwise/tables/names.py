"""Finding a column by the name that a user typed."""

import re
import unicodedata
from collections.abc import Collection

from foldwise.errors import InputError, suggestion


def clean_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip()


def numbered_name(position: int) -> str:
    return f"column_{position + 1}"


def loose_name(name: str) -> str:
    return re.sub(r"[\s_]+", "", clean_name(name).casefold())


def match_column(name: str, columns: Collection[str]) -> str | None:
    """The column of that name, or else the only one that differs just in case and spacing."""
    if name in columns:
        return name
    wanted = {loose_name(name), loose_name(f"column_{name}")}
    close = [column for column in columns if loose_name(column) in wanted]
    return close[0] if len(close) == 1 else None


def find_column(name: str, columns: Collection[str], flag: str) -> str:
    if (column := match_column(name, columns)) is None:
        raise InputError(f"{flag}: there is no column {name!r}. {suggestion(name, columns)}")
    return column
