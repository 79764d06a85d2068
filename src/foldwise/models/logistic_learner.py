"""Logistic regression. Its stages are a path of ever weaker penalties."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_matrix, diags

from foldwise.arrays import Floats, Ints, Mask
from foldwise.errors import InputError, suggestion
from foldwise.features.design import Matrix
from foldwise.models.learner import Problem, Watch
from foldwise.parquet import read_arrays, write_arrays

if TYPE_CHECKING:
    from sklearn.linear_model import LogisticRegression

PATH = (0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
# Columns for each stored entry of a row, from which dropping the empty ones is worth a copy.
WIDE = 200
PENALTY = {"C", "alpha"}
RESERVED = {"warm_start", "n_jobs", "verbose"}


@dataclass(frozen=True)
class Logistic:
    """One row of coefficients for each stage, with the intercept last."""

    path: Floats

    @classmethod
    def fit(cls, problem: Problem, watch: Watch) -> Logistic:
        estimator = _estimator(problem)
        strengths = _strengths(problem)
        matrix, used = _without_empty_columns(problem.design.matrix)
        directions = np.repeat(problem.design.signs, problem.design.widths)[used]
        path = []
        for stage, strength in enumerate(strengths[: problem.last_stage], start=1):
            solved = _solve(_with_strength(estimator, strength), matrix, directions, problem)
            path.append(np.zeros(len(used) + 1))
            path[-1][np.append(used, True)] = solved
            watch.record(stage, list(map(cls(path[-1][None]).margin, problem.validation)))
            if watch.has_stalled(patience=1) or (stage < len(strengths) and watch.must_stop()):
                break
        return cls(np.array(path))

    @classmethod
    def load(cls, folder: Path) -> Logistic:
        return cls(np.array(list(read_arrays(folder / "logistic.parquet").values())))

    def save(self, folder: Path) -> None:
        stages = {f"stage {stage}": row for stage, row in enumerate(self.path, start=1)}
        write_arrays(folder / "logistic.parquet", stages)

    def at(self, stage: int) -> Logistic:
        return Logistic(self.path[:stage][-1:])

    def margin(self, matrix: Matrix) -> Floats:
        # Sparse rows are summed in order, so a row's margin does not depend on its batch.
        return np.asarray(csr_matrix(matrix) @ self.path[-1, :-1] + self.path[-1, -1])

    def contributions(self, matrix: Matrix) -> Matrix:
        return csr_matrix(matrix) @ diags(self.path[-1, :-1])


def _estimator(problem: Problem) -> LogisticRegression:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    # The cap on iterations is deliberate: each stage starts from the last, and is validated.
    warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn.linear_model")
    estimator = LogisticRegression(warm_start=True, random_state=problem.seed)
    known = (estimator.get_params().keys() | PENALTY) - RESERVED
    for name in problem.params.keys() - known:
        raise InputError(
            f"Logistic regression has no parameter {name!r}. {suggestion(name, known)}"
        )
    return estimator.set_params(**{k: v for k, v in problem.params.items() if k not in PENALTY})


def _strengths(problem: Problem) -> tuple[float, ...]:
    """Values of C, the inverse of the penalty alpha. Users may give either."""
    for name in sorted(PENALTY & problem.params.keys()):
        value = problem.params[name]
        if not isinstance(value, int | float) or value <= 0:
            raise InputError(f"Logistic regression refuses {name} = {value!r}: it must be above 0.")
        return (value if name == "C" else 1 / value,)
    return PATH if problem.tuned else (1.0,)


def _with_strength(estimator: LogisticRegression, strength: float) -> LogisticRegression:
    """scikit-learn 1.10 replaces C with alpha, and Python 3.11 has only 1.9."""
    penalty = {"alpha": 1 / strength} if hasattr(estimator, "alpha") else {"C": strength}
    return estimator.set_params(**penalty)


def _without_empty_columns(matrix: Matrix) -> tuple[Matrix, Mask]:
    """A sample of rows meets few of a million levels, and the others' slopes are 0 anyway."""
    rows, columns = matrix.shape
    if not isinstance(matrix, csr_matrix) or columns < matrix.nnz / rows * WIDE:
        return matrix, np.ones(columns, bool)
    used = np.bincount(matrix.indices, minlength=columns) > 0
    return matrix[:, used], used


def _solve(
    estimator: LogisticRegression, matrix: Matrix, directions: Ints, problem: Problem
) -> Floats:
    """A column whose slope goes against its required direction is left out, and the rest refit."""
    allowed = np.ones(len(directions), np.float32)
    while True:
        try:
            estimator.fit(matrix, problem.y, sample_weight=problem.weight)
        except ValueError as error:
            if not problem.params:
                raise
            raise InputError(f"Logistic regression refuses its parameters: {error}") from None
        slopes = estimator.coef_[0] * allowed
        if not (wrong := slopes * directions < 0).any():
            return np.append(slopes, estimator.intercept_).astype(np.float64)
        allowed[wrong] = 0
        matrix = csr_matrix(matrix) @ diags(allowed)
