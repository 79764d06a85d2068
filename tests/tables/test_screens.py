import numpy as np
import pandas as pd
import pytest
from samples import customers, found, kinds, load

FRAME = customers(2_000)
Y = (FRAME.churn == "yes").to_numpy()
RNG = np.random.default_rng(2)


@pytest.mark.parametrize(
    "leak",
    [
        np.where(Y, "closed", "open"),
        Y * 10 + RNG.random(len(Y)),
        np.where(Y, RNG.random(len(Y)), np.nan),
        np.where(Y, RNG.choice([-5, 5], len(Y)), 0) + RNG.random(len(Y)),
        np.where(Y, "2024-03-15", ""),
    ],
    ids=["level", "threshold", "missing", "both tails", "date"],
)
def test_a_column_that_gives_the_target_away_is_left_out_unless_kept(leak):
    frame = FRAME.assign(status=leak)
    assert kinds(load(frame))["status"] == "leak"
    assert found(load(frame), "target-leak")[0].severity == "critical"
    assert "status" in load(frame, keep="status").schema.inputs


def test_a_merely_strong_column_stays():
    assert "score" in load(FRAME.assign(score=Y * 2.6 + RNG.normal(size=len(Y)))).schema.inputs


def test_a_few_rows_are_not_enough_to_call_a_leak():
    dataset = load(FRAME.assign(status=Y * 1)[:25])
    assert not found(dataset, "target-leak")
    assert found(dataset, "few-positives")


def test_copies_do_not_make_a_column_look_like_a_leak():
    frame = pd.concat([FRAME[:300]] * 8)
    assert load(frame).schema.inputs == ["income", "plan", "visits"]


@pytest.mark.parametrize("name", ["patient_id", "who"])
def test_an_entity_that_repeats_suggests_group(name):
    entity = RNG.integers(0, 500, len(Y))
    frame = FRAME.assign(churn=RNG.random(len(Y)) < RNG.random(500)[entity])
    frame[name] = [f"p{number}" for number in entity]
    assert f"--group {name}" in found(load(frame), "repeated-entity")[0].message
    assert not found(load(frame, group=name), "repeated-entity")


def test_an_ordinary_table_raises_no_doubts():
    assert load(FRAME).description.findings == []


def test_a_shifting_rate_suggests_time():
    drifting = FRAME.assign(churn=RNG.random(len(Y)) < np.linspace(0.05, 0.5, len(Y)))
    assert "--time file-order" in found(load(drifting), "time-shift")[0].message
    assert not found(load(drifting, time="file-order"), "time-shift")
    dated = drifting.assign(day=pd.date_range("2020-01-01", periods=len(Y))).sample(
        frac=1, random_state=0
    )
    assert [one.columns for one in found(load(dated), "time-shift")] == [("day",)]
