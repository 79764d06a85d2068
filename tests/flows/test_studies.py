import numpy as np
import pandas as pd
import pytest
from samples import corrupt_rows, customers, found, quick_train
from scipy.special import expit
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.preprocessing import OrdinalEncoder
from xgboost import XGBClassifier

from foldwise import InputError, load_model
from foldwise.flows import encodings, evaluate, outliers
from foldwise.synthetic import payments


def test_dropping_corrupt_rows_helps_and_the_filtered_table_is_written(tmp_path):
    frame = corrupt_rows()
    result = outliers(frame, "churn", folds=3, filtered=tmp_path / "kept.parquet")
    assert result.verdict.startswith("Dropping outliers helps")
    kept = pd.read_parquet(tmp_path / "kept.parquet")
    assert (len(kept), kept.churn.sum()) == (result.rows_after_filter, frame.churn.sum())
    assert kept.a.max() < 10
    assert {one.column: one.correlation for one in result.ranking} == pytest.approx(
        frame.corr().churn.drop("churn").to_dict()
    )


def test_dropping_hard_negatives_hurts_and_only_the_invalid_score_gains():
    rng = np.random.default_rng(0)
    x = rng.standard_t(2, (8_000, 2))
    frame = pd.DataFrame(x, columns=["a", "b"])
    frame["churn"] = rng.random(8_000) < 0.5 * expit(x[:, 0] - 4) + 0.1 * expit(x[:, 1] - 3)
    result = outliers(frame, "churn", folds=3, metric="average_precision")
    assert result.dropping == "hurts"
    assert min(entry.value for entry in result.invalid) > result.leaderboard[0].high
    assert all(entry.valid and np.sum(entry.confusion) == 8_000 for entry in result.leaderboard)
    assert len(result.leaderboard) == 8


def test_a_recipes_fold_scores_equal_the_plain_recipe():
    frame = customers(1_200).assign(kfold=np.arange(1_200) % 3)
    result = encodings(frame, "churn", fold_column="kfold")
    x = np.c_[frame[["income", "visits"]], OrdinalEncoder().fit_transform(frame[["plan"]])]
    y, expected = frame.churn == "yes", []
    for fold in range(3):
        scored = frame.kfold == fold
        model = XGBClassifier().fit(x[~scored], y[~scored])
        expected.append(roc_auc_score(y[scored], model.predict_proba(x[scored])[:, 1]))
    (entry,) = [one for one in result.leaderboard if one.name == "label-numeric-xgboost"]
    assert entry.folds == pytest.approx(expected, abs=1e-6)
    assert entry.value == pytest.approx(np.mean(expected))
    assert entry.difference.value == pytest.approx(entry.value - result.leaderboard[0].value)


def test_users_add_and_replace_recipes_and_train_the_winner():
    frame = customers(1_200)
    recipes = {
        "mine": {"model": "logistic", "encoder": "target", "numbers": "binned"},
        "label-xgboost": {"model": "lightgbm", "numeric": ["income"], "crosses": "selected"},
    }
    result = encodings(frame, "churn", folds=3, recipes=recipes)
    assert (len(result.leaderboard), result.winner) == (6, "mine")
    assert list(quick_train(frame, recipes=recipes, recipe="mine").weights) == ["mine"]


def test_the_studies_say_when_a_table_gives_them_nothing_to_study():
    assert found(encodings(corrupt_rows(500), "churn", folds=2), "recipe-skipped")
    with pytest.raises(InputError, match="no numeric column"):
        outliers(customers()[["plan", "churn"]], "churn")


def test_evaluate_scores_the_saved_models_predictions(trained):
    later = payments(5_000, seed=3).assign(w=np.arange(5_000) % 4)
    probability = load_model(trained[0].model).predict_proba(later)[:, 1]
    result = evaluate(trained[0].model, later, weight="w", metric="average_precision")
    y, weight = later.fraud == "yes", {"sample_weight": later.w}
    assert result.estimate.value == pytest.approx(average_precision_score(y, probability, **weight))
    assert result.performance.gini == pytest.approx(2 * roc_auc_score(y, probability, **weight) - 1)
    assert [top.share for top in result.performance.top] == [0.001, 0.01, 0.1]
    assert not found(result, "training-rows")


def test_evaluate_calls_out_rows_that_the_model_learnt_from(trained):
    result, _, frame = trained
    mixed = pd.concat([payments(2_000, seed=4), frame[:1_000]])
    assert found(evaluate(result.model, mixed), "training-rows")[0].count == pytest.approx(
        1_000, rel=0.1
    )


def test_evaluate_refuses_labels_that_the_model_does_not_know(trained):
    with pytest.raises(InputError, match="holds 'nope', but the model's labels are 'yes', 'no'"):
        evaluate(trained[0].model, payments(500).replace("no", "nope"))
    respelled = evaluate(trained[0].model, payments(500).replace("no", "nope"), positive="yes")
    assert respelled.estimate == evaluate(trained[0].model, payments(500)).estimate
