"""The probability from which a row is called positive."""

import numpy as np
from pydantic import BaseModel

from foldwise.arrays import Floats
from foldwise.evaluation.metrics import Ranked
from foldwise.settings import Deciding

ONE_SIDED_95 = 1.645


class Cost(BaseModel, frozen=True):
    """The cost of errors for each row: the model's, and those of needing no model."""

    model: float
    flagging_all: float
    flagging_none: float

    @classmethod
    def of(cls, confusion: list[list[float]], deciding: Deciding) -> "Cost":
        (cleared, false_alarms), (missed, caught) = np.array(confusion) / np.sum(confusion)
        alarm, miss = deciding.costs
        return cls(
            model=alarm * false_alarms + miss * missed,
            flagging_all=alarm * (cleared + false_alarms),
            flagging_none=miss * (missed + caught),
        )

    def __str__(self) -> str:
        return (
            f"Errors cost {self.model:.4g} a row, against {self.flagging_all:.4g} for flagging "
            f"every row and {self.flagging_none:.4g} for flagging none."
        )


def choose_threshold(ranked: Ranked, deciding: Deciding) -> tuple[float, bool]:
    """The threshold, and whether it meets the rule that was asked for."""
    step, is_met = _choose_step(ranked, deciding)
    # Halfway to the next score, since new rows will not repeat the scores seen here.
    edges = np.concatenate([[1.0], ranked.thresholds, [0.0]])
    return float((edges[step + 1] + edges[step + 2]) / 2), is_met


def describe_rule(deciding: Deciding) -> str:
    if deciding.has_costs:
        alarm, miss = deciding.costs
        return f"least cost, at {alarm:g} a false alarm and {miss:g} a miss"
    if deciding.min_precision:
        return f"precision of at least {deciding.min_precision:g}"
    return f"recall of at least {deciding.min_recall:g}" if deciding.min_recall else "best F1"


def _choose_step(ranked: Ranked, deciding: Deciding) -> tuple[int, bool]:
    """The last step to flag, or -1 to flag nothing."""
    if deciding.has_costs:
        alarm, miss = deciding.costs
        cost = alarm * ranked.false_positives - miss * ranked.true_positives
        return int(np.argmin(np.append(0, cost))) - 1, True
    squares = ranked.weight**2
    if deciding.min_precision:
        rows = ranked.flagged**2 / np.maximum(np.cumsum(np.bincount(ranked.step, squares)), 1e-300)
        sure = _lower_bound(ranked.precision, rows)
        for precision in (sure, ranked.precision):
            if len(steps := np.flatnonzero(precision >= deciding.min_precision)):
                return int(steps[-1]), precision is sure
        return int(np.argmax(sure)), False
    if deciding.min_recall:
        sure = _lower_bound(ranked.recall, np.array(ranked.all_positives**2 / (squares @ ranked.y)))
        steps = np.flatnonzero(sure >= min(deciding.min_recall, sure[-1]))
        return int(steps[0]), bool(sure[-1] >= deciding.min_recall)
    return int(np.argmax(ranked.true_positives / (ranked.flagged + ranked.all_positives))), True


def _lower_bound(share: Floats, rows: Floats) -> Floats:
    """Wilson's bound. A threshold that only just met a minimum here would miss it half the time."""
    z, rows = ONE_SIDED_95, np.maximum(rows, 1e-9)
    reach = z * np.sqrt(np.maximum(share * (1 - share), 0) / rows + z**2 / (4 * rows**2))
    return np.asarray((share + z**2 / (2 * rows) - reach) / (1 + z**2 / rows))
