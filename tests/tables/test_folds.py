import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import customers, found, load, split

from foldwise import InputError
from foldwise.features.target_means import InnerFolds

FRAME = customers(600)
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta(
    np.random.default_rng(0).integers(0, 120, 600), "D"
)


def sides(dataset, folds):
    return [
        (folds.training(k, dataset.outcomes), folds.validation(k)) for k in range(folds.plan.count)
    ]


@given(count=st.integers(2, 10), seed=st.integers(0, 1_000))
def test_folds_are_stratified_and_shuffled_in_a_sorted_file(count, seed):
    dataset = load(FRAME.sort_values("income"))
    fold = split(dataset, folds=count, seed=seed).fold
    assert np.ptp(np.bincount(fold, dataset.outcomes.y)) <= 1
    assert np.ptp(np.bincount(fold)) <= 1
    assert abs(np.corrcoef(fold, np.arange(600))[0, 1]) < 0.2


@given(groups=st.integers(12, 300), seed=st.integers(0, 1_000))
def test_a_group_stays_in_one_fold_and_one_inner_fold(groups, seed):
    group = np.random.default_rng(seed).integers(0, groups, 600)
    dataset = load(FRAME.assign(g=group), group="g")
    inner = InnerFolds.like_outer(dataset.outcomes, 0, seed)
    for fold in (split(dataset, seed=seed).fold, inner.writes):
        assert pd.Series(fold).groupby(group).nunique().max() == 1


def test_copies_share_a_fold_whatever_their_ids():
    dataset = load(pd.concat([FRAME, FRAME]).assign(row_id=range(1_200)))
    fold = split(dataset).fold
    assert fold[:600].tolist() == fold[600:].tolist()
    assert found(dataset, "duplicate-rows")[0].count == 600


def test_oversampled_positives_and_many_repeats_are_copies_among_few_values_too():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 4, (2_000, 6))).assign(churn=rng.random(2_000) < 0.05)
    assert not found(load(frame), "duplicate-rows")
    assert found(load(pd.concat([frame, frame[frame.churn]])), "duplicate-rows")
    wide = pd.DataFrame(rng.integers(0, 100, (250, 6))).assign(churn=[0, 1] * 125)
    assert found(load(pd.concat([wide] * 11)), "duplicate-rows")[0].count == 2_500


def test_rows_of_a_table_with_few_distinct_rows_are_not_tied_together():
    dataset = load(FRAME[["plan", "visits", "churn"]])
    assert len(set(dataset.outcomes.unit)) == 600


@pytest.mark.parametrize(("gap", "days"), [(None, 0), ("7d", 7), ("1w", 7)])
def test_time_folds_train_on_the_past_less_the_gap(gap, days):
    dataset = load(FRAME.assign(day=DAYS), time="day")
    for training, validation in sides(dataset, split(dataset, gap=gap)):
        allowed = DAYS[validation].min() - pd.Timedelta(days=days) > DAYS
        assert training.tolist() == np.flatnonzero(allowed).tolist()


def test_file_order_is_time_and_the_gap_is_in_rows():
    dataset = load(FRAME, time="file-order")
    for training, validation in sides(dataset, split(dataset, gap="20")):
        assert training.tolist() == list(range(validation.min() - 20))


def test_inner_folds_under_time_see_only_the_past_and_never_their_own_group():
    frame = FRAME.assign(day=DAYS, g=np.arange(600) // 2)
    outcomes = load(frame, time="day", group="g").outcomes
    inner = InnerFolds.like_outer(outcomes, gap=5 * 86_400, seed=0)
    pupil, teacher = np.nonzero(inner.sees[inner.reads][:, inner.writes])
    assert len(pupil) > 10_000
    assert (DAYS[pupil] - DAYS[teacher]).min() > pd.Timedelta(days=5)
    assert (pupil // 2 != teacher // 2).all()


def test_a_gap_must_fit_the_time_column():
    with pytest.raises(InputError, match="duration such as 30d"):
        split(load(FRAME.assign(day=DAYS), time="day"), gap="7")


def test_given_folds_are_used_as_they_are_but_copies_are_withheld():
    frame = pd.concat([FRAME, FRAME[:1]]).assign(kfold=np.arange(601) % 11)
    dataset = load(frame, fold_column="kfold")
    folds = split(dataset)
    assert folds.fold.tolist() == frame.kfold.tolist()
    assert 600 not in folds.training(0, dataset.outcomes)
    assert found(folds.plan, "withheld-rows")[0].count == 1


def test_fewer_positives_than_folds_give_fewer_folds_or_an_error():
    folds = split(load(FRAME.assign(churn=np.arange(600) < 3)))
    assert folds.plan.count == found(folds.plan, "fewer-folds")[0].count == 3
    with pytest.raises(InputError, match="1 are positive and 599 negative"):
        split(load(FRAME.assign(churn=np.arange(600) < 1)))
