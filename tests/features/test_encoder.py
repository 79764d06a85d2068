from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import customers, load, read, split
from scipy.sparse import csr_matrix, issparse
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

from foldwise.features.crosses import compact, cross_keys
from foldwise.features.design import CrossFitted, Encoded
from foldwise.models.fitting import Fold
from foldwise.models.presets import TUNED, Member, Needs
from foldwise.settings import Encoding, Filtering, Reading, Recipe
from foldwise.synthetic import payments

SELECT = Needs(select=True)


def fold_of(frame, index=None, **settings):
    dataset = load(frame, **settings)
    return Fold(dataset, split(dataset), index, seed=0)


def matrix(fold, recipe, frame=None, **encoding):
    encoder = fold.encode(Encoding(**encoding), Needs.of(Member(name="m", recipe=recipe)))
    typed = (
        fold.dataset.typed
        if frame is None
        else fold.dataset.schema.convert(read(frame), Reading())[0]
    )
    return Encoded(encoder, typed).design(recipe).matrix


def all_that_a_fold_learns(fold, whole_table=False):
    learner = replace(fold, index=None) if whole_table else fold
    filter_ = learner.filter(learner.rank("pearson"), Filtering())
    encoder = learner.encode(Encoding(max_crosses=10), SELECT, "drop", filter_)
    training = learner.training(filter_.kept)
    views = (
        CrossFitted(encoder, training, noise=0.1, seed=0),
        Encoded(encoder, fold.dataset.typed.take(fold.folds.validation(fold.index))),
    )
    features = [
        csr_matrix(v.design(r).matrix).data.tobytes() for v in views for r in TUNED.values()
    ]
    return filter_.fitted.fences, filter_.kept.tobytes(), features


@pytest.mark.parametrize("folds", [{"fold_column": "k"}, {"time": "k"}], ids=["given", "time"])
def test_validation_labels_change_nothing_that_a_fold_learns(folds):
    frame = payments(8_000).assign(k=np.arange(8_000) % 6)
    before = fold_of(frame, 3, target="fraud", **folds)
    scored = before.folds.validation(3)
    frame.loc[scored, "fraud"] = np.random.default_rng(0).choice(["yes", "no"], len(scored))
    after = fold_of(frame, 3, target="fraud", **folds)
    assert all_that_a_fold_learns(before) == all_that_a_fold_learns(after)
    leaking = (all_that_a_fold_learns(fold, whole_table=True) for fold in (before, after))
    assert all(one != other for one, other in zip(*leaking, strict=True))


def test_a_level_met_only_in_validation_is_unseen():
    frame = customers().assign(k=np.arange(400) % 2)
    frame.loc[[0, 2, 4], "plan"] = "new"
    recipe = Recipe(encoder=["label", "count", "target"], numbers="none")
    assert matrix(fold_of(frame, 0, fold_column="k"), recipe)[0].tolist() == [-1, 0, 0]
    assert matrix(fold_of(frame, 1, fold_column="k"), recipe)[0, 0] >= 0


def test_target_means_for_new_rows_equal_scikit_learns():
    frame = customers()
    new, y = frame[:20].assign(plan=["unseen", "plus"] * 10), frame.churn == "yes"
    expected = TargetEncoder(smooth=5.0).fit(frame[["plan"]], y).transform(new[["plan"]])
    ours = matrix(fold_of(frame), Recipe(encoder="target", numbers="none"), new, smoothing=5)
    np.testing.assert_allclose(ours + y.mean(), expected, rtol=1e-6)


def test_weights_count_in_target_means():
    frame = customers().assign(w=np.arange(400) % 3 + 1.0)
    y, recipe = frame.churn == "yes", Recipe(encoder="target", numbers="none")
    expected = (frame.w * y).groupby(frame.plan).transform("sum") / frame.groupby(
        "plan"
    ).w.transform("sum")
    ours = matrix(fold_of(frame, weight="w"), recipe, smoothing=1e-9)[:, 0]
    np.testing.assert_allclose(ours + np.average(y, weights=frame.w), expected, rtol=1e-6)


def test_linear_features_equal_scikit_learns():
    frame = customers()
    frame.loc[:8, "income"] = np.nan
    ours = matrix(fold_of(frame), Recipe(model="logistic", encoder="one_hot")).toarray()
    numbers = frame[["income", "visits"]]
    scaled = StandardScaler().fit(numbers).transform(numbers.fillna(numbers.median()))
    np.testing.assert_allclose(ours[:, :2], scaled, atol=1e-5)
    np.testing.assert_array_equal(
        ours[:, 2:5], OneHotEncoder().fit_transform(frame[["plan"]]).toarray()
    )


def test_rare_levels_share_a_label():
    frame = customers()
    frame.loc[:2, "plan"] = ["x", "y", "y"]
    labels = matrix(fold_of(frame), Recipe(numbers="none"), min_level_rows=3)[:, 0]
    assert labels[0] == labels[1] not in labels[3:]


def test_noise_touches_training_rows_only():
    fold, recipe = fold_of(customers()), Recipe(encoder="target", numbers="none")
    encoder, training = fold.encode(Encoding(), SELECT), fold.training()
    plain, noisy = (
        CrossFitted(encoder, training, noise, 0).design(recipe).matrix for noise in (0, 0.5)
    )
    assert (noisy - plain).std() == pytest.approx(0.5 * plain.std(), rel=0.15)
    assert len(np.unique(matrix(fold, recipe, noise=0.5))) == 3


@given(seed=st.integers(0, 1_000), sizes=st.lists(st.integers(1, 3_000), min_size=2, max_size=3))
def test_integer_crosses_equal_joined_strings(seed, sizes):
    codes = [
        np.random.default_rng([seed, at]).integers(0, size, 200) for at, size in enumerate(sizes)
    ]
    joined = ["_".join(f"{code:04d}" for code in row) for row in zip(*codes, strict=True)]
    _, positions = compact(cross_keys(codes, sizes), int(np.prod(sizes)))
    assert positions.tolist() == np.unique(joined, return_inverse=True)[1].tolist()


def test_the_cross_that_matters_is_selected_first_and_none_without_one():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 6, (4_000, 4))
    frame = "v" + pd.DataFrame(codes, columns=list("abcd")).astype(str)

    def selected(risk):
        fold = fold_of(frame.assign(churn=rng.random(4_000) < risk))
        terms = fold.encode(Encoding(max_crosses=5), SELECT).terms
        return [term.spec.columns for term in terms if len(term.spec.columns) > 1]

    assert selected(0.2 + 0.5 * ((codes[:, 1] + codes[:, 3]) % 2))[0] == ("b", "d")
    assert selected(0.2 + 0.08 * codes[:, 0]) == []


def test_many_levels_stay_sparse():
    codes = np.random.default_rng(0).integers(0, 1_400, (20_000, 2))
    frame = ("v" + pd.DataFrame(codes, columns=["a", "b"]).astype(str)).assign(
        churn=[0, 1] * 10_000
    )
    ours = matrix(fold_of(frame), Recipe(model="logistic", encoder="one_hot", crosses="pairs"))
    assert issparse(ours)
    assert ours.nnz == 3 * 20_000
