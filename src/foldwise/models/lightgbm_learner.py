"""LightGBM."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
from lightgbm.basic import _ConfigAliases

from foldwise.arrays import Floats
from foldwise.errors import InputError, suggestion
from foldwise.features.design import Matrix
from foldwise.models.learner import Problem, Watch, boost, round_limit

DRAWS = 20
RESERVED = {"objective", "boosting", "num_threads", "monotone_constraints", "early_stopping_round"}


@dataclass(frozen=True)
class LightGbm:
    booster: lightgbm.Booster

    @classmethod
    def fit(cls, problem: Problem, watch: Watch) -> LightGbm:
        params = {
            "objective": "binary",
            "metric": "none",
            "verbosity": -1,
            "seed": problem.seed,
            "num_threads": problem.threads,
            # Together these make the trees the same on any number of threads.
            "deterministic": True,
            "force_col_wise": True,
            **_main_names(problem.params),
        }
        rounds = round_limit(params.pop("num_iterations", None), problem)
        if directions := problem.design.directions:
            params["monotone_constraints"] = directions
        try:
            rows = lightgbm.Dataset(
                problem.design.matrix, problem.y, weight=problem.weight, params=params
            )
            booster = lightgbm.Booster(params, rows)
        except lightgbm.basic.LightGBMError as error:
            raise InputError(f"LightGBM refuses its parameters: {str(error).strip()}") from None
        totals: list[Floats] = [np.zeros(batch.shape[0]) for batch in problem.validation]
        counted = 0

        def margins() -> list[Floats]:
            nonlocal counted
            if booster.current_iteration() > counted:
                for total, batch in zip(totals, problem.validation, strict=True):
                    total[:] += booster.predict(
                        batch, counted, raw_score=True, num_threads=problem.threads
                    )
            counted = booster.current_iteration()
            return totals

        def grow(done: int) -> None:
            # A draw of columns that allows no split adds no tree, and stages must count trees.
            for _ in range(DRAWS if booster.current_iteration() == done else 0):
                booster.update()
                if booster.current_iteration() > done:
                    return

        boost(problem, watch, rounds, grow, margins)
        return cls(booster.free_dataset())

    @classmethod
    def load(cls, folder: Path) -> LightGbm:
        return cls(lightgbm.Booster(model_str=(folder / "lightgbm.txt").read_text("utf-8")))

    def save(self, folder: Path) -> None:
        (folder / "lightgbm.txt").write_bytes(self.booster.model_to_string().encode())

    def at(self, stage: int) -> LightGbm:
        return LightGbm(lightgbm.Booster(model_str=self.booster.model_to_string(stage)))

    def margin(self, matrix: Matrix) -> Floats:
        return np.asarray(self.booster.predict(matrix, raw_score=True, num_threads=1))

    def contributions(self, matrix: Matrix) -> Matrix:
        return self.booster.predict(matrix, pred_contrib=True, num_threads=1)[:, :-1]  # type: ignore[call-overload]


def _main_names(params: Mapping[str, Any]) -> dict[str, Any]:
    """LightGBM ignores an unknown name, and lets a main name silently beat its alias."""
    aliases = _ConfigAliases._get_all_param_aliases()
    main = {alias: name for name, spellings in aliases.items() for alias in spellings}
    for name in params:
        if name not in main:
            raise InputError(f"LightGBM has no parameter {name!r}. {suggestion(name, main)}")
        if main[name] in RESERVED:
            raise InputError(f"foldwise sets LightGBM's {name!r} itself. Leave it out.")
    return {main[name]: value for name, value in params.items()}
