"""The choices made from out-of-fold scores: stages, blend, winner and threshold.

The shipped model takes the choices that all folds make together. Each fold is scored with the
choices that the other folds make, so that the estimate pays for the choosing.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from pydantic import BaseModel
from scipy.special import expit

from foldwise.arrays import Floats, Ints, Mask
from foldwise.evaluation.blend import fit_blend
from foldwise.evaluation.metrics import RANKED_BYTES, Ranked
from foldwise.evaluation.scoring import Scorer, default_metric, sign
from foldwise.evaluation.threshold import choose_threshold
from foldwise.machine import on_every_core
from foldwise.models.fits import Staged
from foldwise.settings import Deciding, Metric
from foldwise.tables.dataset import Outcomes, thinned
from foldwise.tables.folds import Folds, has_both_classes

BLEND = "blend"
CHOICE_ROWS = 100_000
LEAST_WEIGHT = 0.03


class Mix(BaseModel, frozen=True):
    weights: dict[str, float]
    intercept: float

    def probability(self, margins: Mapping[str, Floats]) -> Floats:
        total = sum(
            share * margins[name].astype(np.float64) for name, share in self.weights.items()
        )
        return np.asarray(expit(total + self.intercept))


class Choice(BaseModel, frozen=True):
    stages: dict[str, int]
    mixes: dict[str, Mix]
    winner: str
    threshold: float
    threshold_is_met: bool

    @property
    def mix(self) -> Mix:
        return self.mixes[self.winner]


@dataclass(frozen=True)
class OutOfFold:
    """The scored rows, fold after fold, and the fits that scored them.

    `barred` names, for a member, the folds that helped to choose it. They are not scored with it.
    """

    all_outcomes: Outcomes
    folds: Folds
    fits: Mapping[str, Sequence[Staged]]
    barred: Mapping[str, Sequence[int]] = field(default_factory=dict)

    @cached_property
    def rows(self) -> Ints:
        return self.folds.scored_rows()

    @cached_property
    def outcomes(self) -> Outcomes:
        return self.all_outcomes.take(self.rows)

    @cached_property
    def fold(self) -> Ints:
        return self.folds.fold[self.rows]

    @property
    def period(self) -> Ints | None:
        return self.fold if self.folds.plan.kind == "time" else None

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.outcomes, self.period)

    @property
    def has_both_classes(self) -> bool:
        return has_both_classes(self.folds, self.all_outcomes)

    def metric(self, deciding: Deciding) -> Metric:
        return deciding.metric or default_metric(self.all_outcomes)

    def best_stage(self, name: str, without: int | None = None) -> int:
        curves = [fit.curve for index, fit in enumerate(self.fits[name]) if index != without]
        stages = sorted({stage for curve in curves for stage in curve.stages})
        losses = sum(np.interp(stages, curve.stages, curve.losses) for curve in curves)
        return stages[int(np.argmin(losses))]

    def margins(self, name: str, stages: Sequence[int]) -> Floats:
        """Given one stage for each fold."""
        fits = zip(self.fits[name], stages, strict=True)
        return np.concatenate([fit.margins[fit.nearest(stage)] for fit, stage in fits])

    def probability(self, name: str) -> Floats:
        """One member's own predictions, each fold at the stage that the others choose."""
        stages = [self.best_stage(name, without=k) for k in range(self.folds.plan.count)]
        return np.asarray(expit(self.margins(name, stages).astype(np.float64)))


@dataclass(frozen=True)
class Selection:
    choice: Choice
    candidates: dict[str, Floats]
    probability: Floats
    flagged: Mask
    thresholds: list[float]


def select(out_of_fold: OutOfFold, deciding: Deciding) -> Selection:
    left_out = [None, *range(out_of_fold.folds.plan.count)]
    shipped, *choices = on_every_core(
        partial(choose, out_of_fold, deciding), left_out, RANKED_BYTES * len(out_of_fold.rows)
    )
    by_fold = []
    for index, choice in enumerate(choices):
        fits = {name: out_of_fold.fits[name][index] for name in choice.stages}
        margins = {name: f.margins[f.nearest(choice.stages[name])] for name, f in fits.items()}
        by_fold.append({name: mix.probability(margins) for name, mix in choice.mixes.items()})
    won = [scores[choice.winner] for scores, choice in zip(by_fold, choices, strict=True)]
    common = [name for name in by_fold[0] if all(name in scores for scores in by_fold)]
    return Selection(
        shipped,
        {name: np.concatenate([scores[name] for scores in by_fold]) for name in common},
        np.concatenate(won),
        np.concatenate([p >= choice.threshold for p, choice in zip(won, choices, strict=True)]),
        [choice.threshold for choice in choices],
    )


def choose(out_of_fold: OutOfFold, deciding: Deciding, without: int | None = None) -> Choice:
    outcomes, count = out_of_fold.outcomes, out_of_fold.folds.plan.count
    names = [n for n in out_of_fold.fits if without not in out_of_fold.barred.get(n, ())]
    stages = {name: out_of_fold.best_stage(name, without) for name in names}
    others = np.flatnonzero(out_of_fold.fold != (-1 if without is None else without))
    every_margin = {name: out_of_fold.margins(name, [at] * count) for name, at in stages.items()}
    kept, weight = thinned(outcomes.y[others], outcomes.weight[others], CHOICE_ROWS, seed=0)
    rows, weight = others[kept], weight / outcomes.weight[others].mean()
    margins = {name: values[rows] for name, values in every_margin.items()}
    y, period = outcomes.y[rows], None if out_of_fold.period is None else out_of_fold.fold[rows]

    def mix(names: Sequence[str]) -> Mix:
        columns = np.column_stack([margins[name] for name in names]).astype(np.float64)
        weights, intercept = fit_blend(columns, y, weight, period)
        useful = [name for name, one in zip(names, weights, strict=True) if one >= LEAST_WEIGHT]
        if 0 < len(useful) < len(names):
            return mix(useful)
        return Mix(weights=dict(zip(names, weights.tolist(), strict=True)), intercept=intercept)

    mixes = {name: mix([name]) for name in margins}
    if len(margins) > 1:
        mixes[BLEND] = mix(list(margins))
    winner = _winner(mixes, margins, y, weight, period, out_of_fold.metric(deciding))
    probability = mixes[winner].probability(every_margin)[others]
    ranked = Ranked(outcomes.y[others], probability, outcomes.weight[others])
    threshold, is_met = choose_threshold(ranked, deciding)
    return Choice(
        stages=stages, mixes=mixes, winner=winner, threshold=threshold, threshold_is_met=is_met
    )


def _winner(
    mixes: Mapping[str, Mix],
    margins: Mapping[str, Floats],
    y: Ints,
    weight: Floats,
    period: Ints | None,
    metric: Metric,
) -> str:
    parts = [slice(None)] if period is None else [period == one for one in np.unique(period)]
    parts = [rows for rows in parts if y[rows].min() < y[rows].max()]

    def merit(name: str) -> float:
        probability = mixes[name].probability(margins)
        rankings = (Ranked(y[rows], probability[rows], weight[rows]) for rows in parts)
        return sign(metric) * float(sum(getattr(ranked, metric)()[0] for ranked in rankings))

    return max(mixes, key=merit) if len(mixes) > 1 else next(iter(mixes))
