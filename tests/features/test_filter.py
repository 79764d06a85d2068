import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldwise.features.outliers import fit_filter
from foldwise.features.ranking import rank_correlations
from foldwise.settings import Filtering


def table(seed):
    rng = np.random.default_rng(seed)
    y = (rng.random(300) < 0.3) * 1
    frame = pd.DataFrame(rng.standard_t(2, (300, 3)) + y[:, None] * [1, -3, 0], columns=list("abc"))
    frame = frame.round(1).mask(rng.random((300, 3)) < 0.05)
    return frame, {name: frame[name].to_numpy() for name in frame}, y


@given(seed=st.integers(0, 1_000), method=st.sampled_from(["pearson", "spearman"]))
def test_the_ranking_equals_pandas(seed, method):
    frame, numbers, y = table(seed)
    expected = frame.assign(y=y).corr(method).y.drop("y").sort_values(key=abs, ascending=False)
    ranking = rank_correlations(numbers, y, method=method).correlations
    assert list(ranking) == list(expected.index)
    np.testing.assert_allclose(list(ranking.values()), expected, atol=1e-12)


def test_a_weight_counts_like_repeating_the_row():
    frame, numbers, y = table(0)
    weight = 1 + 2 * (1 - y)
    expected = frame.assign(y=y).loc[frame.index.repeat(weight)].corr().y.drop("y").to_dict()
    assert rank_correlations(numbers, y, weight * 1.0).correlations == pytest.approx(expected)


@given(
    seed=st.integers(0, 1_000),
    weight=st.floats(0.5, 3),
    classes=st.sampled_from([("larger", [0]), ("positive", [1]), ("both", [0, 1])]),
)
def test_the_filter_equals_the_recipe_in_pandas(seed, weight, classes):
    frame, numbers, y = table(seed)
    left = frame.assign(y=y)
    for column in ("b", "a"):
        for label in classes[1]:
            first, third = left[left.y == label][column].quantile([0.25, 0.75])
            reach = weight * (third - first)
            outside = (left[column] < first - reach) | (left[column] > third + reach)
            left = left[~((left.y == label) & outside)]
    filtering = Filtering(iqr_weight=weight, outlier_class=classes[0])
    assert np.flatnonzero(fit_filter(numbers, y, "bac", filtering).kept).tolist() == list(
        left.index
    )


def test_a_column_without_spread_is_skipped_and_named():
    _, numbers, y = table(0)
    numbers["flat"] = (np.arange(300) % 20 == 0) * 1.0
    fitted = fit_filter(numbers, y, ["flat", "b", "a", "c"], Filtering()).fitted
    assert [fence.column for fence in fitted.fences] == ["b", "a"]
    assert [(one.code, one.columns) for one in fitted.findings] == [("no-spread", ("flat",))]
