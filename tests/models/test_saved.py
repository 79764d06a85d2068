import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import found, predict_table, read
from scipy.special import expit

from foldwise import InputError, load_model
from foldwise.synthetic import payments

NEW = payments(300, seed=1)


@pytest.fixture(scope="module")
def model(trained):
    return load_model(trained[0].model)


@pytest.fixture
def copy(trained, tmp_path):
    return shutil.copytree(trained[0].model, tmp_path / "model")


@given(rows=st.lists(st.integers(0, 299), max_size=80), order=st.permutations(list(NEW.columns)))
def test_a_row_scores_the_same_in_any_batch_and_column_order(model, rows, order):
    batch = NEW.iloc[rows][order].assign(extra="x")
    np.testing.assert_array_equal(model.predict_proba(batch), model.predict_proba(NEW)[rows])


def test_a_row_scores_the_same_after_saving_again(model, tmp_path):
    model.save(tmp_path)
    np.testing.assert_array_equal(load_model(tmp_path).predict_proba(NEW), model.predict_proba(NEW))


def test_the_trained_types_govern(model):
    expected = model.predict_proba(NEW)
    for changed in (NEW.astype({"hour": float}), NEW.astype(str), NEW.rename(columns=str.upper)):
        np.testing.assert_array_equal(model.predict_proba(changed), expected)
    emptied = [
        model.predict_proba(NEW.assign(amount=gap, channel=gap)) for gap in (None, np.nan, "")
    ]
    np.testing.assert_array_equal(emptied[0], emptied[1])
    np.testing.assert_array_equal(emptied[0], emptied[2])


def test_unseen_levels_all_score_alike_and_are_counted(model):
    one, other = (NEW.assign(merchant=name) for name in ("A new shop", "Z new shop"))
    np.testing.assert_array_equal(model.predict_proba(one), model.predict_proba(other))
    _, findings = predict_table(model, read(one))
    assert (("merchant",), 300) in [(f.columns, f.count) for f in found(findings, "unseen-levels")]


def test_predict_proba_warns_once_of_what_it_could_not_use(trained, caplog):
    model = load_model(trained[0].model)
    for _ in range(2):
        model.predict_proba(NEW.assign(channel="pigeon"))
    assert caplog.text.count("300 rows have a value of 'channel'") == 1


def test_a_missing_column_is_named_but_a_missing_id_is_only_noted(model):
    with pytest.raises(InputError, match="needs the column 'amount'"):
        model.predict_proba(NEW.drop(columns="amount"))
    _, findings = predict_table(model, read(NEW.drop(columns="payment_id")))
    assert found(findings, "missing-id")


def test_predictions_carry_ids_and_use_the_users_labels(model):
    table = predict_table(model, read(NEW))[0].to_pandas()
    assert list(table) == ["payment_id", "probability", "prediction"]
    assert table.payment_id.tolist() == NEW.payment_id.tolist()
    expected = np.where(table.probability >= model.threshold_, "yes", "no").tolist()
    assert table.prediction.tolist() == model.predict(NEW).tolist() == expected


def test_reasons_are_the_strongest_and_add_up_to_the_score(model):
    table = predict_table(model, read(NEW), reasons=2)[0].to_pandas()
    np.testing.assert_allclose(
        expit(table.filter(like="contribution").sum(axis=1)), table.probability
    )
    assert np.ptp(table.contribution_base) < 1e-4  # So the columns' parts explain all that varies.
    parts = model.explain(NEW).drop(columns="(base)")
    assert table.reason_1.tolist() == parts.abs().idxmax(axis=1).tolist()
    assert parts.device_score.corr(NEW.device_score) > 0.8


def test_the_folder_holds_no_pickle(trained):
    suffixes = {path.suffix for path in trained[0].model.rglob("*.*")}
    assert suffixes <= {".json", ".parquet", ".txt", ".ubj"}


def test_loading_and_predicting_import_no_prefect(trained, tmp_path):
    result, folder, _ = trained
    arguments = [
        "predict",
        str(result.model),
        str(folder / "table.csv"),
        "--out",
        str(tmp_path / "p.csv"),
    ]
    script = (
        f"import sys, foldwise.cli.main as m; m.run({arguments}); print('prefect' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
    assert len(pd.read_csv(tmp_path / "p.csv")) == 6_000


def test_one_changed_byte_in_any_file_is_refused(copy):
    for path in [path for path in copy.rglob("*") if path.is_file()]:
        content = path.read_bytes()
        at = (
            content.index(b'"intercept"') + 17
            if path.name == "manifest.json"
            else len(content) // 2
        )
        path.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
        with pytest.raises(InputError, match="is damaged"):
            load_model(copy)
        path.write_bytes(content)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 99}, "Upgrade foldwise"), ({"files": {"../x": ""}}, "outside its folder")],
)
def test_a_newer_or_straying_manifest_is_refused(copy, change, message):
    manifest = copy / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | change))
    with pytest.raises(InputError, match=message):
        load_model(copy)
