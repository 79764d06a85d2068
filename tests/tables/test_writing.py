import uuid

import pandas as pd
import pyarrow as pa
import pytest

from foldwise.files import replacing
from foldwise.tables.writing import write_table

FORMULAS = ["=1+1", "+cmd|x", "-A1", "@SUM(A1)", " =2", "\tx"]
HARMLESS = ["-1", "+821012345678", "-1.5e-3", "a=b", "a,b", 'say "hi"', "007"]


def test_only_formulas_are_escaped_in_csv_and_nothing_in_parquet(tmp_path):
    table = pa.table({"=name": FORMULAS + HARMLESS})
    (note,) = write_table([table[:2], table[2:]], tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert written["'=name"].tolist() == [f"'{cell}" for cell in FORMULAS] + HARMLESS
    assert (note.code, note.count) == ("escaped-cells", len(FORMULAS) + 1)
    assert write_table([table], tmp_path / "out.parquet") == []
    assert pd.read_parquet(tmp_path / "out.parquet")["=name"].tolist() == FORMULAS + HARMLESS


def test_ids_of_any_type_can_be_written_as_csv(tmp_path):
    key = uuid.UUID(int=7)
    write_table(
        [pa.table({"key": pa.array([key.bytes], pa.uuid()), "path": [[1, 2]]})], tmp_path / "o.csv"
    )
    assert pd.read_csv(tmp_path / "o.csv").iloc[0].tolist() == [str(key), "[1, 2]"]


def test_a_failed_write_leaves_the_earlier_file_and_no_litter(tmp_path):
    def fail_halfway():
        with replacing(tmp_path / "out.csv") as draft:
            draft.write_text("half")
            raise OSError("disk full")

    (tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(OSError, match="disk full"):
        fail_halfway()
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("out.csv", "earlier")]


def test_a_folder_is_not_lost_between_the_two_steps_of_replacing_it(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (tmp_path / "model").mkdir()
    (tmp_path / "model/part").write_text("earlier")
    monkeypatch.setattr(type(tmp_path), "replace", interrupt)
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "model") as draft:
        draft.mkdir()
    assert [path.name for path in tmp_path.rglob("*")] == ["model", "part"]
