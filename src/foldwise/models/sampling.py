"""Where one class is rare, fitting on all of it and on a weighted sample of the other.

An even sample would lose the few look-alikes that decide precision, so a pilot model finds
them, and they are the likeliest to be kept. The weights undo the sampling.
"""

from collections.abc import Iterable

import numpy as np
from scipy.special import expit

from foldwise.arrays import Floats, Ints, Mask
from foldwise.features.design import Matrix

LEAST_ROWS = 25_000
ROWS_FOR_EACH_RARE = 6
PILOT_ROWS = 20_000
PILOT = {
    "objective": "binary",
    "verbosity": -1,
    "num_threads": 1,
    "force_col_wise": True,
    "num_leaves": 8,
    "max_bin": 63,
    "learning_rate": 0.25,
    "lambda_l2": 5,
    "feature_fraction": 0.5,
}
PILOT_ROUNDS = 20


def minority(y: Ints) -> int:
    return int(min(y.sum(), len(y) - y.sum()))


def rows_to_fit(y: Ints, pace: float) -> int:
    wanted = max(LEAST_ROWS, ROWS_FOR_EACH_RARE * minority(y)) / pace
    rows = int(max(wanted, 3 * minority(y)))
    return rows if rows < 0.7 * len(y) else len(y)


def likeness(sample: Matrix, is_rare: Mask, batches: Iterable[Matrix], seed: int) -> Ints:
    """How much each row looks like the rare class, from 1 to 255, by a pilot fitted on `sample`."""
    import lightgbm

    rows = lightgbm.Dataset(sample, is_rare.astype(np.float32), params=PILOT)
    pilot = lightgbm.train(PILOT | {"seed": seed}, rows, PILOT_ROUNDS)
    margins = (pilot.predict(batch, raw_score=True, num_threads=1) for batch in batches)
    return np.concatenate(
        [np.ceil(255 * expit(m) ** 0.5).clip(1).astype(np.uint8) for m in margins]
    )


def sample_rows(
    y: Ints, weight: Floats, likeness: Ints, most: int, seed: int
) -> tuple[Ints, Floats]:
    """About `most` rows, and their weights."""
    is_common = y != (y.mean() <= 0.5)
    priority = np.where(is_common, likeness * weight, 0)
    chance = np.where(is_common, np.minimum(priority * (most - minority(y)) / priority.sum(), 1), 1)
    rows = np.flatnonzero(np.random.default_rng(seed).random(len(y)) < chance)
    return rows, weight[rows] / chance[rows]
