"""From raw cells to a dataset: labels, column types, units, and the screens."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from foldwise.arrays import Floats, Ints
from foldwise.errors import InputError, listed
from foldwise.findings import Finding, finding
from foldwise.machine import on_every_core
from foldwise.settings import FILE_ORDER, Reading, Roles
from foldwise.tables import screens
from foldwise.tables.dataset import Dataset, Description, Outcomes
from foldwise.tables.dates import holds_dates, read_dates
from foldwise.tables.inference import Inferred, infer_column
from foldwise.tables.labels import NO_LABEL, Labels, infer_labels
from foldwise.tables.levels import factorize
from foldwise.tables.names import find_column
from foldwise.tables.numbers import NumberReader
from foldwise.tables.schema import Column, Kind, Schema
from foldwise.tables.sources import RawTable
from foldwise.tables.typed import Typed
from foldwise.tables.units import find_copies, joined

ROLE_KINDS: dict[str, Kind] = {
    "weight": "weight",
    "group": "group",
    "time": "time",
    "fold_column": "fold",
}
COLUMN_LISTS = ("drop", "keep", "id", "categorical", "numeric")


def load_dataset(raw: RawTable, reading: Reading, roles: Roles) -> Dataset:
    roles = resolve_roles(roles, raw.table.column_names)
    if len(raw.table) == 0:
        raise InputError(f"{raw.name} has a header on line 1 but no rows.")
    labels, findings = infer_labels(raw.table[roles.target], roles.target, roles.positive)
    reader, outcomes, set_aside = read_outcomes(raw, reading, roles, labels)
    columns = _infer_columns(reader, reading, roles)
    outcomes, copies = with_units(outcomes, _identities(columns), reader.table, roles)
    leaks = screens.leaking_columns(columns, outcomes, roles.keep)
    if leaking := {name for found in leaks for name in found.columns}:
        columns = [_as(one, "leak") if one.column.name in leaking else one for one in columns]
        outcomes, copies = with_units(outcomes, _identities(columns), reader.table, roles)
    findings += [*raw.findings, *set_aside, *copies, *leaks, *_left_out(columns, roles)]
    findings += [found for one in columns for found in one.findings]
    findings += screens.doubts(columns, outcomes, roles)
    schema, typed = _assemble(columns, len(outcomes.y))
    if not schema.inputs:
        reasons = ", ".join(f"{one.name!r} ({one.kind})" for one in schema.columns[:10])
        raise InputError(f"No column is left to learn from: {reasons}. --keep puts one back.")
    description = Description(
        columns=schema.columns,
        labels=labels,
        findings=findings,
        time_is_date=roles.time in raw.table.column_names and holds_dates(raw.table[roles.time]),
    )
    return Dataset(description, schema, typed, outcomes, reader.table.select(schema.names("id")))


def resolve_roles(roles: Roles, columns: list[str]) -> Roles:
    """The same roles, with each name as the table spells it."""

    def find(name: str, key: str) -> str:
        is_file_order = (key, name) == ("time", FILE_ORDER)
        return name if is_file_order else find_column(name, columns, f"--{key.replace('_', '-')}")

    single = {k: find(name, k) for k in ("target", *ROLE_KINDS) if (name := getattr(roles, k))}
    lists = {key: [find(name, key) for name in getattr(roles, key)] for key in COLUMN_LISTS}
    for key, named in (lists | {key: [single.get(key, "")] for key in ROLE_KINDS}).items():
        if single["target"] in named:
            raise InputError(f"{roles.target!r} is the target, so it cannot be given as {key}.")
    for one, other in (("drop", "keep"), ("id", "keep"), ("categorical", "numeric")):
        if both := sorted(set(lists[one]) & set(lists[other])):
            raise InputError(f"{listed(both)} is given to both --{one} and --{other}.")
    return roles.model_copy(update=single | lists)


def read_outcomes(
    raw: RawTable, reading: Reading, roles: Roles, labels: Labels
) -> tuple[NumberReader, Outcomes, list[Finding]]:
    """The rows that have a target, each still a unit of its own."""
    y = labels.encode(raw.table[roles.target])
    rows = np.flatnonzero(y != NO_LABEL)
    table, findings = raw.table, []
    if missing := len(y) - len(rows):
        table = table.take(rows)
        message = f"{missing:,} rows have no {roles.target!r} and were set aside."
        findings.append(finding("missing-target", message, [roles.target], missing))
    reader = NumberReader(table, raw.sep, reading.decimal)
    outcomes = Outcomes(
        y=y[rows],
        weight=_weights(reader, roles.weight, rows),
        unit=np.arange(len(rows)),
        row=rows,
        time=_times(reader, reading, roles.time, rows) if roles.time else None,
        given_fold=_given_folds(table, roles.fold_column, rows) if roles.fold_column else None,
    )
    return reader, outcomes, findings


def with_units(
    outcomes: Outcomes,
    identities: tuple[list[Floats | Ints], list[Floats | Ints]],
    table: pa.Table,
    roles: Roles,
) -> tuple[Outcomes, list[Finding]]:
    """`identities` holds the features and the IDs, by which copies are told."""
    features, ids = identities
    rows = len(outcomes.y)
    if outcomes.time is not None and roles.time in table.column_names:
        features = [*features, outcomes.time]
    copies = find_copies(features, outcomes.y)
    if copies is None and ids:
        copies = find_copies([*features, *ids], outcomes.y)
    units: Ints = np.arange(rows)
    findings = []
    if copies is not None:
        units, count = copies, rows - int(copies.max()) - 1
        message = (
            f"{count:,} rows repeat another row's features. Copies count as one and share a fold."
        )
        findings.append(finding("duplicate-rows", message, count=count))
    if roles.group:
        levels, codes = factorize(table[roles.group])
        if levels[0] == "":  # Rows without a group have nothing in common.
            codes = np.where(codes == 0, -1 - np.arange(rows), codes)
        units = joined(pd.factorize(codes)[0], copies)
    return replace(outcomes, unit=units), findings


def _require(is_valid: np.ndarray, rows: Ints, flag: str, name: str, what: str) -> None:
    if not is_valid.all():
        raise InputError(
            f"{flag}: {name!r} must hold {what} in every row, but {int((~is_valid).sum()):,} rows "
            f"do not. The first is data row {rows[np.argmin(is_valid)] + 1}."
        )


def _weights(reader: NumberReader, name: str | None, rows: Ints) -> Floats:
    if name is None:
        return np.ones(len(rows))
    weights = reader.read(name).values
    _require(weights >= 0, rows, "--weight", name, "a number of 0 or more")
    return weights


def _times(reader: NumberReader, reading: Reading, name: str, rows: Ints) -> Floats:
    if name not in reader.table.column_names:
        return rows.astype(np.float64)
    values = reader.table[name]
    is_date = holds_dates(values)
    times = (read_dates(values, name, reading.date_order) if is_date else reader.read(name)).values
    _require(~np.isnan(times), rows, "--time", name, "a date or a number")
    return times


def _given_folds(table: pa.Table, name: str, rows: Ints) -> Ints:
    levels, codes = factorize(table[name])
    _require((codes > 0) | (levels[0] != ""), rows, "--fold-column", name, "a fold")
    if not 2 <= len(levels) <= 100:
        raise InputError(f"--fold-column: {name!r} has {len(levels):,} values; it needs 2 to 100.")
    natural_order = sorted(range(len(levels)), key=lambda at: (len(levels[at]), levels[at]))
    return np.argsort(natural_order)[codes]


def _infer_columns(reader: NumberReader, reading: Reading, roles: Roles) -> list[Inferred]:
    """In the order of their names, so that the order in the file does not change the model."""
    stated: dict[str, Kind] = dict.fromkeys(roles.drop, "dropped")
    stated |= {getattr(roles, key): kind for key, kind in ROLE_KINDS.items()}

    def infer(name: str) -> Inferred:
        if name in roles.id:
            return Inferred(Column(name=name, kind="id"), factorize(reader.table[name])[1])
        if name in stated and name not in roles.keep:
            return Inferred(Column(name=name, kind=stated[name]))
        return infer_column(name, reader, reading, roles)

    names = [name for name in reader.table.column_names if name != roles.target]
    names.sort(key=lambda name: (name.casefold(), name))
    return on_every_core(infer, names, screens.COLUMN_BYTES * len(reader.table))


def _as(inferred: Inferred, kind: Kind) -> Inferred:
    return Inferred(Column(name=inferred.column.name, kind=kind))


def _identities(columns: list[Inferred]) -> tuple[list[Floats | Ints], list[Floats | Ints]]:
    features = [one.cells for one in columns if one.column.features]
    return features, [one.cells for one in columns if one.column.kind == "id"]


def _left_out(columns: list[Inferred], roles: Roles) -> list[Finding]:
    ids = [
        c.column.name for c in columns if c.column.kind == "id" and c.column.name not in roles.id
    ]
    constant = [one.column.name for one in columns if one.column.kind == "constant"]
    notes = (
        ("id-column", ids, "Left out as IDs, and carried into predictions: {}. --keep uses one."),
        ("constant-column", constant, "Left out, as constant or empty: {}."),
    )
    return [
        finding(code, text.format(listed(names)), names, len(names))
        for code, names, text in notes
        if names
    ]


def _assemble(columns: list[Inferred], rows: int) -> tuple[Schema, Typed]:
    levels = {one.column.name: one.levels for one in columns if one.levels is not None}
    schema = Schema([one.column for one in columns], levels)
    return schema, schema.typed({one.column.name: one.cells for one in columns}, rows)
