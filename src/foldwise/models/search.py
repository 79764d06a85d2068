"""The `best` preset's search over LightGBM's parameters and its encodings.

There are two searches, steered by different folds. A fold is never scored with the outcome of a
search that it steered, so the search's luck does not reach the estimate.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from foldwise.models.budget import SEARCH_SHARE, Budget
from foldwise.models.fits import Staged
from foldwise.models.presets import FASTEST_PACE, PRESETS, Member, Planned
from foldwise.settings import Settings

if TYPE_CHECKING:
    import optuna

RANDOM_TRIALS = 6
STEERING_FOLDS = 2


def search(
    members: Sequence[Member],
    settings: Settings,
    folds: int,
    budget: Budget,
    fit: Callable[[list[Planned]], Sequence[Staged]],
) -> tuple[list[Member], dict[str, list[int]]]:
    """The members with those that the searches find, and the folds that steered each."""
    base = next((member for member in members if member.name == "lightgbm"), None)
    trials = PRESETS[settings.preset].trials if settings.trials is None else settings.trials
    if base is None or trials == 0:
        return list(members), {}
    given = settings.params.get("lightgbm", {})
    searches = [Search(number, base, given, folds, settings.seed) for number in (0, 1)]
    with budget.share(SEARCH_SHARE):
        for _ in range(trials):
            asked = [(one.ask(), one.steered_by) for one in searches]
            fits = iter(
                fit([Planned(member, fold) for member, steering in asked for fold in steering])
            )
            for one in searches:
                one.tell(sum(min(next(fits).curve.losses) for _ in one.steered_by))
            if budget.is_spent:
                break
    found = [one.best() for one in searches]
    return [*members, *found], {one.name: one.steered_by for one in searches}


class Search:
    """Seeded and told its losses in a fixed order, so a rerun asks for the same cached fits."""

    def __init__(
        self, number: int, base: Member, given: dict[str, Any], folds: int, seed: int
    ) -> None:
        """`given` holds the user's own parameters, which are not searched."""
        import optuna  # It is slow to import.

        self.name, self.base, self.given = f"lightgbm-search-{number + 1}", base, given
        self.steered_by = list(range(number, folds, 2))[: min(STEERING_FOLDS, folds // 2)]
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed + number)
        self._study = optuna.create_study(sampler=sampler)

    def ask(self) -> Member:
        self._trial = self._study.ask()
        return self._member(self._trial, FASTEST_PACE)

    def tell(self, loss: float) -> None:
        self._study.tell(self._trial, loss)

    def best(self) -> Member:
        from optuna.trial import FixedTrial

        return self._member(FixedTrial(self._study.best_params), self.base.pace)

    def _member(self, trial: optuna.trial.BaseTrial, pace: float) -> Member:
        params = {
            "num_leaves": trial.suggest_int("num_leaves", 4, 96, log=True),
            "min_data_in_leaf": trial.suggest_int("min_data_in_leaf", 3, 100, log=True),
            "feature_fraction": trial.suggest_float("feature_fraction", 0.15, 0.7),
            "reg_lambda": trial.suggest_float("reg_lambda", 0.3, 50, log=True),
            "bagging_fraction": trial.suggest_float("bagging_fraction", 0.6, 1, step=0.2),
            "bagging_freq": 1,
            "extra_trees": trial.suggest_categorical("extra_trees", [False, True]),
        }
        encoder = trial.suggest_categorical("encoder", ["label count target", "count target"])
        recipe = {
            "params": params | self.given,
            "encoder": encoder.split(),
            "crosses": trial.suggest_categorical("crosses", ["selected", "none"]),
        }
        return Member(
            name=self.name,
            recipe=self.base.recipe.model_copy(update=recipe),
            pace=pace,
            smoothing=trial.suggest_categorical("smoothing", [None, 2.0, 20.0]),
        )
