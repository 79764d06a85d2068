"""The table that `predict` writes: IDs, probability, prediction and reasons."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from foldwise.arrays import Floats
from foldwise.errors import listed
from foldwise.findings import Finding, by_severity, finding
from foldwise.models.saved import Model, open_model
from foldwise.settings import Reading
from foldwise.tables.names import find_column, match_column
from foldwise.tables.sources import RawTable, read_table, table_files
from foldwise.tables.writing import beside_ids, check_output, write_table


def predict_file(
    folder: Path, data: Path, out: Path, reading: Reading, ids: list[str], reasons: int
) -> tuple[int, list[Finding]]:
    check_output(out, table_files(data))
    model = open_model(folder)
    raw = read_table(data, reading, model.schema.inputs)
    table, findings = predict_table(model, raw, reading, ids, reasons)
    return len(table), by_severity(findings + write_table(table, out))


def predict_table(
    model: Model, raw: RawTable, reading: Reading, ids: list[str], reasons: int = 0
) -> tuple[pa.Table, list[Finding]]:
    """`ids` are carried along besides the model's own ID columns."""
    present = raw.table.column_names
    known = {name: match_column(name, present) for name in model.schema.names("id", "group")}
    carried = [*filter(None, known.values()), *(find_column(name, present, "--id") for name in ids)]
    typed, findings = model.schema.convert(raw, reading)
    probability = model.probability(typed)
    findings += model.drift(typed, probability)
    columns = {
        "probability": pa.array(probability),
        "prediction": model.manifest.labels.decode(probability >= model.threshold),
    }
    if reasons:
        columns |= _reasons(model, model.contributions(typed), model.margin(typed), reasons)
    if absent := [name for name in model.schema.names("id") if known[name] is None]:
        message = f"The data lacks the ID column {listed(absent)}. Match the rows by their order."
        findings.append(finding("missing-id", message, absent, len(absent)))
    return beside_ids(
        raw.table.select(list(dict.fromkeys(carried))), columns
    ), raw.findings + findings


def _reasons(model: Model, parts: Floats, margin: Floats, count: int) -> dict[str, pa.Array]:
    strongest = np.argsort(-np.abs(parts), axis=1, kind="stable")[:, :count]
    sizes = np.take_along_axis(parts, strongest, axis=1)
    names, columns = pa.array(model.schema.inputs), {}
    for rank in range(strongest.shape[1]):
        columns[f"reason_{rank + 1}"] = names.take(strongest[:, rank])
        columns[f"contribution_{rank + 1}"] = pa.array(sizes[:, rank])
    return columns | {
        "contribution_other": pa.array(parts.sum(axis=1) - sizes.sum(axis=1)),
        "contribution_base": pa.array(margin - parts.sum(axis=1)),
    }
