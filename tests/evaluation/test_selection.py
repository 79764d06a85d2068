from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from foldwise.evaluation.scoring import Interval
from foldwise.evaluation.selection import OutOfFold, select
from foldwise.evaluation.trials import Trial, is_real_change, treatment_wins
from foldwise.models.fits import Curve, Staged
from foldwise.settings import Deciding
from foldwise.tables.dataset import Outcomes
from foldwise.tables.folds import FoldPlan, Folds


def noise_fits(seed, rows=500, members=6, stages=15):
    """Members and stages that differ by luck alone."""
    rng = np.random.default_rng(seed)
    y, fold = np.arange(rows) % 2, np.arange(rows) // (rows // 5)

    def staged(index):
        margins = {stage: rng.normal(0, 0.3, rows // 5) for stage in range(1, stages + 1)}
        own = y[fold == index]
        losses = [float((np.logaddexp(0, m) - own * m).sum()) for m in margins.values()]
        return Staged(Curve(stages=list(margins), losses=losses, was_cut_short=False), margins)

    fits = {f"m{number}": [staged(k) for k in range(5)] for number in range(members)}
    outcomes = Outcomes(y, np.ones(rows), np.arange(rows), np.arange(rows))
    return OutOfFold(outcomes, Folds(FoldPlan(kind="shuffled", count=5), fold), fits)


def test_the_estimate_pays_for_choosing_stages_and_weights():
    paid, unpaid = [], []
    for seed in range(15):
        out_of_fold = noise_fits(seed)
        selection = select(out_of_fold, Deciding())
        stages = selection.choice.stages
        margins = {name: out_of_fold.margins(name, [at] * 5) for name, at in stages.items()}
        paid.append(roc_auc_score(out_of_fold.outcomes.y, selection.probability))
        unpaid.append(
            roc_auc_score(out_of_fold.outcomes.y, selection.choice.mix.probability(margins))
        )
    assert np.mean(paid) == pytest.approx(0.5, abs=0.02)
    assert np.mean(unpaid) > 0.58


def test_a_fold_is_not_scored_with_a_member_that_it_chose():
    out_of_fold = noise_fits(0, members=2)
    y = out_of_fold.outcomes.y
    curve = Curve(stages=[1], losses=[0.0], was_cut_short=False)
    oracle = [Staged(curve, {1: 4.0 * y[out_of_fold.fold == k] - 2}) for k in range(5)]
    fits = {**out_of_fold.fits, "searched": oracle}
    probability = select(
        replace(out_of_fold, fits=fits, barred={"searched": [0]}), Deciding()
    ).probability
    assert roc_auc_score(y[:100], probability[:100]) < 0.65
    assert roc_auc_score(y[100:], probability[100:]) == 1


def test_a_fold_has_no_say_in_its_own_outlier_treatment():
    trials = [Trial({"logistic": (gain, 1e-8)}, 5) for gain in (-0.5, 0.02, 0.02, 0.02)]
    assert [treatment_wins(trials, "logistic", "roc_auc", k) for k in range(4)] == [True] + [
        False
    ] * 3


def test_a_change_must_be_clear_and_lower_log_loss_is_a_gain():
    assert is_real_change(Interval(value=0.02, low=-0.01, high=0.05), "roc_auc") == 0
    assert is_real_change(Interval(value=-0.02, low=-0.03, high=-0.01), "log_loss") == 1
