"""The table that `predict` writes: IDs, probability, prediction and reasons."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.special import expit

from foldwise.arrays import Floats
from foldwise.errors import Ambiguous, listed
from foldwise.findings import Finding, by_severity, finding
from foldwise.models.drift import RunningSample
from foldwise.models.saved import Model
from foldwise.settings import Reading
from foldwise.tables.locations import unchanged
from foldwise.tables.names import find_column, match_column
from foldwise.tables.schema import Oddities
from foldwise.tables.sources import RawTable, read_table, stream_table
from foldwise.tables.writing import beside_ids, write_table


@dataclass(frozen=True)
class Extras:
    """Columns to add: IDs besides the model's own, a number of reasons, and constants."""

    ids: Sequence[str] = ()
    reasons: int = 0
    constants: Mapping[str, object] = field(default_factory=dict)


def predict_file(
    model: Model, data: Path, digest: str, out: Path, reading: Reading, extras: Extras
) -> tuple[int, list[Finding]]:
    """Streams, unless it takes the whole table to settle how a column is spelled."""

    def write(is_streamed: bool) -> tuple[int, list[Finding]]:
        predictor = Predictor(model, reading, extras)
        written = write_table(predictor.tables(batches(is_streamed)), out)
        return predictor.sample.rows, by_severity(predictor.findings + written)

    def batches(is_streamed: bool) -> Iterator[RawTable]:
        given = (data, reading, model.schema.inputs)
        with unchanged(data, digest):
            yield from stream_table(*given) if is_streamed else [read_table(*given)]

    try:
        return write(is_streamed=True)
    except Ambiguous:
        return write(is_streamed=False)


class Predictor:
    """Scores one table's batches, and gathers the findings of them all."""

    def __init__(self, model: Model, reading: Reading, extras: Extras) -> None:
        self.model, self.reading, self.extras = model, reading, extras
        self.sample, self._oddities = RunningSample(), Oddities()
        self._noted: list[Finding] = []

    @property
    def findings(self) -> list[Finding]:
        drift = self.model.drift(*self.sample.taken())
        drift = [found.model_copy(update={"count": self.sample.rows}) for found in drift]
        return by_severity(self._noted + self._oddities.findings + drift)

    def tables(self, batches: Iterable[RawTable]) -> Iterator[pa.Table]:
        schema = None
        for table in map(self.predict, batches):
            if table.schema != (schema := schema or table.schema):
                raise Ambiguous("The parts keep an ID in different types.")
            yield table

    def predict(self, raw: RawTable) -> pa.Table:
        model, ids = self.model, self._ids(raw.table)
        typed = model.schema.convert_batch(raw, self.reading, self._oddities)
        margin = model.margin(typed)
        probability = expit(margin)
        self.sample.add(typed, probability)
        self._noted += raw.findings
        columns = {
            "probability": pa.array(probability),
            "prediction": model.manifest.labels.decode(probability >= model.threshold),
        }
        if self.extras.reasons:
            columns |= _reasons(model, model.contributions(typed), margin, self.extras.reasons)
        constants = {k: pa.repeat(value, typed.rows) for k, value in self.extras.constants.items()}
        return beside_ids(ids, columns | constants)

    def _ids(self, table: pa.Table) -> pa.Table:
        present, schema = table.column_names, self.model.schema
        known = {name: match_column(name, present) for name in schema.names("id", "group")}
        if absent := [name for name in schema.names("id") if known[name] is None]:
            message = (
                f"The data lacks the ID column {listed(absent)}. Match the rows by their order."
            )
            self._noted.append(finding("missing-id", message, absent, len(absent)))
        added = [find_column(name, present, "To carry along") for name in self.extras.ids]
        return table.select(list(dict.fromkeys([*filter(None, known.values()), *added])))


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
