"""Champion against challenger, on rows that neither learnt from, and the rule that decides."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel

from foldwise.arrays import Floats, Ints
from foldwise.errors import InputError, listed
from foldwise.evaluation.metrics import roc_auc
from foldwise.evaluation.scoring import METRIC_NAMES, Interval, Scorer, sign, verdict
from foldwise.findings import DISQUALIFYING, Finding
from foldwise.jobs.known_rows import RowKeys, match_rows
from foldwise.models.saved import Model
from foldwise.parquet import read_arrays, write_arrays
from foldwise.settings import Metric, Reading
from foldwise.tables.dataset import Dataset, Outcomes
from foldwise.tables.folds import FoldPlan, Folds, dealt
from foldwise.tables.names import match_column
from foldwise.tables.sources import RawTable

LEAST_OF_EACH_CLASS = 10
CHANGED_SHARE_OF_ROWS = 0.05
CHANGED_SHARE_OF_MINORITY = 0.4
ALWAYS_ALLOWED_CHANGES = 5
# The challenger competes without its share of the new rows, so so small a loss is still a tie.
TIE = 0.005
LARGE_LOSS = 0.02
LOST_POSITIVES = 4
NO_SKILL_AUC = 0.58


class Evidence(BaseModel, frozen=True):
    """`obstacle` says why the two cannot be compared. `difference` is challenger less champion."""

    obstacle: str | None = None
    known_rows: int = 0
    new_rows: int = 0
    changed_labels: int = 0
    allowed_changes: int = 0
    compared_rows: int = 0
    emptied: list[str] = []
    new_positives: float = 0
    expected_positives: float = 0
    champion_auc: float | None = None
    challenger_auc: Interval | None = None
    champion: Interval | None = None
    challenger: Interval | None = None
    difference: Interval | None = None
    findings: list[Finding] = []


@dataclass(frozen=True)
class Arena:
    """Folds that hold out new rows, and the champion's probabilities for them, fold after fold."""

    evidence: Evidence
    folds: Folds
    champion: Floats

    def save(self, folder: Path) -> None:
        self.folds.save(folder)
        (folder / "evidence.json").write_text(self.evidence.model_dump_json(), "utf-8")
        write_arrays(folder / "champion.parquet", {"probability": self.champion})

    @classmethod
    def load(cls, folder: Path) -> Arena:
        evidence = Evidence.model_validate_json((folder / "evidence.json").read_bytes())
        return cls(
            evidence, Folds.load(folder), read_arrays(folder / "champion.parquet")["probability"]
        )


def prepare_arena(
    champion: Model, known: RowKeys, raw: RawTable, reading: Reading, dataset: Dataset
) -> Arena:
    outcomes, table = dataset.outcomes, raw.table.take(dataset.outcomes.row)
    no_folds = Folds(FoldPlan(kind="contest", count=0), np.full(len(table), -1, np.int8))
    try:
        _check_same_question(champion, dataset)
        typed, unusual = champion.schema.convert(RawTable(table, raw.sep), reading)
    except InputError as error:
        return Arena(Evidence(obstacle=str(error)), no_folds, np.empty(0))
    ids = [match_column(name, table.column_names) for name in champion.schema.names("id")]
    match = match_rows(
        known,
        RowKeys.of(typed, table.select(ids if all(ids) else []), outcomes.y),
        is_id_declared="id" in champion.manifest.settings,
        has_copies=any(found.code == "duplicate-rows" for found in dataset.description.findings),
    )
    new, known_rows = np.flatnonzero(match.is_new), int((~match.is_new).sum())
    minority = np.bincount(known.y, minlength=2).min() * known_rows / len(known.y)
    allowed = min(CHANGED_SHARE_OF_ROWS * known_rows, CHANGED_SHARE_OF_MINORITY * minority)
    fresh, probability = outcomes.take(new), champion.probability(typed.take(new))
    folds = _hold_out(outcomes, new) or no_folds
    evidence = Evidence(
        known_rows=known_rows,
        new_rows=len(new),
        changed_labels=match.changed_labels,
        allowed_changes=max(ALWAYS_ALLOWED_CHANGES, int(allowed)),
        emptied=champion.profile.emptied(champion.schema, typed.take(new), fresh.weight),
        new_positives=float(fresh.weight @ fresh.y),
        expected_positives=float(fresh.weight @ probability),
        champion_auc=roc_auc(fresh.y, probability, fresh.weight) if folds.plan.count else None,
        findings=champion.drift(typed.take(new), probability, fresh.weight)
        + [one for one in unusual if one.code == "unseen-levels"],
    )
    return Arena(evidence, folds, probability[np.searchsorted(new, folds.scored_rows())])


def compare(arena: Arena, outcomes: Outcomes, challenger: Floats, metric: Metric) -> Evidence:
    scorer = Scorer(outcomes.take(arena.folds.scored_rows()))
    ours, theirs = (
        scorer.score(one, metrics=[metric])[metric] for one in (challenger, arena.champion)
    )
    scores = {"challenger": scorer.interval(ours), "champion": scorer.interval(theirs)}
    scores["challenger_auc"] = scorer.interval(scorer.score(challenger)["roc_auc"])
    paired = {"difference": scorer.difference(ours, theirs), "compared_rows": len(challenger)}
    return arena.evidence.model_copy(update=scores | paired)


def decide(
    findings: Sequence[Finding], evidence: Evidence | None, metric: Metric
) -> tuple[bool, str]:
    """Whether to promote the challenger, and why. Without a champion there is no evidence."""
    if evidence and (doubt := _suspicion(evidence)):
        return False, f"The delivery is suspect: {doubt}."
    if codes := sorted({found.code for found in findings} & DISQUALIFYING):
        return False, f"The challenger has the finding {' and '.join(codes)}."
    if evidence is None:
        return True, "There was no champion."
    if evidence.obstacle:
        return False, f"The two cannot be compared fairly. {evidence.obstacle}"
    if (difference := evidence.difference) is None:
        return False, (
            f"The {evidence.new_rows:,} rows that are new to the champion are too few to compare "
            f"on: that takes {LEAST_OF_EACH_CLASS} of each class. They will count next time."
        )
    loss, clear = -sign(metric) * difference.value, verdict(difference, metric)
    standard_error = (difference.high - difference.low) / 4
    is_worse = (clear < 0 and loss > TIE) or loss > max(LARGE_LOSS, standard_error)
    outcome = "is worse" if is_worse else "is better" if clear > 0 else "ties, and is fresher"
    return not is_worse, (
        f"The challenger {outcome}: on {evidence.compared_rows:,} rows that neither learnt from, "
        f"its {METRIC_NAMES[metric]} differs by {difference.signed()}."
    )


def _suspicion(evidence: Evidence) -> str | None:
    if evidence.changed_labels > evidence.allowed_changes:
        return (
            f"{evidence.changed_labels:,} of {evidence.known_rows:,} known rows changed their "
            f"label, where up to {evidence.allowed_changes:,} would be normal"
        )
    if evidence.champion_auc is not None and evidence.champion_auc < 0.5:
        return f"the champion is below chance on the new rows (ROC AUC {evidence.champion_auc:.3f})"
    if evidence.emptied:
        return f"the new rows have lost most values of {listed(evidence.emptied)}"
    if evidence.expected_positives > LOST_POSITIVES * (
        evidence.new_positives + LEAST_OF_EACH_CLASS
    ):
        return (
            f"the new rows have {evidence.new_positives:,.0f} positives, where the champion "
            f"expects {evidence.expected_positives:,.0f}"
        )
    if (auc := evidence.challenger_auc) and auc.low < 0.5 and auc.high < NO_SKILL_AUC:
        return f"even the challenger is at chance on the new rows (ROC AUC {auc})"
    return None


def _check_same_question(champion: Model, dataset: Dataset) -> None:
    old, now = champion.manifest.labels, dataset.description.labels
    if not old.has_same_positives(now):
        raise InputError(
            f"The champion predicts {old.target} = {old.positive}, and the challenger "
            f"{now.target} = {now.positive}."
        )


def _hold_out(outcomes: Outcomes, new: Ints) -> Folds | None:
    """Each half of the new rows in turn or, under time, their later half."""
    fresh = outcomes.take(new)
    if fresh.minority < LEAST_OF_EACH_CLASS:
        return None
    fold = np.full(len(outcomes.y), -1, np.int8)
    if fresh.time is None:
        fold[new] = dealt(
            Outcomes(fresh.y, fresh.weight, pd.factorize(fresh.unit)[0], new), 2, seed=0
        )
    else:
        later = np.flatnonzero(fresh.time >= np.median(fresh.time))
        fold[new[later] if fresh.take(later).minority >= LEAST_OF_EACH_CLASS else new] = 0
    folds = Folds(FoldPlan(kind="contest", count=int(fold.max()) + 1), fold)
    can_learn = all(
        outcomes.take(folds.training(k, outcomes)).minority for k in range(folds.plan.count)
    )
    return folds if can_learn else None
