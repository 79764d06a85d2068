"""Cells as moments in UTC, and the calendar features that stand in for them."""

import re
import threading
import warnings
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from foldwise.arrays import Floats
from foldwise.errors import Ambiguous
from foldwise.tables.levels import decoded, distinct_texts
from foldwise.tables.numbers import MISSING_MARKS, Parsed

DAY = 86_400
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
# Three numbers with dots and a short year could be a version, unless they are padded.
DAY_AND_MONTH = re.compile(
    r"(?!\d\.\d+\.\d\d$|\d+\.\d\.\d\d$)(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d.\-/]),?(.*)"
)
YEAR_FIRST = re.compile(
    r"([12]\d{3}|9999)[-/.년年] ?(\d\d?)[-/.월月] ?(\d\d?)(?![\d\-/]|\.\d)[.일日]?(.*)"
)
CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?", re.IGNORECASE)
OTHER_DATES = re.compile(
    rf"(19|20)\d\d-(0[1-9]|1[0-2])$|\d{{8}}T\d{{4}}|([a-z]+,? )?"
    rf"(\d\d?(st|nd|rd|th)?[-/ ]?{MONTH}[-/, ]*\d\d|{MONTH} \d\d?(st|nd|rd|th)?,? .*\d{{4}})",
    re.IGNORECASE,
)
ZONE_HOURS = {"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8}
ZONE_HOURS |= {"PDT": -7, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "JST": 9, "KST": 9}
ZONE = re.compile(rf" ({'|'.join(ZONE_HOURS)})$")
_warnings_lock = threading.Lock()  # Columns are read side by side, and the filters are global.


def holds_dates(values: pa.ChunkedArray) -> bool:
    values = decoded(values)
    if pa.types.is_temporal(values.type):
        return not pa.types.is_duration(values.type)
    texts, _ = distinct_texts(values.drop_null()[:: max(1, len(values) // 5_000)])
    filled = [text.strip() for text in texts[:200] if text.strip() not in MISSING_MARKS]
    return sum(map(_looks_like_date, filled)) > 0.8 * len(filled)


def read_dates(
    values: pa.ChunkedArray, name: str, declared: str | None, trained: str | None = None
) -> Parsed:
    """Seconds since 1970. A time without a zone is taken as UTC."""
    values = decoded(values)
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        return Parsed(_seconds(values.to_numpy()))
    typed, positions = distinct_texts(values)
    texts = [text.strip() for text in typed]
    order = _day_month_order(texts, name, declared, trained)
    seconds = _parse([_year_first(text, order) for text in texts])
    counts = np.bincount(positions, minlength=len(texts))
    failed = (at for at in np.flatnonzero(np.isnan(seconds)) if texts[at] not in MISSING_MARKS)
    return Parsed(seconds[positions], Counter({texts[at]: int(counts[at]) for at in failed}), order)


def calendar_features(seconds: Floats) -> dict[str, Floats]:
    days = np.floor(seconds / DAY)
    dates = np.nan_to_num(days).astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    missing = days * 0
    return {
        "date": seconds / DAY,
        "month": months.astype(np.int64) % 12 + 1 + missing,
        "day": (dates - months).astype(np.int64) + 1 + missing,
        "weekday": (days + 3) % 7,
        "hour": (seconds - days * DAY) / 3_600,
    }


def _looks_like_date(text: str) -> bool:
    patterns = (YEAR_FIRST, DAY_AND_MONTH, OTHER_DATES)
    return any(pattern.match(text) for pattern in patterns) or bool(CLOCK.fullmatch(text))


def _day_month_order(
    texts: Sequence[str], name: str, declared: str | None, trained: str | None
) -> str | None:
    matches = [match for text in texts if (match := DAY_AND_MONTH.match(text))]
    if declared or not matches:
        return declared
    day_first = next((m[0] for m in matches if int(m[3]) <= 12 < int(m[1]) <= 31), None)
    month_first = next((m[0] for m in matches if int(m[1]) <= 12 < int(m[3]) <= 31), None)
    if day_first and month_first:
        problem = f"{day_first!r} has the day first but {month_first!r} the month"
    elif day_first or month_first:
        return "dmy" if day_first else "mdy"
    elif trained or all(int(m[1]) == int(m[3]) for m in matches):
        return trained
    else:
        example = next(m[0] for m in matches if int(m[1]) != int(m[3]))
        problem = f"{example!r} may have the day or the month first"
    raise Ambiguous(
        f"In column {name!r}, {problem}. Give --date-order dmy or mdy, or for codes --categorical."
    )


def _year_first(text: str, order: str | None) -> str:
    text = ZONE.sub(lambda zone: f"{ZONE_HOURS[zone[1]]:+03d}:00", text)
    if match := YEAR_FIRST.match(text):
        year, month, day, rest = match.groups()
    elif match := DAY_AND_MONTH.match(text):
        first, _, second, year, rest = match.groups()
        day, month = (first, second) if order == "dmy" else (second, first)
        if len(year) == 2:
            year = ("20" if int(year) < 69 else "19") + year
    elif CLOCK.fullmatch(text):
        return f"1970-01-01 {text}"
    else:
        return text if OTHER_DATES.match(text) else ""
    return f"{year}-{month:0>2}-{day:0>2}{rest}" if 0 < int(month) <= 12 else ""


def _parse(texts: Sequence[str]) -> Floats:
    """Tries the quick formats first: parsing cell by cell is a hundred times slower."""
    cells = np.array(texts, dtype=object)
    seconds = np.full(len(cells), np.nan)
    with _warnings_lock, warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        for attempt in ("ISO8601", None, "mixed"):
            left = np.isnan(seconds) & (cells != "")
            if left.any() and (form := attempt or guess_datetime_format(cells[left][0])):
                moments = pd.to_datetime(cells[left], format=form, utc=True, errors="coerce")
                seconds[left] = _seconds(moments.tz_localize(None).to_numpy())
    return seconds


def _seconds(moments: np.ndarray) -> Floats:
    since_1970 = moments.astype("datetime64[ms]") - np.datetime64(0, "ms")
    return np.asarray(since_1970 / np.timedelta64(1, "s"))
