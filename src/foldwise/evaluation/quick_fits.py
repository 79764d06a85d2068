"""Cheap fits on part of a fold, for questions that need no full training."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from foldwise.arrays import Ints
from foldwise.evaluation.scoring import Score, Scorer
from foldwise.features.outliers import Filter
from foldwise.models.fitting import Fold
from foldwise.models.presets import Member, Needs
from foldwise.settings import Encoding, Metric, Treatment
from foldwise.tables.dataset import thinned
from foldwise.tables.folds import REMOVED


def with_fewer_rows(fold: Fold, most: int) -> tuple[Fold, Ints]:
    """The fold with fewer training rows, and which those are. Its validation rows all stay."""
    rows, outcomes = fold.training_rows, fold.dataset.outcomes
    kept, weight = thinned(outcomes.y[rows], outcomes.weight[rows], most, fold.seed)
    assignment, weights = fold.folds.fold.copy(), outcomes.weight.copy()
    assignment[np.delete(rows, kept)] = REMOVED
    weights[rows[kept]] = weight
    dataset = replace(fold.dataset, outcomes=replace(outcomes, weight=weights))
    smaller = replace(fold, dataset=dataset, folds=replace(fold.folds, fold=assignment))
    return smaller, kept


def quick_scores(
    fold: Fold,
    members: Sequence[Member],
    metric: Metric,
    treatment: Treatment | None = None,
    filter_: Filter | None = None,
) -> dict[str, Score]:
    prepared = fold.prepare(Encoding(), Needs(), treatment, filter_)
    scorer = Scorer(fold.dataset.outcomes.take(fold.folds.validation(fold.index)))
    scores = {}
    for member in members:
        margins = fold.fit(member, prepared).staged.margins
        probability = expit(margins[max(margins)].astype(np.float64))
        scores[member.name] = scorer.score(probability, metrics=[metric])[metric]
    return scores
