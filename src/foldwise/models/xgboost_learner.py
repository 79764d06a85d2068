"""XGBoost."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xgboost

from foldwise.arrays import Floats
from foldwise.errors import InputError, suggestion
from foldwise.features.design import Matrix
from foldwise.models.learner import Problem, Watch, boost, round_limit

ALIASES = {
    "eta": "learning_rate",
    "lambda": "reg_lambda",
    "alpha": "reg_alpha",
    "min_split_loss": "gamma",
    "seed": "random_state",
    "num_boost_round": "n_estimators",
}
RESERVED = {"objective", "booster", "n_jobs", "monotone_constraints", "early_stopping_rounds"}


@dataclass(frozen=True)
class XgBoost:
    booster: xgboost.Booster

    @classmethod
    def fit(cls, problem: Problem, watch: Watch) -> XgBoost:
        params = {
            "objective": "binary:logistic",
            "random_state": problem.seed,
            "nthread": problem.threads,
            **_main_names(problem.params),
        }
        rounds = round_limit(params.pop("n_estimators", None), problem)
        if directions := problem.design.directions:
            params["monotone_constraints"] = tuple(directions)
        is_weighted = problem.weight.min() < problem.weight.max()
        weight = problem.weight if is_weighted else None
        rows = xgboost.DMatrix(
            problem.design.matrix, problem.y, weight=weight, nthread=problem.threads
        )
        scored = [xgboost.DMatrix(batch, nthread=problem.threads) for batch in problem.validation]
        try:
            booster = xgboost.Booster(params, [rows, *scored])
            booster.save_config()  # This is where the parameters are checked.
        except xgboost.core.XGBoostError as error:
            reason = str(error).split("Stack trace")[0].strip()
            raise InputError(f"XGBoost refuses its parameters: {reason}") from None

        def margins() -> list[Floats]:
            return [booster.predict(batch, output_margin=True) for batch in scored]

        boost(problem, watch, rounds, lambda done: booster.update(rows, done), margins)
        return cls(booster.reset())

    @classmethod
    def load(cls, folder: Path) -> XgBoost:
        content = bytearray((folder / "xgboost.ubj").read_bytes())
        return cls(xgboost.Booster({"nthread": 1}, model_file=content))

    def save(self, folder: Path) -> None:
        (folder / "xgboost.ubj").write_bytes(self.booster.save_raw("ubj"))

    def at(self, stage: int) -> XgBoost:
        return XgBoost(self.booster[: min(stage, self.booster.num_boosted_rounds())])

    def margin(self, matrix: Matrix) -> Floats:
        return np.asarray(self.booster.inplace_predict(matrix, predict_type="margin"), np.float64)

    def contributions(self, matrix: Matrix) -> Matrix:
        return self.booster.predict(xgboost.DMatrix(matrix, nthread=1), pred_contribs=True)[:, :-1]


def _main_names(params: Mapping[str, Any]) -> dict[str, Any]:
    """XGBoost only warns of an unknown name."""
    known = [*xgboost.XGBClassifier().get_params(), *ALIASES]
    for name in params:
        if name in RESERVED:
            raise InputError(f"foldwise sets XGBoost's {name!r} itself. Leave it out.")
        if name not in known:
            raise InputError(f"XGBoost has no parameter {name!r}. {suggestion(name, known)}")
    return {ALIASES.get(name, name): value for name, value in params.items()}
