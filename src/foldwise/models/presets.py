"""The recipes that each preset trains, and parameters that follow the table's shape."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

from foldwise.arrays import Ints
from foldwise.errors import InputError, suggestion
from foldwise.settings import Encoding, Recipe, Settings
from foldwise.tables.names import find_column
from foldwise.tables.schema import Schema

ENCODED: dict[str, Any] = {"encoder": ["label", "count", "target"], "crosses": "selected"}
TUNED = {
    "lightgbm": Recipe(model="lightgbm", tuned=True, **ENCODED),
    "lightgbm-extra": Recipe(model="lightgbm", tuned=True, params={"extra_trees": True}, **ENCODED),
    "xgboost": Recipe(model="xgboost", tuned=True, encoder=["label"]),
    "logistic": Recipe(
        model="logistic", tuned=True, encoder=["one_hot"], crosses="selected", numbers="binned"
    ),
}
STUDIED = {
    "one-hot-logistic": Recipe(model="logistic", encoder=["one_hot"], numbers="none"),
    "label-xgboost": Recipe(numbers="none"),
    "label-numeric-xgboost": Recipe(),
    "crosses-xgboost": Recipe(crosses="pairs"),
    "target-xgboost": Recipe(encoder=["label", "target"]),
}
PLAIN_LOGISTIC = Recipe(model="logistic", encoder=["one_hot"], params={"max_iter": 200})


class Member(BaseModel, frozen=True):
    """A recipe as one run uses it. A higher `pace` trades a tuned recipe's accuracy for time."""

    name: str
    recipe: Recipe
    pace: float = 1.0


@dataclass(frozen=True)
class Preset:
    recipes: tuple[str, ...]
    pace: float
    crosses: int


PRESETS = {
    "fast": Preset(("lightgbm", "logistic"), pace=2.0, crosses=12),
    "default": Preset(tuple(TUNED), pace=1.0, crosses=30),
    "best": Preset(tuple(TUNED), pace=0.6, crosses=60),
}


def studied_recipes(settings: Settings) -> dict[str, Recipe]:
    return STUDIED | settings.recipes


def members_to_train(settings: Settings, schema: Schema) -> list[Member]:
    preset, known = PRESETS[settings.preset], TUNED | studied_recipes(settings)
    for name in set(settings.recipe) - set(known):
        raise InputError(f"--recipe: there is no {name!r}. {suggestion(name, known)}")
    names = [name for name in preset.recipes if known[name].model in settings.model]
    names += [kind for kind in settings.model if kind not in names] + settings.recipe
    members = [member(name, known[name], settings, schema) for name in names or preset.recipes]
    for kind in set(settings.params) - {one.recipe.model for one in members}:
        raise InputError(
            f"Parameters are given for {kind}, which is not trained. Add --model {kind}."
        )
    return list({one.name: one for one in members}.values())


def member(name: str, recipe: Recipe, settings: Settings, schema: Schema) -> Member:
    """The recipe with the user's parameters, and its columns as the table spells them."""
    numbers = schema.names("number", "number and category", "coded category")
    own = {
        "params": recipe.params | settings.params.get(recipe.model, {}),
        "numeric": [find_column(one, numbers, f"Recipe {name!r}") for one in recipe.numeric],
    }
    pace = PRESETS[settings.preset].pace if recipe.tuned else 1.0
    return Member(name=name, recipe=recipe.model_copy(update=own), pace=pace)


def encoding_of(settings: Settings) -> Encoding:
    given = settings.max_crosses
    crosses = PRESETS[settings.preset].crosses if given is None else given
    return settings.part(Encoding).model_copy(update={"max_crosses": crosses})


def refit_stage(member: Member, stage: int) -> int:
    """More rows bear more rounds."""
    is_boosted = member.recipe.tuned and member.recipe.model != "logistic"
    has_set_rounds = any(
        name.startswith(("n_est", "num_it", "num_boost")) for name in member.recipe.params
    )
    return round(stage * 1.15) if is_boosted and not has_set_rounds else stage


def rows_to_fit(member: Member, y: Ints) -> int:
    """Past some 30 rows of the larger class to one of the smaller, more add little but time."""
    if not member.recipe.tuned:
        return len(y)
    return int(max(40_000, 30 * _minority(y)) / member.pace)


def tuned_params(member: Member, y: Ints) -> dict[str, Any]:
    if not member.recipe.tuned:
        return {}
    minority = _minority(y)
    rate = float(np.clip(0.06 * (minority / 5_000) ** 0.25, 0.04, 0.15) * member.pace)
    if member.recipe.model == "lightgbm":
        return {
            "learning_rate": rate,
            "num_leaves": int(np.clip(24 * (minority / 5_000) ** 0.5, 6, 127)),
            "lambda_l2": 5,
            "max_delta_step": 2,
            "feature_fraction": 0.4,
            "min_data_in_leaf": int(np.clip(len(y) / 40, 2, 20)),
        }
    if member.recipe.model == "xgboost":
        return {
            "learning_rate": rate,
            "max_depth": int(np.clip(np.log2(minority + 1) - 7, 3, 8)),
            "reg_lambda": 5,
            "max_delta_step": 2,
            "colsample_bytree": 0.5,
        }
    return {"max_iter": 60}


def _minority(y: Ints) -> int:
    return int(min(y.sum(), len(y) - y.sum()))
