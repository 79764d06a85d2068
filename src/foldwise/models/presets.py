"""The recipes that each preset trains, and parameters that follow the table's shape."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

from foldwise.arrays import Ints
from foldwise.errors import InputError, suggestion
from foldwise.models.sampling import minority
from foldwise.settings import Encoding, Recipe, Settings
from foldwise.tables.dataset import Outcomes
from foldwise.tables.names import find_column
from foldwise.tables.schema import Schema

ENCODED: dict[str, Any] = {"encoder": ["label", "count", "target"], "crosses": "selected"}
TUNED = {
    "lightgbm": Recipe(model="lightgbm", tuned=True, **ENCODED),
    "lightgbm-extra": Recipe(model="lightgbm", tuned=True, params={"extra_trees": True}, **ENCODED),
    "xgboost": Recipe(model="xgboost", tuned=True, encoder=["label", "target"]),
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
FASTEST_PACE = 1.5
REFIT_ROWS = 15_000
REFIT_MINORITY = 1_000
PLAIN_LOGISTIC = Recipe(model="logistic", encoder=["one_hot"], params={"max_iter": 200})


class Member(BaseModel, frozen=True):
    """A recipe as one run uses it. A higher `pace` trades a tuned recipe's accuracy for time."""

    name: str
    recipe: Recipe
    pace: float = 1.0
    smoothing: float | None = None


class Needs(BaseModel, frozen=True):
    """What a member asks of its encoder. Members with equal needs share one."""

    select: bool = False
    all_pairs: bool = False
    smoothing: float | None = None

    @classmethod
    def of(cls, member: Member) -> "Needs":
        recipe = member.recipe
        select = recipe.tuned or recipe.crosses == "selected"
        return cls(select=select, all_pairs=recipe.crosses == "pairs", smoothing=member.smoothing)


@dataclass(frozen=True)
class Planned:
    """One fit to be made. Fold None has every row, and only a refit has a `last_stage`."""

    member: Member
    fold: int | None
    is_treated: bool = False
    last_stage: int | None = None


@dataclass(frozen=True)
class Preset:
    recipes: tuple[str, ...]
    pace: float
    crosses: int
    trials: int = 0
    always_averages: bool = False


PRESETS = {
    "fast": Preset(("lightgbm", "logistic"), pace=FASTEST_PACE, crosses=12),
    "default": Preset(("lightgbm", "xgboost", "logistic"), pace=1.0, crosses=30),
    "best": Preset(tuple(TUNED), pace=0.5, crosses=60, trials=12, always_averages=True),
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


def encoding_of(settings: Settings, needs: Needs) -> Encoding:
    """The user's settings come before the preset's, and before a search's `smoothing`.

    What the encoder will not read is blanked, so that it does not part equal cache keys.
    """
    given = settings.max_crosses
    crosses = PRESETS[settings.preset].crosses if given is None else given
    filled = {
        "max_crosses": crosses * needs.select,
        "smoothing": settings.smoothing or needs.smoothing,
        "noise": 0,
    }
    return settings.part(Encoding).model_copy(update=filled)


def ships_a_refit(settings: Settings, outcomes: Outcomes) -> bool:
    """A refit predicts several times as fast. The folds' average is steadier where rows are few."""
    if settings.time:
        return True
    is_large = len(outcomes.y) >= REFIT_ROWS and outcomes.minority >= REFIT_MINORITY
    return is_large and not (PRESETS[settings.preset].always_averages or settings.time_limit)


def refit_stage(member: Member, stage: int) -> int:
    """More rows bear more rounds."""
    is_boosted = member.recipe.tuned and member.recipe.model != "logistic"
    has_set_rounds = any(
        name.startswith(("n_est", "num_it", "num_boost")) for name in member.recipe.params
    )
    return round(stage * 1.15) if is_boosted and not has_set_rounds else stage


def tuned_params(member: Member, y: Ints) -> dict[str, Any]:
    """Trees grow with the rows of the smaller class, which bound what can be learnt."""
    if not member.recipe.tuned:
        return {}
    size = max(minority(y), 1) / 5_000
    rate = float(np.clip(0.09 * size**0.25, 0.06, 0.2) * member.pace)
    # With rare positives, unbounded Newton steps overshoot in the very first trees.
    shared = {"learning_rate": rate, "reg_lambda": 5, "max_delta_step": 2}
    if member.recipe.model == "lightgbm":
        return shared | {
            "num_leaves": int(np.clip(24 * size**0.5, 6, 96)),
            "feature_fraction": 0.4,
            "min_data_in_leaf": int(np.clip(len(y) / 40, 2, 20)),
        }
    if member.recipe.model == "xgboost":
        depth = int(np.clip(5.5 + np.log2(size) / 2, 4, 8))
        return shared | {"max_depth": depth, "colsample_bytree": 0.5, "subsample": 0.7}
    return {"max_iter": 25}
