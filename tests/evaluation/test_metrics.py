import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import ks_2samp
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from foldwise.evaluation.blend import fit_blend
from foldwise.evaluation.metrics import Ranked, confusion_matrix
from foldwise.evaluation.scoring import Scorer
from foldwise.evaluation.threshold import choose_threshold
from foldwise.settings import Deciding
from foldwise.tables.dataset import Outcomes

REFERENCE = {
    "roc_auc": metrics.roc_auc_score,
    "average_precision": metrics.average_precision_score,
    "log_loss": metrics.log_loss,
    "precision": lambda y, p, **weight: metrics.precision_score(y, p >= 0.4, **weight),
    "recall": lambda y, p, **weight: metrics.recall_score(y, p >= 0.4, **weight),
    "f1": lambda y, p, **weight: metrics.f1_score(y, p >= 0.4, **weight),
}


def scored(seed, rows=300):
    rng = np.random.default_rng(seed)
    probability = expit(rng.normal(-1, 1.5, rows)).round(2).clip(0.01, 0.99)
    return (rng.random(rows) < probability) * 1, probability, rng.random(rows) + 0.2


def scorer_of(y, weight, unit=None, period=None):
    rows = np.arange(len(y))
    return Scorer(Outcomes(y, weight, rows if unit is None else unit, rows), period)


@given(seed=st.integers(0, 10**6))
def test_weighted_metrics_with_ties_equal_scikit_learns(seed):
    y, probability, weight = scored(seed)
    for name, score in scorer_of(y, weight).score(probability, probability >= 0.4).items():
        assert score.value == pytest.approx(REFERENCE[name](y, probability, sample_weight=weight))
    expected = metrics.confusion_matrix(y, probability >= 0.4, sample_weight=weight)
    np.testing.assert_allclose(confusion_matrix(y, probability >= 0.4, weight), expected)


def test_ks_and_the_top_shares_equal_plain_versions():
    y, probability, _ = scored(0, 1_000)
    probability = probability + np.arange(1_000) * 1e-9
    ranked, top = Ranked(y, probability), y[np.argsort(-probability)[:100]]
    assert ranked.ks() == pytest.approx(
        ks_2samp(probability[y == 1], probability[y == 0]).statistic
    )
    assert ranked.top(0.1) == pytest.approx((top.mean(), top.sum() / y.sum()))


@pytest.mark.parametrize("name", REFERENCE)
def test_intervals_match_a_bootstrap_of_groups(name):
    y, probability, weight = (np.repeat(one, 3) for one in scored(1, 500))
    rng, unit = np.random.default_rng(0), np.arange(1_500) // 3
    other = (probability + rng.normal(0, 0.2, 500)[unit]).clip(0.02, 0.98)
    draws = [
        weight * np.bincount(rng.integers(0, 500, 500), minlength=500)[unit] for _ in range(300)
    ]
    own, others = (
        np.array([REFERENCE[name](y, p, sample_weight=w) for w in draws])
        for p in (probability, other)
    )
    scorer = scorer_of(y, weight, unit)
    one, two = (scorer.score(p, p >= 0.4)[name] for p in (probability, other))
    for interval, values in (
        (scorer.interval(one), own),
        (scorer.difference(one, two), own - others),
    ):
        assert interval.high - interval.low == pytest.approx(3.92 * values.std(), rel=0.15)


def test_periods_are_scored_apart_so_a_moving_base_rate_earns_nothing():
    period = np.arange(4_000) // 1_000
    rate = 0.05 + 0.25 * period
    y = (np.random.default_rng(0).random(4_000) < rate) * 1
    assert scorer_of(y, np.ones(4_000), period=period).score(rate)["roc_auc"].value == 0.5
    assert scorer_of(y, np.ones(4_000)).score(rate)["roc_auc"].value > 0.75


def test_a_perfect_score_on_few_rows_still_has_an_interval():
    y = np.array([0, 1] * 10)
    scorer = scorer_of(y, np.ones(20))
    assert scorer.interval(scorer.score(y * 0.8 + 0.1)["roc_auc"]).low == pytest.approx(0.7)


@given(seed=st.integers(0, 10**6), miss=st.floats(0.2, 20))
def test_thresholds_equal_a_search_over_every_cut(seed, miss):
    y, probability, weight = scored(seed, 120)
    ranked, cuts = Ranked(y, probability, weight), [*np.unique(probability), 1]

    def cost(cut):
        return weight @ ((probability >= cut) * (1 - y) + miss * (probability < cut) * y)

    def f1(cut):
        return 2 * (weight @ ((probability >= cut) * y)) / (weight @ ((probability >= cut) + y))

    cheapest, _ = choose_threshold(ranked, Deciding(false_negative_cost=miss))
    assert cost(cheapest) == pytest.approx(min(map(cost, cuts)))
    assert f1(choose_threshold(ranked, Deciding())[0]) == pytest.approx(max(map(f1, cuts)))


@pytest.mark.parametrize("rule", ["precision", "recall"])
def test_a_minimum_holds_on_fresh_rows_nine_times_in_ten(rule):
    fresh_y, fresh, _ = scored(99, 100_000)
    reached = []
    for seed in range(30):
        y, probability, _ = scored(seed, 3_000)
        cut, _ = choose_threshold(Ranked(y, probability), Deciding(**{f"min_{rule}": 0.7}))
        reached.append(getattr(metrics, f"{rule}_score")(fresh_y, fresh >= cut))
    assert np.mean(np.array(reached) >= 0.7) >= 0.9
    assert np.mean(reached) < 0.75


def test_an_unreachable_precision_is_reported():
    y, _, noise = scored(0)
    assert not choose_threshold(Ranked(y, noise / 2), Deciding(min_precision=0.95))[1]


def test_the_blend_equals_a_logistic_regression_and_never_goes_negative():
    rng = np.random.default_rng(0)
    margins = rng.normal(size=(50_000, 3))
    y = (rng.random(50_000) < expit(margins @ [1.2, 0.3, -0.5] - 1)) * 1
    weights, intercept = fit_blend(margins, y, np.ones(50_000), None)
    expected = LogisticRegression().fit(margins[:, :2], y)
    assert [*weights, intercept] == pytest.approx(
        [*expected.coef_[0], 0, *expected.intercept_], abs=0.01
    )
