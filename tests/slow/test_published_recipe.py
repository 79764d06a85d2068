"""The widely taught credit card recipe, leak and all, rebuilt from the library's functions."""

import lightgbm
import numpy as np
import pytest
from samples import load
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from foldwise.evaluation.metrics import decision_metrics, roc_auc
from foldwise.features.outliers import fit_filter
from foldwise.settings import Filtering

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

# F1 and ROC AUC of LightGBM, then of logistic regression.
MEASURED = {
    "no filter": [0.7446, 0.9044, 0.7282, 0.9386],
    "filter, then split": [0.9360, 0.9776, 0.9360, 0.9895],
    "training rows only": [0.2767, 0.9031, 0.4495, 0.9458],
    "test rows only": [0.8866, 0.9040, 0.7889, 0.9404],
}


@pytest.mark.parametrize("variant", MEASURED)
def test_the_published_split_gives_the_measured_scores(creditcard, variant):
    dataset = load(creditcard, "Class", drop="Time")
    numbers, y = dataset.quantities, dataset.outcomes.y
    x = np.column_stack([numbers[name] for name in [*(f"V{n}" for n in range(1, 29)), "Amount"]])

    def filtered(rows):
        return rows[fit_filter(numbers, y, [], Filtering(column=["V14", "V17"]), rows).kept]

    rows = np.arange(len(y))
    rows = filtered(rows) if variant == "filter, then split" else rows
    train, test = train_test_split(rows, test_size=0.2, random_state=11)
    train = filtered(train) if variant == "training rows only" else train
    test = filtered(test) if variant == "test rows only" else test

    booster = lightgbm.LGBMClassifier(
        n_estimators=500, learning_rate=0.05, random_state=11, verbosity=-1
    )
    stopping = lightgbm.early_stopping(50, verbose=False)
    booster.fit(x[train], y[train], eval_set=[(x[test], y[test])], callbacks=[stopping])
    scores = []
    for model in (booster, LogisticRegression().fit(x[train], y[train])):
        probability = model.predict_proba(x[test])[:, 1]
        f1, _ = decision_metrics(y[test], probability > 0.5, np.ones(len(test)))["f1"]
        scores += [f1, roc_auc(y[test], probability)]
    assert scores == pytest.approx(MEASURED[variant], abs=0.02)
