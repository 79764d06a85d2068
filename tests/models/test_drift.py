import numpy as np
import pandas as pd
import pytest
from samples import found, predict_table, read

from foldwise import load_model
from foldwise.synthetic import payments


def findings(trained, frame):
    return predict_table(load_model(trained[0].model), read(frame))[1]


@pytest.mark.parametrize("rows", [100, 300, 5_000])
def test_rows_from_the_same_source_raise_no_drift(trained, rows):
    codes = {one.code for seed in range(1, 11) for one in findings(trained, payments(rows, seed))}
    assert codes <= {"unseen-levels"}


def test_the_psi_equals_a_plain_version(trained):
    before, frame = trained[2].device_score, payments(3_000, seed=1)
    frame["device_score"] += 1
    bins = [-np.inf, *before.quantile(np.arange(1, 10) / 10), np.inf]
    old, new = (pd.cut(v, bins).value_counts(normalize=True) for v in (before, frame.device_score))
    (drift,) = found(findings(trained, frame), "column-drift")
    assert f"PSI {((new - old) * np.log(new / old)).sum():.2f}" in drift.message
