import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from samples import corrupt_rows, customers, found, random_labels
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from foldwise import Classifier, InputError, load_model
from foldwise.cli.main import run
from foldwise.flows import train
from foldwise.synthetic import payments

TABLE = customers(900)
X, Y = TABLE.drop(columns="churn"), TABLE.churn


def quick(**settings):
    return Classifier("fast", folds=3, outliers="off", **settings)


@pytest.mark.parametrize(
    ("frame", "settings"),
    [
        (TABLE, {"preset": "default", "min_recall": 0.8}),
        (TABLE, {"preset": "best", "trials": 2, "outliers": "clip"}),
        (TABLE.assign(day=range(900)), {"time": "day", "outliers": "drop"}),
        (corrupt_rows(), {"model": ["logistic"]}),
        (payments(50_000).rename(columns={"fraud": "churn"}), {"outliers": "off"}),
    ],
    ids=["default", "search", "time", "a filter that wins", "sampled rows"],
)
def test_it_makes_the_very_model_that_the_flow_makes(frame, settings):
    settings, rows = {"preset": "fast", "folds": 2} | settings, frame.drop(columns="churn")
    result, fitted = (
        train(frame, "churn", **settings),
        Classifier(**settings).fit(rows, frame.churn),
    )
    loaded, apart = load_model(result.model), {"tasks", "data_hash"}
    assert fitted.result_.model_dump(exclude=apart) == result.model_dump(exclude=apart)
    np.testing.assert_array_equal(fitted.predict_proba(rows[:99]), loaded.predict_proba(rows[:99]))
    assert (type(loaded), loaded.get_params()) == (Classifier, fitted.get_params())


def test_it_works_in_a_pipeline_a_cross_validation_and_a_search():
    cells, y = make_classification(600, 6, flip_y=0.1, random_state=0)
    pipeline = make_pipeline(StandardScaler(), quick())
    assert cross_val_score(pipeline, cells, y, cv=2, scoring="roc_auc").min() > 0.85
    search = GridSearchCV(quick(), {"drop": [["income", "plan"], []]}, cv=2, scoring="roc_auc")
    assert search.fit(X, Y).best_params_ == {"drop": []}


def test_on_random_labels_it_claims_nothing():
    frame = random_labels()
    fitted = quick().fit(frame.drop(columns="churn"), frame.churn)
    assert fitted.result_.estimate.low < 0.5 < fitted.result_.estimate.high
    assert found(fitted.result_, "no-better-than-baseline")


@pytest.mark.parametrize(
    "labels", [("no", "yes"), ("stay", "churn"), (0.0, 1.0), (False, True), ("0", "1"), (-1, 1)]
)
def test_labels_keep_their_type_and_order_through_saving(labels, tmp_path):
    is_positive = (Y == "yes") & (X.visits < 6)
    y = np.array(labels)[is_positive * 1]
    fitted = quick().fit(X, y)
    fitted.save(tmp_path / "model")
    for model in (fitted, load_model(tmp_path / "model"), pickle.loads(pickle.dumps(fitted))):
        assert list(map(repr, model.classes_.tolist())) == list(map(repr, sorted(labels)))
        probability = model.predict_proba(X)[:, sorted(labels).index(labels[1])]
        assert roc_auc_score(is_positive, probability) > 0.85
        expected = np.array(labels)[(probability >= model.threshold_) * 1]
        np.testing.assert_array_equal(model.predict(X), expected)


def test_a_saved_classifier_serves_the_command_and_arrays(tmp_path):
    fitted = quick().fit(X, Y, sample_weight=1 + X.visits)
    fitted.save(tmp_path / "m")
    X.to_csv(tmp_path / "x.csv", index=False)
    assert (
        run(
            [
                "predict",
                *(str(tmp_path / n) for n in ("m", "x.csv")),
                "--out",
                str(tmp_path / "p.csv"),
            ]
        )
        == 0
    )
    expected = fitted.predict_proba(X)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "p.csv").probability, expected[:, 1])
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_array_equal(
            load_model(tmp_path / "m").predict_proba(X.to_numpy()), expected
        )
    assert clone(load_model(tmp_path / "m")).get_params() == fitted.get_params()


def test_saving_never_replaces_a_folder_of_other_things(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not a foldwise model"):
        quick().fit(X, Y).save(tmp_path)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_sample_weights_equal_a_weight_column_and_the_input_is_left_alone():
    weight, before = 1.0 + X.visits, X.copy()
    by_column = quick(weight="w").fit(X.assign(w=weight), Y)
    shuffled_index = Y.set_axis(Y.index[::-1])  # Rows pair by place, as everywhere in scikit-learn.
    by_argument = quick().fit(X, shuffled_index, sample_weight=weight)
    np.testing.assert_array_equal(by_argument.predict_proba(X), by_column.predict_proba(X))
    pd.testing.assert_frame_equal(X, before)


def test_a_target_left_in_x_is_caught_and_logged(caplog):
    assert found(quick().fit(TABLE, Y).result_, "target-leak")[0].columns == ("churn",)
    assert "'churn' alone gives the target away" in caplog.text


def test_an_unknown_setting_is_named():
    with pytest.raises(InputError, match="Did you mean 'min_recall'"):
        quick(min_recal=0.5).fit(X, Y)


def test_the_estimators_import_no_prefect():
    script = (
        "import sys, foldwise as f; from foldwise.synthetic import payments; t = payments(900)\n"
        "y = t.pop('fraud'); f.Classifier('fast').fit(t, y); f.Crosses, f.IQRFilter\n"
        "print('prefect' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_the_trained_decimal_mark_does_not_overrule_what_new_cells_show():
    with_commas = X.assign(income=X.income.astype(str).str.replace(".", ","))
    fitted = quick(decimal="comma").fit(with_commas, Y)
    for frame in (with_commas, X.astype(str)):
        np.testing.assert_array_equal(fitted.predict_proba(frame), fitted.predict_proba(X))


def test_costs_need_a_stated_positive_where_the_classes_are_even():
    y = np.where(X.income > X.income.median(), "good", "bad")
    with pytest.raises(InputError, match="Give positive="):
        quick(false_negative_cost=5, drop="income").fit(X, y)
    assert (
        quick(false_negative_cost=5, drop="income", positive="good").fit(X, y).positive_ == "good"
    )


def test_a_flows_model_has_the_positive_second_or_sorted_classes_for_scorers():
    frame = TABLE.replace({"churn": {"yes": "churn", "no": "stay"}})
    folder = train(frame, "churn", preset="fast", folds=2, positive="churn").model
    plain, for_scorers = load_model(folder), load_model(folder, sort_classes=True)
    expected = roc_auc_score(Y, plain.predict_proba(X)[:, 1])
    assert get_scorer("roc_auc")(for_scorers, X, frame.churn) == pytest.approx(expected)
    assert expected > 0.75
    np.testing.assert_array_equal(plain.predict(X), for_scorers.predict(X))


def test_columns_are_chosen_by_number_and_explained_in_their_order():
    cells = np.random.default_rng(0).normal(size=(600, 12))
    y = cells[:, 10] + cells[:, 2] + np.random.default_rng(1).normal(size=600) > 0
    frame = pd.DataFrame(cells, columns=range(100, 112))
    for rows, dropped in ((cells, np.array([2])), (frame, frame.columns[[2]])):
        fitted = quick(drop=dropped).fit(rows, y)
        for sizes in (fitted.feature_importances_, fitted.explain(rows).std().to_numpy()):
            assert (sizes.argmax(), sizes[2]) == (10, 0)
