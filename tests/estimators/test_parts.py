import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from samples import corrupt_rows, customers, random_labels
from sklearn import preprocessing
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from foldwise import Crosses, IQRFilter, TargetEncoder, rank_correlations

TABLE = customers(900)


def parity(rows=3_000):
    codes = np.random.default_rng(0).integers(0, 6, (rows, 3))
    y = np.random.default_rng(1).random(rows) < 0.15 + 0.7 * ((codes[:, 0] + codes[:, 2]) % 2)
    return "v" + pd.DataFrame(codes, columns=list("abc")).astype(str), y


def test_target_means_equal_scikit_learns_on_new_rows():
    known, new = TABLE[["plan", "visits"]], pd.DataFrame({"plan": ["plus", "?"], "visits": [99, 3]})
    expected = preprocessing.TargetEncoder(smooth=5.0).fit(known, TABLE.churn).transform(new)
    ours = TargetEncoder(5).fit(known, TABLE.churn).transform(new)
    np.testing.assert_allclose(ours, expected, rtol=1e-6)


def test_fit_transform_keeps_a_rows_label_from_it_and_fit_then_transform_does_not():
    frame = random_labels()
    encoder, levels = TargetEncoder(1), frame[["a"]]
    assert abs(roc_auc_score(frame.churn, encoder.fit_transform(levels, frame.churn)) - 0.5) < 0.04
    assert roc_auc_score(frame.churn, encoder.transform(levels)) > 0.6


def test_rows_of_a_group_do_not_inform_each_other():
    group = np.arange(3_000) // 10
    y, levels = np.random.default_rng(0).integers(0, 2, 300)[group], group[:, None]
    assert np.ptp(TargetEncoder(1).fit_transform(levels, y, groups=group)) == 0
    assert roc_auc_score(y, TargetEncoder(1).fit_transform(levels, y)) > 0.99


def test_the_cross_that_matters_lets_a_linear_model_learn():
    X, y = parity()
    crossed = make_pipeline(Crosses(max_crosses=1), TargetEncoder(), LogisticRegression())
    assert cross_val_score(crossed, X, y, scoring="roc_auc").mean() > 0.8
    assert cross_val_score(crossed[1:], X, y, scoring="roc_auc").mean() < 0.55
    assert crossed.fit(X, y)[:-1].get_feature_names_out().tolist() == ["a", "b", "c", "a × c"]


def test_pairs_equal_joined_strings_and_an_unseen_one_is_minus_one():
    X, y = parity()
    crosses = Crosses("pairs").set_output(transform="pandas").fit(X, y)
    expected = preprocessing.LabelEncoder().fit_transform(X.a + X.b)
    assert crosses.transform(X)["a × b"].tolist() == expected.tolist()
    unseen = crosses.transform(X[5:6].assign(a="new"))
    assert unseen.columns[unseen.loc[5] == -1].tolist() == ["a", "a × b", "a × c"]


def test_they_give_frames_inside_a_column_transformer():
    steps = make_column_transformer(
        (TargetEncoder(), ["plan"]), (Crosses("pairs"), ["plan", "visits"])
    )
    out = steps.set_output(transform="pandas").fit_transform(TABLE[::-1], TABLE.churn[::-1])
    assert (out.columns[[0, -1]].tolist(), out.index[0]) == (
        ["targetencoder__plan", "crosses__plan × visits"],
        899,
    )


@pytest.mark.parametrize("kind", [TargetEncoder, Crosses])
@pytest.mark.parametrize(
    "check",
    [
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
    ],
)
@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_scikit_learns_checks_of_output_names(kind, check):
    getattr(estimator_checks, check)(kind.__name__, kind())


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_the_ranking_equals_pandas(method):
    expected = TABLE[["income", "visits"]].corrwith(TABLE.churn == "yes", method=method)
    ours = rank_correlations(TABLE.drop(columns="churn"), TABLE.churn, method)
    assert ours.to_dict() == pytest.approx(expected.to_dict())
    assert ours.abs().is_monotonic_decreasing


def test_the_filter_equals_plain_fences():
    frame = corrupt_rows()
    first, third = frame.a[frame.churn == 0].quantile([0.25, 0.75])
    is_inside = frame.a.between(first - 2 * (third - first), third + 2 * (third - first))
    X, y = IQRFilter("a", iqr_weight=2).fit_resample(frame[["a", "b"]], frame.churn)
    pd.testing.assert_frame_equal(
        X.join(y), frame[is_inside | (frame.churn == 1)][["a", "b", "churn"]]
    )


def test_in_a_pipeline_the_filter_helps_the_fit_and_drops_no_scored_row():
    frame = corrupt_rows()
    X, y = frame[["a", "b", "c"]].to_numpy(), frame.churn.to_numpy()
    pipeline = make_sampling_pipeline(IQRFilter(), LogisticRegression()).fit(X, y)
    assert len(pipeline.predict(X)) == len(y) > len(pipeline[0].sample_indices_)
    assert pipeline[-1].coef_[0, 0] > 1.5 > 10 * LogisticRegression().fit(X, y).coef_[0, 0]
