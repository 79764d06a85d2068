"""The estimate over many seeds. The quick suite has a few seeds of each."""

import numpy as np
import pytest
from samples import random_labels
from sklearn.metrics import roc_auc_score

from foldwise import load_model
from foldwise.flows import train
from foldwise.synthetic import payments

pytestmark = pytest.mark.slow
PRESETS = {"fast": {}, "default": {}, "best": {"trials": 3}}


@pytest.mark.parametrize("preset", PRESETS)
def test_random_labels_average_one_half(preset):
    tables = (random_labels(5_000, seed) for seed in range(20))
    values = [train(t, "churn", preset=preset, **PRESETS[preset]).estimate.value for t in tables]
    print(f"{preset}: mean estimate {np.mean(values):.4f}")
    assert np.mean(values) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("preset", PRESETS)
def test_the_interval_holds_the_fresh_score_and_probabilities_are_calibrated(preset):
    fresh = payments(100_000, seed=1_000)
    y, held, ratios = fresh.fraud == "yes", 0, []
    for seed in range(20):
        result = train(payments(20_000, seed), "fraud", preset=preset, **PRESETS[preset])
        probability = load_model(result.model).predict_proba(fresh)[:, 1]
        held += result.estimate.low <= roc_auc_score(y, probability) <= result.estimate.high
        ratios.append(
            [
                probability[rows].mean() / y[rows].mean()
                for rows in (probability > 0, probability > 0.1)
            ]
        )
    print(f"{preset}: held in {held} of 20; predicted over observed {np.mean(ratios, axis=0)}")
    assert held >= 17
    assert np.mean(ratios, axis=0) == pytest.approx([1, 1], abs=0.1)
