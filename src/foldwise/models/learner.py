"""What every kind of model provides, and the early stopping that they share.

A fit passes through stages: boosting rounds, or ever weaker penalties. The validation rows'
margins are kept for each, so that the stage can be chosen afterwards by the other folds.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from scipy.special import entr

from foldwise.arrays import Floats, Ints
from foldwise.errors import InputError
from foldwise.evaluation.metrics import margin_loss
from foldwise.features.design import Design, Matrix
from foldwise.settings import ModelKind

LEARNERS: dict[ModelKind, str] = {
    "lightgbm": "foldwise.models.lightgbm_learner:LightGbm",
    "xgboost": "foldwise.models.xgboost_learner:XgBoost",
    "logistic": "foldwise.models.logistic_learner:Logistic",
}
MOST_ROUNDS = 2_000
# For each round, as a share of the loss of guessing.
LEAST_FALL = 1e-5


@dataclass(frozen=True)
class Problem:
    """`validation` comes in batches. A refit has none, but has its `last_stage` chosen already."""

    design: Design
    y: Ints
    weight: Floats
    validation: Sequence[Matrix]
    params: Mapping[str, Any]
    tuned: bool
    seed: int
    threads: int
    last_stage: int | None = None


@dataclass
class Watch:
    """Records the stages of a fit and says when to stop."""

    y: Ints
    weight: Floats
    stops_early: bool
    is_out_of_time: Callable[[], bool] = lambda: False
    stages: list[int] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    margins: list[Floats] = field(default_factory=list)
    was_cut_short: bool = False

    def record(self, stage: int, batches: Sequence[Floats]) -> None:
        self.stages.append(stage)
        if batches:
            margins = np.concatenate(batches)
            self.margins.append(margins.astype(np.float32))
            self.losses.append(margin_loss(self.y, margins, self.weight))

    def has_stalled(self, patience: int) -> bool:
        """Have that many stages brought no fall in the validation loss worth their time?"""
        if not self.stops_early or len(self.losses) <= patience:
            return False
        fall = min(self.losses[:-patience]) - min(self.losses[-patience:])
        rounds = self.stages[-1] - self.stages[-1 - patience]
        rate = np.average(self.y, weights=self.weight)
        return bool(fall <= LEAST_FALL * rounds * (entr(rate) + entr(1 - rate)))

    def must_stop(self) -> bool:
        self.was_cut_short = self.was_cut_short or self.is_out_of_time()
        return self.was_cut_short


class Learner(Protocol):
    @classmethod
    def fit(cls, problem: Problem, watch: Watch) -> Self: ...

    @classmethod
    def load(cls, folder: Path) -> Self: ...

    def save(self, folder: Path) -> None: ...

    def at(self, stage: int) -> Self:
        """The model as it stood at that stage."""

    def margin(self, matrix: Matrix) -> Floats: ...

    def contributions(self, matrix: Matrix) -> Matrix:
        """Each column's part in each row's margin. The rest is the same for every row."""


def learner_class(kind: ModelKind) -> type[Learner]:
    """Imported on first use: predicting needs only the libraries that the model uses."""
    module, name = LEARNERS[kind].split(":")
    learner: type[Learner] = getattr(importlib.import_module(module), name)
    return learner


def round_limit(given: object, problem: Problem) -> int:
    """Plain recipes keep the libraries' default of 100."""
    if given is None:
        return MOST_ROUNDS if problem.tuned else 100
    if not isinstance(given, int) or given < 1:
        raise InputError(f"The number of rounds must be a whole number above 0, not {given!r}.")
    return given


def boost(
    problem: Problem,
    watch: Watch,
    rounds: int,
    grow: Callable[[int], object],
    margins: Callable[[], list[Floats]],
) -> None:
    """Grow trees, looking at the validation rows at rounds that are the same in every fold."""
    done = 0
    for stage in _checkpoints(problem.last_stage or rounds):
        while done < stage and not (done and watch.must_stop()):
            grow(done)
            done += 1
        if not watch.stages or done > watch.stages[-1]:
            watch.record(done, margins())
        if done < stage or watch.has_stalled(patience=3):
            return


def _checkpoints(rounds: int) -> Iterator[int]:
    stage = 10
    while stage < rounds:
        yield stage
        stage += max(10, stage // 12)
    yield rounds
