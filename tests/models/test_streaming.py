"""`predict` in batches gives what it gives on the whole table."""

import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import customers, found, predict_table, quick_train, read

from foldwise import InputError
from foldwise.models import drift, predictions
from foldwise.models.predictions import Extras, predict_file
from foldwise.models.saved import open_model
from foldwise.settings import Reading
from foldwise.tables import sources
from foldwise.tables.locations import content_digest
from foldwise.tables.typed import Typed

ROWS = 60_000


def dated(rows, seed=0):
    frame = customers(rows, seed).assign(customer_id=lambda frame: "C" + frame.index.astype(str))
    days = np.sort(np.random.default_rng(seed).integers(0, 300, rows))
    return frame.assign(joined=pd.Timestamp("2024-02-01") + pd.to_timedelta(days, "D"))


@pytest.fixture(scope="module")
def model():
    return open_model(quick_train(dated(1_500)).model)


@pytest.fixture
def new(monkeypatch):
    monkeypatch.setattr(sources, "STREAMED_CELLS", 5_000)
    return dated(ROWS, seed=1).drop(columns="churn")


def streamed(model, path, reasons=0):
    out = path.parent / "out.parquet"
    rows, findings = predict_file(
        model, path, content_digest(path), out, Reading(), Extras(reasons=reasons)
    )
    table = pd.read_parquet(out)
    assert rows == len(table)
    return table, findings


def assert_as_whole(model, path, reasons=0):
    table, findings = streamed(model, path, reasons)
    whole, expected = predict_table(model, read(path, model.schema.inputs), reasons=reasons)
    pd.testing.assert_frame_equal(table, whole.to_pandas())
    assert findings == expected
    return findings


@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz", "t.parquet", "parts"])
def test_batches_give_the_whole_tables_rows_and_findings(model, new, tmp_path, monkeypatch, name):
    new = new.astype({"income": str})
    new.loc[::1_000, ["income", "plan"]] = ["lots", "gold"]
    new["visits"] += 30
    if name == "parts":
        (tmp_path / name).mkdir()
        new[:700].to_csv(tmp_path / name / "a.csv", index=False)
        new[700:].to_csv(tmp_path / name / "b.csv", index=False)
    else:
        getattr(new, f"to_{name.split('.')[1]}")(tmp_path / name, index=False)
    assert len(list(sources.stream_table(tmp_path / name, Reading(), []))) > 2
    monkeypatch.delattr(predictions, "read_table")
    findings = assert_as_whole(model, tmp_path / name)
    codes = ("unreadable-values", "unseen-levels", "column-drift")
    assert [found(findings, code)[0].count for code in codes] == [60, 60, ROWS]


def test_reasons_are_streamed_too(model, new, tmp_path):
    new[:3_000].to_parquet(tmp_path / "t.parquet")
    assert_as_whole(model, tmp_path / "t.parquet", reasons=2)


def test_a_date_order_that_only_late_rows_settle_holds_for_the_early_ones(model, new, tmp_path):
    new.loc[: ROWS - 5, "joined"] = pd.Timestamp("2024-02-03")
    new.loc[ROWS - 4 :, "joined"] = pd.Timestamp("2024-02-25")
    new.to_csv(tmp_path / "t.csv", index=False, date_format="%d/%m/%Y")
    expected = predict_table(model, read(new))[0]["probability"]
    assert streamed(model, tmp_path / "t.csv")[0].probability.tolist() == expected.to_pylist()


def test_a_decimal_comma_that_only_late_rows_settle_holds_too(model, new, tmp_path):
    new["income"] = ["1.234"] * (ROWS - 3) + ["1.234,5"] * 3
    new.to_csv(tmp_path / "t.csv", index=False, sep="\t")
    assert_as_whole(model, tmp_path / "t.csv")


def test_parts_whose_ids_differ_in_type_are_written_as_text(model, new, tmp_path):
    (folder := tmp_path / "parts").mkdir()
    new[:2_000].assign(customer_id=range(2_000)).to_parquet(folder / "a.parquet")
    new[2_000:4_000].to_parquet(folder / "b.parquet")
    assert streamed(model, folder)[0].customer_id[[0, 2_000]].tolist() == ["0", "C2000"]


def test_late_blank_lines_lose_no_row_and_a_late_bad_one_is_named(model, new, tmp_path):
    lines = new.to_csv(index=False).splitlines()
    lines[50_000:50_000] = ["   ", ",,,,", ""]
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode(), 1))
    assert streamed(model, path)[0].customer_id.tolist() == new.customer_id.tolist()
    path.write_bytes(gzip.compress("\n".join([*lines, "1,2"]).encode(), 1))
    with pytest.raises(InputError, match=f"line {ROWS + 5}: 2 cells"):
        streamed(model, path)


@given(sizes=st.lists(st.integers(0, 9_000), min_size=1, max_size=8))
def test_the_drift_sample_is_bounded_and_the_same_in_any_batches(sizes, monkeypatch):
    monkeypatch.setattr(drift, "SAMPLE_CELLS", 2_000)
    sample, rows = drift.RunningSample(), np.arange(sum(sizes)) * 1.0
    for part in np.split(rows, np.cumsum(sizes)[:-1]):
        sample.add(Typed(len(part), {"x": part}, {}), part)
    typed, scores = sample.taken()
    whole = drift.RunningSample()
    whole.add(Typed(len(rows), {"x": rows}, {}), rows)
    assert typed.numbers["x"].tolist() == scores.tolist() == whole.taken()[1].tolist()
    assert min(len(rows), 900) <= typed.rows <= 2_200


def test_a_table_that_repeats_itself_is_not_taken_for_drift(model, monkeypatch):
    monkeypatch.setattr(drift, "SAMPLE_CELLS", 2_000)
    frame = dated(16_000, seed=2).sort_values("income")
    in_turns = frame.iloc[np.arange(16_000).reshape(2, -1).T.ravel()]
    assert not found(predict_table(model, read(in_turns))[1], "column-drift")
    assert found(predict_table(model, read(in_turns[::2]))[1], "column-drift")
