"""What users stored with a release must open in every later one. Never make these files again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from foldwise import load_model
from foldwise.jobs.known_rows import RowKeys, match_rows
from foldwise.jobs.registry import registered
from foldwise.results import RetrainResult
from foldwise.settings import Reading
from foldwise.tables.sources import read_table

FORMAT_1 = Path(__file__).parent / "format-1"


@pytest.fixture
def job(tmp_path, monkeypatch):
    shutil.copytree(FORMAT_1 / "registry", tmp_path / "registry")
    monkeypatch.setenv("FOLDWISE_HOME", str(tmp_path))
    return registered("synthetic")


def test_a_format_1_champion_gives_the_predictions_that_it_gave(job):
    rows = pd.read_csv(FORMAT_1 / "rows.csv")
    np.testing.assert_allclose(
        load_model(job.name).predict_proba(rows)[:, 1], rows.expected, rtol=1e-5
    )
    stored = RetrainResult.model_validate_json((job.version_folder(1) / "result.json").read_bytes())
    assert (stored.decision, job.state().champion) == ("promoted", 1)


def test_a_format_1_champion_still_knows_its_rows(job):
    raw, known = read_table(FORMAT_1 / "rows.csv", Reading()), RowKeys.load(job.version_folder(1))
    typed, _ = load_model(job.name).model_.schema.convert(raw, Reading())
    for ids in ([], ["customer_id"]):
        keys = RowKeys.of(typed, raw.table.select(ids), known.y[:40])
        assert not match_rows(known, keys, is_id_declared=False, has_copies=False).is_new.any()
