"""Weights for the members' margins. The same fit calibrates the probabilities."""

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit

from foldwise.arrays import Floats, Ints

# Pulls the weights towards equal shares, which matters only where positives are few.
PULL = 15.0
NEWTON_STEPS = 25


def fit_blend(
    margins: Floats, y: Ints, weight: Floats, period: Ints | None
) -> tuple[Floats, float]:
    """Non-negative weights for the columns of `margins`, and an intercept.

    Across periods the base rate moves, and a past period's shift is no guide to the next. There
    each period gets its own intercept in the fit, and the result is a plain weighted mean.
    """
    members = margins.shape[1]
    levels = np.ones((len(y), 1)) if period is None else period[:, None] == np.unique(period)
    columns = np.hstack([margins, levels])
    even = np.append(np.full(members, 1 / members), np.zeros(levels.shape[1]))
    pull = np.append(np.full(members, PULL), np.full(levels.shape[1], 1e-3))

    def loss(coefficients: Floats) -> float:
        margin = columns @ coefficients
        penalty = pull @ (coefficients - even) ** 2 / 2
        return float(weight @ (np.logaddexp(0, margin) - y * margin) + penalty)

    best, least = even, loss(even)
    for _ in range(NEWTON_STEPS):
        probability = expit(columns @ best)
        gradient = columns.T @ (weight * (probability - y)) + pull * (best - even)
        hessian = (columns.T * (weight * probability * (1 - probability))) @ columns + np.diag(pull)
        step = _bounded_minimum(hessian, hessian @ best - gradient, members) - best
        while (tried := loss(best + step)) > least and np.abs(step).max() > 1e-6:
            step /= 2
        best, least = best + step, tried
        if np.abs(step).max() < 1e-3:
            break
    weights = np.maximum(best[:members], 0)
    if period is None:
        return weights, float(best[members])
    return (weights / weights.sum() if weights.any() else even[:members]), 0.0


def _bounded_minimum(hessian: Floats, target: Floats, bounded: int) -> Floats:
    """The minimum of a quadratic whose first `bounded` coordinates may not be negative."""
    cross, free = hessian[:bounded, bounded:], np.linalg.inv(hessian[bounded:, bounded:])
    root = np.linalg.cholesky(hessian[:bounded, :bounded] - cross @ free @ cross.T)
    reduced = target[:bounded] - cross @ free @ target[bounded:]
    weights, _ = nnls(root.T, np.linalg.solve(root, reduced))
    return np.append(weights, free @ (target[bounded:] - cross.T @ weights))
