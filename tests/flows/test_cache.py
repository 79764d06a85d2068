"""One test for each rule of the cache, against a real server's record of the run."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from samples import command, customers, found, last_run, quick_train

import foldwise
from foldwise import load_model, versions
from foldwise.flows import encodings
from foldwise.workspace import workspace

SETTINGS = {"model": ["xgboost", "logistic"], "folds": 2, "outliers": "auto"}


def ran():
    return {name for name, task in last_run().items() if task.state_name != "Cached"}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    path = tmp_path_factory.mktemp("cache") / "table.csv"
    customers(seed=11).to_csv(path, index=False)
    return path, quick_train(path, **SETTINGS)


def test_a_rerun_is_served_from_the_cache_with_every_task_recorded(first):
    path, result = first
    again = quick_train(path, **SETTINGS)
    assert (again.tasks.ran, again.tasks.cached) == (0, result.tasks.ran)
    assert Counter(task.state_name for task in last_run().values()) == {"Cached": result.tasks.ran}
    assert again.model_dump(exclude={"tasks"}) == result.model_dump(exclude={"tasks"})


def test_the_dashboard_can_draw_the_dag(first):
    quick_train(first[0], **SETTINGS)
    tasks = last_run()
    for name, parent in [
        ("assign folds", "load"),
        ("IQR filter · fold 2", "rank correlations · fold 2"),
        ("train xgboost · fold 2", "encode · fold 2"),
        ("evaluate", "train xgboost · fold 2"),
        ("report", "save"),
    ]:
        inputs = {one.id for ones in tasks[name].task_inputs.values() for one in ones}
        assert tasks[parent].id in inputs, name


def test_a_changed_xgboost_parameter_retrains_only_xgboost_and_what_follows(first):
    quick_train(first[0], **SETTINGS, params={"xgboost": {"max_depth": 2}})
    assert ran() == {
        "train xgboost · fold 1",
        "train xgboost · fold 2",
        "evaluate",
        "save",
        "report",
    }


def test_a_changed_threshold_rule_trains_nothing(first):
    quick_train(first[0], **SETTINGS, min_recall=0.8)
    assert ran() == {"evaluate", "save", "report"}


def test_an_edited_file_misses(first, tmp_path):
    path = Path(shutil.copy(first[0], tmp_path))
    quick_train(path, **SETTINGS)
    path.write_bytes(path.read_bytes().replace(b"basic", b"basiq", 1))
    assert quick_train(path, **SETTINGS).tasks.cached == 0


def test_a_moved_file_hits(first, tmp_path):
    assert quick_train(shutil.copy(first[0], tmp_path / "moved.csv"), **SETTINGS).tasks.ran == 0


def test_an_edited_library_function_misses(first, tmp_path, monkeypatch):
    package = Path(foldwise.__file__).parent
    shutil.copytree(package, tmp_path / "foldwise", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(versions, "__file__", str(tmp_path / "foldwise" / "versions.py"))
    helper = tmp_path / "foldwise" / "features" / "target_means.py"
    try:
        versions.code_digest.cache_clear()
        assert quick_train(first[0], **SETTINGS).tasks.ran == 0
        helper.write_text(helper.read_text("utf-8").replace("- 1, 1, 100", "- 1, 2, 100"), "utf-8")
        versions.code_digest.cache_clear()
        assert quick_train(first[0], **SETTINGS).tasks.cached == 0
    finally:
        versions.code_digest.cache_clear()


def test_another_library_version_misses_and_gives_the_same_result(first, monkeypatch):
    monkeypatch.setitem(versions.library_versions(), "scipy", "99")
    again, frame = quick_train(first[0], **SETTINGS), customers(seed=5)
    assert again.tasks.cached == 0
    assert again.leaderboard == first[1].leaderboard
    np.testing.assert_array_equal(
        *(load_model(r.model).predict_proba(frame) for r in (again, first[1]))
    )


@pytest.mark.parametrize(
    "damage",
    [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9])],
    ids=["deleted", "cut"],
)
def test_a_damaged_artifact_is_made_again(first, damage):
    quick_train(first[0], **SETTINGS)
    for mask in workspace().cache.rglob("mask.parquet"):
        damage(mask)
    again = quick_train(first[0], **SETTINGS)
    assert ran() == {"IQR filter · fold 1", "IQR filter · fold 2", "IQR filter · all rows"}
    assert again.estimate == first[1].estimate


def test_a_fit_cut_short_is_never_served_as_a_whole_one():
    frame = customers(seed=12)
    assert found(quick_train(frame, time_limit=0.001), "time-limit")
    assert not found(quick_train(frame), "time-limit")
    assert "train lightgbm · fold 1" in ran()


def test_a_search_repeats_and_resumes():
    frame, settings = customers(seed=14), {"preset": "best", "folds": 2}
    first = quick_train(frame, **settings, trials=2)
    assert quick_train(frame, **settings, trials=2).tasks.ran == 0
    further = quick_train(frame, **settings, trials=3)
    assert further.tasks.cached >= first.tasks.ran - 10
    assert 2 <= further.tasks.ran <= 14
    assert "lightgbm-search-1" not in [entry.name for entry in further.leaderboard]


def test_train_reuses_the_fits_of_the_encoding_study():
    frame = customers(seed=13)
    quick_train(frame, recipe=encodings(frame, "churn", folds=3).winner)
    assert not [name for name in ran() if name.startswith(("load", "encode", "train"))]


def test_another_process_shares_the_cache_and_it_holds_no_pickle(first, tmp_path):
    flags = ["--model", "xgboost", "--model", "logistic", "--folds", 2, "--preset", "fast"]
    done = command("train", first[0], "--target", "churn", *flags, "--out", tmp_path, "--json")
    assert '"ran": 0' in done.stdout
    records = [path.read_text() for path in (workspace().cache / "results").iterdir()]
    assert all('"foldwise-artifact"' in record and "pickle" not in record for record in records)
