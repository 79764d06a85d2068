"""The tables of a result as rows of plain text, for the page, the terminal and the dashboard."""

from collections import defaultdict
from collections.abc import Sequence

from foldwise.evaluation.performance import Entry, Performance
from foldwise.evaluation.scoring import METRIC_NAMES
from foldwise.evaluation.studies import MODEL_NAMES
from foldwise.features.outliers import Fence
from foldwise.results import EncodingsResult, OutliersResult, Result, TrainResult

# The first row holds the headings.
Grid = list[list[str]]


def heading(metric: str) -> str:
    name = METRIC_NAMES[metric]
    return name[0].upper() + name[1:]


def subject(result: Result) -> str:
    return (
        f"{result.rows:,} rows. Positive: {result.target} = {result.positive} "
        f"({result.positive_rate:.2%}). Scored on {result.validation}."
    )


def leaderboard(result: Result, is_brief: bool = False) -> Grid:
    first = result.leaderboard[0]
    others = [name for name in result.leaderboard[-1].metrics if name in first.metrics]
    others = [] if is_brief else [name for name in others if name != result.metric]
    kind = "Recipe" if isinstance(result, EncodingsResult) else "Model"
    folds = [] if is_brief else [f"Fold {number + 1}" for number in range(len(first.folds))]
    grid = [[kind, f"{heading(result.metric)} (95% interval)", "Against the best"]]
    grid[0] += folds or list(map(heading, others))
    for entry in result.leaderboard:
        gap = entry.difference.signed() if entry.difference and entry is not first else "best"
        values = entry.folds if folds else [entry.metrics[name].value for name in others]
        grid.append([entry.name, str(entry.interval), gap, *(f"{v:.4f}" for v in values)])
    return grid


def decisions(entries: Sequence[Entry]) -> Grid:
    shown = ("precision", "recall", "f1", "roc_auc", "average_precision")
    grid = [["Model", "Caught", "Missed", "False alarms", "Cleared", *map(heading, shown)]]
    for entry in entries:
        scores = [f"{entry.metrics[name].value:.4f}" for name in shown]
        grid.append([entry.name, *_cells(entry.confusion or []), *scores])
    return grid


def effects(result: OutliersResult) -> Grid:
    change = f"Change in {METRIC_NAMES[result.metric]} (95% interval)"
    rows = [
        [e.treatment, MODEL_NAMES[e.model], e.difference.signed(), e.outcome]
        for e in result.effects
    ]
    return [["Treatment", "Model", change, "Outcome"], *rows]


def scores(performance: Performance) -> Grid:
    rows = [[heading(name), str(interval)] for name, interval in performance.metrics.items()]
    extras = [["Gini", f"{performance.gini:.4f}"], ["KS", f"{performance.ks:.4f}"]]
    return [["Metric", "Value (95% interval)"], *rows, *extras]


def top_scores(performance: Performance) -> Grid:
    rows = [
        [f"{t.share * 100:g}%", f"{t.precision:.4f}", f"{t.recall:.4f}"] for t in performance.top
    ]
    return [["Highest scores", "Precision", "Recall"], *rows]


def confusion(result: Result, performance: Performance) -> Grid:
    caught, missed, false_alarms, cleared = _cells(performance.confusion)
    return [
        ["", f"Called {result.positive}", f"Called {result.negative}"],
        [f"Is {result.positive}", caught, missed],
        [f"Is {result.negative}", false_alarms, cleared],
    ]


def by_fold(result: TrainResult) -> Grid:
    folds = result.performance.folds
    grid = [["Fold", "Rows", "Positive", "Threshold", *map(heading, folds[0].metrics)]]
    for fold, threshold in zip(folds, result.fold_thresholds, strict=True):
        rate = sum(fold.confusion[1]) / sum(map(sum, fold.confusion))
        scores = (f"{value:.4f}" for value in fold.metrics.values())
        grid.append([str(fold.fold), f"{fold.rows:,}", f"{rate:.2%}", f"{threshold:.4g}", *scores])
    return grid


def fences(result: Result, fitted: Sequence[Fence]) -> Grid:
    names = (result.negative, result.positive)
    rows = [
        [f.column, names[f.label], f"{f.low:.7g}", f"{f.high:.7g}", f"{f.removed:,}"]
        for f in fitted
    ]
    return [["Column", "Class", "Lower fence", "Upper fence", "Rows outside"], *rows]


def findings(result: Result) -> Grid:
    rows = [[found.severity, found.code, found.message] for found in result.findings]
    return [["Severity", "Code", "Finding"], *rows]


def columns_by_kind(result: Result) -> dict[str, list[str]]:
    kinds = defaultdict(list)
    for name, kind in result.columns.items():
        kinds[kind].append(name)
    return dict(kinds)


def _cells(matrix: Sequence[Sequence[float]]) -> list[str]:
    (cleared, false_alarms), (missed, caught) = matrix
    return [f"{count:,.0f}" for count in (caught, missed, false_alarms, cleared)]
