import numpy as np
import pandas as pd
import pytest
from samples import found, load, split
from sklearn.model_selection import StratifiedKFold, train_test_split

from foldwise import load_model
from foldwise.features.target_means import InnerFolds
from foldwise.flows import encodings, evaluate, outliers, train

slow = pytest.mark.slow
DEFAULTED = "default payment next month"


@pytest.mark.parametrize(
    ("name", "target", "rows", "least"),
    [
        ("german.data", "column_21", 1_000, 0.76),
        ("Telco-Customer-Churn.csv", "Churn", 7_043, 0.84),
        pytest.param("adult.csv", "income", 32_561, 0.927, marks=slow),
        pytest.param("adult.test", "column_15", 16_281, 0.92, marks=slow),
        pytest.param("amazon_access.csv", "ACTION", 32_769, 0.885, marks=slow),
        pytest.param("online_shoppers_intention.csv", "Revenue", 12_330, 0.925, marks=slow),
    ],
)
def test_a_public_table_trains_as_it_is(real_data, name, target, rows, least):
    result = train(real_data / name, target)
    assert (result.rows, result.promotable) == (rows, True)
    assert result.estimate.value > least


@slow
@pytest.mark.parametrize("table", ["adult", "creditcard"])
def test_held_out_scores(real_data, request, table):
    if table == "adult":
        frame, target, least = pd.read_csv(real_data / "adult.csv"), "income", 0.927
    else:
        frame, target, least = (
            pd.read_csv(request.getfixturevalue(table)).drop(columns="Time"),
            "Class",
            0.83,
        )
    learnt, held_out = train_test_split(
        frame, test_size=0.25, stratify=frame[target], random_state=0
    )
    assert evaluate(train(learnt, target).model, held_out).estimate.value >= least


@slow
def test_copies_in_other_formats_give_the_same_result(real_data, tmp_path):
    pd.read_csv(real_data / "adult.csv").to_parquet(tmp_path / "adult.parquet")
    workbook = real_data / "default of credit card clients.xlsx"
    for one, other, target in [
        (workbook, workbook.with_suffix(".csv"), DEFAULTED),
        (real_data / "adult.csv", tmp_path / "adult.parquet", "income"),
    ]:
        assert train(one, target).leaderboard == train(other, target).leaderboard


@slow
def test_a_model_of_adult_data_scores_adult_test(real_data):
    result = evaluate(train(real_data / "adult.data", "column_15").model, real_data / "adult.test")
    assert result.rows == 16_281
    assert result.estimate.value > 0.925
    assert not found(result, "training-rows")


@slow
def test_the_hotel_bookings_leaks_are_caught(real_data, tmp_path):
    result = train(real_data / "hotel_bookings.csv.gz", "is_canceled", preset="fast", out=tmp_path)
    assert [(one.code, one.columns) for one in result.findings[:2]] == [
        ("target-leak", ("reservation_status",)),
        ("suspected-leak", ("reservation_status_date",)),
    ]
    assert not result.promotable
    rows = pd.read_csv(real_data / "hotel_bookings.csv.gz", dtype=str, keep_default_na=False)
    fold = pd.read_parquet(tmp_path / "oof.parquet").fold
    assert fold.groupby(rows.groupby(list(rows)).ngroup()).nunique().max() == 1


@slow
def test_the_bank_table_scores_lower_forward_in_time(real_data):
    shuffled = train(real_data / "bank-full.csv", "y")
    forward = train(real_data / "bank-full.csv", "y", time="file-order")
    assert found(shuffled, "time-shift")
    assert forward.estimate.value < shuffled.estimate.low - 0.03


@slow
def test_diabetes_patients_are_pointed_out_and_kept_together(real_data):
    path = real_data / "diabetic_data.csv.gz"
    result = train(path, "readmitted", positive="<30", preset="fast")
    assert [one.columns for one in found(result, "repeated-entity")] == [("patient_nbr",)]
    dataset = load(path, "readmitted", positive="<30", group="patient_nbr")
    patient = pd.read_csv(path, usecols=["patient_nbr"]).patient_nbr
    for fold in (split(dataset).fold, InnerFolds.like_outer(dataset.outcomes, 0, 0).writes):
        assert pd.Series(fold).groupby(patient).nunique().max() == 1
    assert load_model(result.model).model_.manifest.labels.negative == "not <30"


@slow
@pytest.mark.parametrize("has_kfold", [False, True])
def test_the_adult_recipes_give_the_measured_figures(real_data, has_kfold):
    frame, own = pd.read_csv(real_data / "adult.csv"), {}
    if has_kfold:
        own, folds = {"fold_column": "kfold"}, StratifiedKFold(5, shuffle=True, random_state=42)
        for number, (_, rows) in enumerate(folds.split(frame, frame.income)):
            frame.loc[rows, "kfold"] = number
    result = encodings(frame, "income", categorical="education.num", **own)
    values = {entry.name: entry.value for entry in result.leaderboard}
    names = ["one-hot-logistic", "label-xgboost", "label-numeric-xgboost", "crosses-xgboost"]
    np.testing.assert_allclose(
        [values[n] for n in names], [0.8789, 0.8745, 0.9257, 0.9246], atol=0.003
    )


@slow
def test_the_credit_card_outlier_study(creditcard):
    result = outliers(creditcard, "Class", drop="Time")
    ranking = {one.column: round(one.correlation, 4) for one in result.ranking[:5]}
    assert ranking == {
        "V17": -0.3265,
        "V14": -0.3025,
        "V12": -0.2606,
        "V10": -0.2169,
        "V16": -0.1965,
    }
    assert (result.rows_after_filter, result.dropping) == (267_189, "hurts")
    named = outliers(creditcard, "Class", drop="Time", column=["V14", "V17"])
    fences = [(round(fence.low, 6), round(fence.high, 6)) for fence in named.fences]
    assert fences == [(-1.797287, 1.868939), (-1.769472, 1.625203)]
    assert (named.rows_after_filter, named.dropping) == (267_429, "hurts")
    assert min(entry.metrics["f1"].value for entry in named.invalid) > 0.9
