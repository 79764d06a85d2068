import lightgbm
import numpy as np
import pytest
import xgboost
from samples import customers, load, split
from sklearn.linear_model import LogisticRegression

from foldwise import InputError
from foldwise.features.design import Encoded
from foldwise.models.fitting import Fold, Prepared
from foldwise.models.presets import TUNED, Member, Needs
from foldwise.settings import Encoding, Recipe

DATASET = load(customers(1_500))
FOLD = Fold(DATASET, split(DATASET), 0, seed=0)
ENCODER = FOLD.encode(Encoding(max_crosses=5), Needs(select=True))


def fit(recipe, **options):
    return FOLD.fit(Member(name="m", recipe=recipe), Prepared(ENCODER), **options)


def matrix(recipe, rows):
    return Encoded(ENCODER, DATASET.typed.take(rows)).design(recipe).matrix


@pytest.mark.parametrize(
    ("model", "reference"),
    [
        ("lightgbm", lightgbm.LGBMClassifier(verbosity=-1)),
        ("xgboost", xgboost.XGBClassifier()),
        ("logistic", LogisticRegression()),
    ],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_plain_recipe_equals_the_librarys_default_model(model, reference):
    recipe, scored = Recipe(model=model), FOLD.folds.validation(0)
    reference.fit(matrix(recipe, FOLD.training_rows), DATASET.outcomes.y[FOLD.training_rows])
    (margins,) = fit(recipe).staged.margins.values()
    expected = reference.predict_proba(matrix(recipe, scored))[:, 1]
    np.testing.assert_allclose(1 / (1 + np.exp(-margins)), expected, atol=1e-4)


@pytest.mark.parametrize("name", TUNED)
def test_a_saved_stage_gives_the_margins_that_were_scored(tmp_path, name):
    fitted = fit(TUNED[name])
    fitted.save(tmp_path)
    assert 1 < fitted.staged.curve.stages[-1] < 1_000
    for stage, margins in list(fitted.staged.margins.items())[::3]:
        learner = type(fitted.learner).load(tmp_path).at(stage)
        again = learner.margin(matrix(TUNED[name], FOLD.folds.validation(0)))
        np.testing.assert_allclose(again, margins, atol=1e-5)


@pytest.mark.parametrize("name", TUNED)
def test_threads_do_not_change_a_fit(name):
    assert fit(TUNED[name], threads=1).staged.curve == fit(TUNED[name], threads=2).staged.curve


def test_an_alias_overrules_our_default():
    recipe = TUNED["lightgbm"].model_copy(update={"params": {"max_leaves": 2, "n_estimators": 7}})
    trees = fit(recipe).learner.booster.dump_model()["tree_info"]
    assert [tree["num_leaves"] for tree in trees] == [2] * 7


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        ("lightgbm", {"num_leafs": 3}, "Did you mean"),
        ("xgboost", {"max_dept": 3}, "Did you mean 'max_depth'"),
        ("logistic", {"c": 3}, "Did you mean 'C'"),
        ("lightgbm", {"num_leaves": 1}, "refuses"),
        ("xgboost", {"max_depth": "deep"}, "refuses"),
        ("logistic", {"C": -1}, "refuses"),
        ("xgboost", {"objective": "reg:squarederror"}, "itself"),
        ("xgboost", {"n_estimators": "many"}, "whole number"),
    ],
)
def test_a_bad_parameter_is_an_error_never_a_score(model, params, message):
    with pytest.raises(InputError, match=message):
        fit(Recipe(model=model, params=params))


@pytest.mark.parametrize("name", TUNED)
def test_a_fit_out_of_time_still_gives_a_model_and_says_so(name):
    staged = fit(TUNED[name], is_out_of_time=lambda: True).staged
    assert (staged.curve.was_cut_short, list(staged.margins)) == (True, [1])
