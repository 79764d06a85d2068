"""What a column is: number, category, date, ID or constant."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from foldwise.arrays import Floats
from foldwise.errors import InputError, listed
from foldwise.findings import Finding, finding
from foldwise.settings import Reading, Roles
from foldwise.tables.dates import calendar_features, holds_dates, read_dates
from foldwise.tables.levels import decoded, factorize, is_text
from foldwise.tables.numbers import NumberReader, Parsed
from foldwise.tables.schema import Column, Kind, unreadable_values

ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|nbr|no|index|row|rownumber|unnamed: 0)$|^id[\W_])"
    r"|[a-z](Id|ID)$"
)
EXACT_INTEGERS = 2.0**53
FEW_VALUES = 20


@dataclass(frozen=True)
class Inferred:
    """`cells` holds parsed values or level codes, which even an ID keeps for the screens."""

    column: Column
    cells: NDArray[Any] = field(default_factory=lambda: np.empty(0))
    levels: pa.Array | None = None
    findings: list[Finding] = field(default_factory=list)


def infer_column(name: str, reader: NumberReader, reading: Reading, roles: Roles) -> Inferred:
    values = reader.table[name]
    may_be_id = name not in roles.keep + roles.numeric + roles.categorical
    if name in roles.numeric:
        parsed = reader.read(name)
        if parsed.unreadable and np.isnan(parsed.values).all():
            examples = listed(parsed.unreadable, most=3)
            raise InputError(f"--numeric: {name!r} holds no numbers, but {examples}.")
        return _number(name, parsed, may_be_id=False, may_be_category=False)
    if name not in roles.categorical:
        if reader.share_of_numbers(name) >= 0.5:
            parsed = reader.read(name)
            if _is_quantity(parsed) and not (
                _is_whole(parsed.values) and _has_leading_zeros(values)
            ):
                return _number(name, parsed, may_be_id, may_be_category=True)
        if holds_dates(values):
            parsed = read_dates(values, name, reading.date_order)
            if parsed.unreadable.total() <= 0.2 * len(values):
                return _date(name, parsed)
    return _category(name, values, may_be_id)


def is_named_like_id(name: str) -> bool:
    return bool(ID_NAME.search(name))


def _distinct(values: Floats) -> Floats:
    return np.asarray(pc.unique(pa.array(values[~np.isnan(values)] + 0.0)))


def _is_whole(values: Floats) -> bool:
    return not (np.abs(values - np.round(values)) > 0).any()


def _varies(values: Floats) -> bool:
    missing = np.isnan(values)
    return not missing.all() if missing.any() else bool(values.min() < values.max())


def _is_quantity(parsed: Parsed) -> bool:
    """False for codes that only look like numbers: very long ones, or a mix such as 250 and V57."""
    sizes = np.abs(parsed.values[~np.isnan(parsed.values)])
    if len(sizes) and (sizes > EXACT_INTEGERS).mean() > 0.5 and sizes.max() < 1e25:
        return False
    words = {text: n for text, n in parsed.unreadable.items() if not _is_overflow(text)}
    if sum(words.values()) <= max(1, 0.002 * len(sizes)):
        return True
    distinct = len(_distinct(parsed.values))
    is_code_list = len(words) > 5 and distinct < 0.2 * len(sizes)
    return sum(words.values()) < len(sizes) and distinct > FEW_VALUES and not is_code_list


def _is_overflow(text: str) -> bool:
    return bool(re.fullmatch(r"(?i)[+-]?(inf(inity)?|[\d.]+e\+\d+)", text))


def _has_leading_zeros(values: pa.ChunkedArray) -> bool:
    values = decoded(values)
    if not is_text(values):
        return False
    whole = values.filter(pc.ascii_is_decimal(pc.ascii_trim_whitespace(values)))
    return bool(pc.any(pc.match_substring_regex(whole, r"^\s*0\d")).as_py())


def _is_serial(name: str, values: Floats, distinct: Floats) -> bool:
    """Whole numbers that name rows. Copies of rows may repeat them."""
    if is_named_like_id(name) and len(distinct) > max(FEW_VALUES, 0.4 * len(values)):
        return True
    if len(distinct) < max(FEW_VALUES, 0.45 * len(values)):
        return False
    repeats = np.unique(values, return_counts=True)[1]
    if (repeats == np.median(repeats)).mean() < 0.9:
        return False
    steps = np.diff(distinct)  # `distinct` is in order of first appearance.
    is_dense = np.ptp(distinct) < 2 * len(distinct)
    return bool(is_dense or (steps > 0).all() or (steps < 0).all())


def _is_code(name: str, values: Floats) -> bool:
    """Codes are scattered, and how common one is says nothing of how common the next is."""
    if is_named_like_id(name) or re.search(r"(?i)code$", name):
        return True
    distinct, rows = np.unique(values[:100_000][~np.isnan(values[:100_000])], return_counts=True)
    if len(distinct) < FEW_VALUES or np.ptp(distinct) < 10 * len(distinct) or distinct[0] < 0:
        return False
    is_round = rows[distinct % 5 == 0].sum() > 0.5 * rows.sum()
    roughness = np.mean(np.diff(rows) ** 2 / (rows[1:] + rows[:-1]))  # 1 for a smooth density.
    return bool(roughness > 2 and not is_round and rows.argmax() > 0)


def _number(name: str, parsed: Parsed, may_be_id: bool, may_be_category: bool) -> Inferred:
    values, findings = parsed.values, unreadable_values(name, parsed.unreadable)
    kind: Kind = "number" if _varies(values) else "constant"
    levels = None
    if kind == "number" and may_be_category and _is_whole(values):
        distinct = _distinct(values)
        if may_be_id and _is_serial(name, values, distinct):
            kind = "id"
        elif 2 < len(distinct) <= len(values) / 2:
            kind = "coded category" if _is_code(name, values) else "number and category"
            levels = pa.array(np.append(np.sort(distinct), np.nan))
    column = Column(name=name, kind=kind, spelling=parsed.spelling)
    return Inferred(column, values, levels=levels, findings=findings)


def _date(name: str, parsed: Parsed) -> Inferred:
    parts = [part for part, values in calendar_features(parsed.values).items() if _varies(values)]
    kind: Kind = "date" if parts else "constant"
    column = Column(name=name, kind=kind, spelling=parsed.spelling, calendar=parts)
    return Inferred(column, parsed.values, findings=unreadable_values(name, parsed.unreadable))


def _category(name: str, values: pa.ChunkedArray, may_be_id: bool) -> Inferred:
    levels, codes = factorize(values)
    rows = np.bincount(codes)[1 if levels[0] == "" else 0 :]
    if len(levels) == 1:
        return Inferred(Column(name=name, kind="constant"))
    is_evenly_repeated = (rows == rows[0]).all() and rows[0] <= 2
    share = 0.4 if is_named_like_id(name) or is_evenly_repeated else 0.9
    if may_be_id and len(rows) > max(FEW_VALUES / 2, share * len(codes)):
        return Inferred(Column(name=name, kind="id"), codes)
    column = Column(name=name, kind="category")
    return Inferred(column, codes, pa.array(levels, pa.string()), _similar(name, levels))


def _similar(name: str, levels: list[str]) -> list[Finding]:
    first_spelling: dict[str, str] = {}
    for level in levels if len(levels) <= 1_000 else ():
        twin = first_spelling.setdefault(level.casefold().removesuffix("."), level)
        if twin not in (level, ""):
            message = (
                f"{name!r} has both {twin!r} and {level!r}, which count as different levels. "
                "If they mean the same, spell them alike."
            )
            return [finding("similar-levels", message, [name])]
    return []
