import json

import numpy as np
import pandas as pd
import pytest
from prefect import flow
from prefect.settings import get_current_settings
from samples import corrupt_rows, customers, found, quick_train, random_labels
from scipy.special import expit
from sklearn.metrics import f1_score, roc_auc_score

from foldwise import InputError, load_model
from foldwise.flows import train
from foldwise.models.fits import Staged
from foldwise.server.connection import connected
from foldwise.synthetic import payments
from foldwise.workspace import workspace


def test_the_outputs_agree_with_each_other(trained):
    result, folder, frame = trained
    written = json.loads((folder / "run" / "result.json").read_bytes())
    oof = pd.read_parquet(folder / "run" / "oof.parquet")
    assert (written["rows"], written["positive"], written["metric"]) == (6_000, "yes", "roc_auc")
    assert oof.payment_id.astype(int).tolist() == frame.payment_id.tolist()
    assert oof.label.tolist() == (frame.fraud == "yes").tolist()
    assert written["estimate"]["value"] == pytest.approx(roc_auc_score(oof.label, oof.probability))
    assert result.performance.metrics["f1"].value == pytest.approx(
        f1_score(oof.label, oof.prediction == "yes")
    )
    by_fold = [roc_auc_score(rows.label, rows.probability) for _, rows in oof.groupby("fold")]
    assert [fold.metrics["roc_auc"] for fold in result.performance.folds] == pytest.approx(by_fold)
    names = {entry["name"] for entry in written["leaderboard"]}
    assert {"blend", "lightgbm", "xgboost", "logistic", "no-skill baseline"} <= names


def test_the_interval_holds_the_saved_models_fresh_score(trained):
    result, fresh = trained[0], payments(40_000, seed=7)
    auc = roc_auc_score(fresh.fraud == "yes", load_model(result.model).predict_proba(fresh)[:, 1])
    assert 0.7 < result.estimate.low < auc < result.estimate.high
    assert next(iter(result.importance)) == "device_score"


def test_random_labels_score_as_chance_and_are_called_out():
    results = [quick_train(random_labels(seed=seed)) for seed in range(3)]
    assert np.mean([result.estimate.value for result in results]) == pytest.approx(0.5, abs=0.02)
    assert all(found(r, "no-better-than-baseline") and not r.promotable for r in results)


def test_copies_and_groups_do_not_raise_the_score():
    frame = random_labels(600)
    assert quick_train(pd.concat([frame] * 3)).estimate.value < 0.56
    visits = pd.concat([frame.assign(who=range(600), visit=visit) for visit in range(3)])
    assert quick_train(visits, group="who").estimate.value < 0.56
    assert quick_train(visits, drop="who").estimate.value > 0.7


def test_under_time_the_saved_model_has_learnt_from_the_newest_rows():
    frame = customers(2_400)
    frame.loc[2_200:, ["plan", "churn"]] = ["launched last", "yes"]
    result = quick_train(frame, time="file-order", gap=50)
    newest = customers(seed=1).assign(plan="launched last")
    assert load_model(result.model).predict_proba(newest)[:, 1].mean() > 0.85
    by_period = [fold.metrics["roc_auc"] for fold in result.performance.folds]
    assert result.estimate.value == pytest.approx(np.mean(by_period))


def test_weights_undo_the_sampling_of_negatives():
    fresh, f1_errors = payments(150_000, seed=99), []
    y = fresh.fraud == "yes"
    for seed in range(4):
        frame = payments(60_000, seed)
        is_fraud = frame.fraud == "yes"
        sampled = frame.assign(w=np.where(is_fraud, 1, 10))[is_fraud | (frame.index % 10 == 0)]
        result = quick_train(sampled, "fraud", weight="w")
        probability = load_model(result.model).predict_proba(fresh)[:, 1]
        for rows in (probability > 0, probability > 0.1):
            assert probability[rows].mean() == pytest.approx(y[rows].mean(), rel=0.12)
        f1_errors.append(
            result.performance.metrics["f1"].value - f1_score(y, probability >= result.threshold)
        )
    assert abs(np.mean(f1_errors)) < 0.02
    unweighted = load_model(quick_train(sampled, "fraud", drop="w").model)
    assert unweighted.predict_proba(fresh)[:, 1].mean() > 3 * y.mean()


def test_auto_drops_outliers_only_where_that_wins():
    helped = quick_train(corrupt_rows(), outliers="auto")
    assert helped.outliers.applied_to == ["logistic-filtered"]
    assert helped.estimate.value > quick_train(corrupt_rows()).estimate.value - 0.002
    assert helped.outliers.differences["logistic"].low > 0
    assert found(helped, "outliers-treated")
    assert not quick_train(customers(2_000), outliers="auto").outliers.applied


@pytest.mark.parametrize("treatment", ["drop", "clip", "flag"])
def test_a_forced_treatment_changes_the_model_but_every_row_is_scored(tmp_path, treatment):
    frame = corrupt_rows(1_500)
    result = quick_train(frame, outliers=treatment, column="a", out=tmp_path)
    assert result.outliers.treatment == treatment
    assert len(pd.read_parquet(tmp_path / "oof.parquet")) == 1_500
    assert result.estimate != quick_train(frame).estimate
    for encoder in load_model(result.model).model_.encoders.values():
        shipped = (bool(encoder.spec.clipped), bool(encoder.spec.flagged))
        assert shipped == (treatment == "clip", treatment == "flag")


def test_a_leak_through_two_columns_bars_promotion_until_the_user_decides():
    rng, frame = np.random.default_rng(0), customers(4_000)
    start = rng.integers(0, 40, 4_000)
    frame = frame.assign(start=start, closed=start + np.where(frame.churn == "yes", -4, 4))
    result = quick_train(frame, keep="start")
    (leak,) = found(result, "suspected-leak")
    assert (leak.columns, leak.severity, result.promotable) == (("closed",), "critical", False)
    assert leak in load_model(result.model).model_.manifest.findings
    assert quick_train(frame, drop="closed").promotable
    assert quick_train(frame, keep=["start", "closed"]).promotable


@pytest.mark.parametrize("model", ["lightgbm", "xgboost", "logistic"])
def test_every_model_obeys_a_required_direction(model):
    rng = np.random.default_rng(0)
    frame = customers(2_000).assign(age=rng.integers(0, 20, 2_000))
    frame["churn"] = rng.random(2_000) < expit(2 * np.sin(frame.age / 2) - frame.visits / 4 + 1)

    def steps(column, **direction):
        saved = load_model(quick_train(frame, model=model, **direction).model)
        sweep = [saved.predict_proba(frame[:30].assign(**{column: v}))[:, 1] for v in range(-2, 23)]
        return np.diff(sweep, axis=0)

    assert steps("age").min() < -0.01
    assert steps("age", increasing=["age", "visits"]).min() >= 0
    assert steps("visits", increasing=["age", "visits"]).min() >= 0
    assert steps("age", decreasing="age").max() <= 0


def test_any_dialect_order_or_dtype_gives_the_same_predictions(tmp_path):
    frame = customers(seed=3)
    frame[frame.columns[::-1]].to_csv(tmp_path / "t.csv", sep=";", decimal=",", index=False)
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    retyped = frame.astype({"plan": "category", "visits": "Float64"}).set_axis([1] * 400)
    sources = (frame, retyped, tmp_path / "t.csv", tmp_path / "t.xlsx")
    scores = [
        load_model(quick_train(source).model).predict_proba(frame).tobytes() for source in sources
    ]
    assert len(set(scores)) == 1


def test_odd_names_work_with_every_model():
    frame = customers().rename(
        columns={"income": "distance, km", "visits": "a<x [id]", "plan": "a b"}
    )
    frame = frame.assign(a_b=np.arange(400) % 3, **{"요금제 🙂": np.arange(400) % 7})
    frame = frame.rename(columns={"churn": (target := "a/b <50% & {x}")})
    assert set(train(frame, target, folds=2).importance) == set(frame) - {target}


def test_under_time_a_refit_is_not_cut_short_of_the_stage_that_was_scored():
    frame, settings = customers(3_000, seed=4), {"time": "file-order", "model": "lightgbm"}
    whole = quick_train(frame, **settings, min_recall=0.5)
    for path in workspace().cache.rglob("lightgbm.txt"):
        if path.with_name("curve.json").exists() and not Staged.load(path.parent).margins:
            path.unlink()
    late = quick_train(frame, **settings, min_recall=0.5, time_limit=0.001)
    scores = (load_model(result.model).predict_proba(frame) for result in (whole, late))
    np.testing.assert_array_equal(*scores)


def test_leaks_that_stand_in_for_each_other_are_named_together():
    frame, rng = customers(3_000), np.random.default_rng(0)
    for name in ("reason", "refund", "survey"):
        frame[name] = (frame.churn == "yes") & (rng.random(3_000) < 0.95)
    (leak,) = found(quick_train(frame), "suspected-leak")
    assert set(leak.columns) == {"reason", "refund", "survey"}


def test_a_tiny_table_trains():
    result = train(customers(12), "churn")
    assert found(result, "few-positives")
    assert load_model(result.model).predict_proba(customers(5)).shape == (5, 2)


def test_a_folder_that_is_not_ours_is_never_replaced(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not a foldwise model"):
        quick_train(customers(), out=tmp_path)
    assert (tmp_path / "model" / "notes.txt").read_text() == "mine"


def test_it_runs_inside_a_users_flow_and_leaves_their_settings_alone():
    before = get_current_settings()
    alone = quick_train(customers())
    assert get_current_settings() == before
    with connected():
        assert flow(lambda: quick_train(customers()).estimate, name="theirs")() == alone.estimate


def test_the_cost_and_each_folds_threshold_agree_with_the_scored_rows(tmp_path):
    result = quick_train(customers(900), false_negative_cost=4, out=tmp_path)
    scored = pd.read_parquet(tmp_path / "oof.parquet")
    is_flagged, y = scored.prediction == "yes", scored.label == 1
    thresholds = np.array(result.fold_thresholds)[scored.fold - 1]
    assert is_flagged.equals(scored.probability >= thresholds)
    expected = [(is_flagged & ~y).mean() + 4 * (y & ~is_flagged).mean(), (~y).mean(), 4 * y.mean()]
    assert list(result.cost.model_dump().values()) == pytest.approx(expected)


def test_a_latest_period_with_another_rate_is_a_finding():
    frame = customers(2_000)
    assert not found(quick_train(frame, time="file-order"), "moving-rate")
    frame.loc[1_500::2, "churn"] = "yes"
    assert found(quick_train(frame, time="file-order"), "moving-rate")
