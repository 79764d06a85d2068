import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import TargetEncoder

from foldwise.features.target_means import InnerFolds, cross_fitted_means, estimate_smoothing


@given(seed=st.integers(0, 10**6), levels=st.integers(1, 30), smoothing=st.floats(0.1, 50))
def test_cross_fitted_means_equal_a_plain_loop(seed, levels, smoothing):
    rng = np.random.default_rng(seed)
    codes, y, fold = (rng.integers(0, high, 80) for high in (levels, 2, 4))
    weight = rng.random(80) + 0.1
    expected = []
    for code, own_fold in zip(codes, fold, strict=True):
        others = fold != own_fold
        prior, same = np.average(y[others], weights=weight[others]), others & (codes == code)
        expected.append(
            (weight[same] @ y[same] + smoothing * prior) / (weight[same].sum() + smoothing)
        )
    means = cross_fitted_means(codes, y, weight, InnerFolds.given(fold), smoothing)
    np.testing.assert_allclose(means, expected)


def test_cross_fitted_means_equal_scikit_learns():
    rng = np.random.default_rng(0)
    codes, y, fold = (rng.integers(0, high, 2_000) for high in (300, 2, 5))
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(5)]
    expected = TargetEncoder(smooth=7.0, cv=splits).fit_transform(codes[:, None], y)[:, 0]
    np.testing.assert_allclose(
        cross_fitted_means(codes, y, None, InnerFolds.given(fold), 7), expected
    )


def test_a_rows_own_label_does_not_reach_its_mean():
    rng = np.random.default_rng(0)
    codes, y = rng.integers(0, 1_000, 5_000), rng.integers(0, 2, 5_000)
    inner = InnerFolds.by_unit(np.arange(5_000), seed=0)
    leaking = InnerFolds(inner.writes, inner.reads, np.ones_like(inner.sees))
    assert roc_auc_score(y, cross_fitted_means(codes, y, None, inner, 1)) == pytest.approx(
        0.5, abs=0.03
    )
    assert roc_auc_score(y, cross_fitted_means(codes, y, None, leaking, 1)) > 0.7


def test_smoothing_recovers_the_strength_of_the_prior():
    rng = np.random.default_rng(0)
    totals = rng.integers(1, 60, 5_000)
    hits = rng.binomial(totals, rng.beta(3, 9, 5_000))
    assert estimate_smoothing(hits * 1.0, totals * 1.0) == pytest.approx(12, rel=0.1)
