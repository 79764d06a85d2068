"""Whether a near-perfect score rests on columns that may be recorded after the outcome."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from foldwise.errors import listed
from foldwise.evaluation.quick_fits import quick_scores, with_fewer_rows
from foldwise.findings import Finding, finding
from foldwise.models.fitting import Fold
from foldwise.models.presets import TUNED, Member
from foldwise.tables.names import match_column

PROBE_ROWS = 20_000
NEAR_PERFECT_AUC = 0.98
SUSPECTS = 3
TWIN_AUC = 0.94


def probe_for_leak(
    fold: Fold, auc: float, importance: Mapping[str, float], kept: Collection[str]
) -> list[Finding]:
    """Refit without each leading column. A leak that needs two columns passes the first screen."""
    schema = fold.dataset.schema
    if auc < NEAR_PERFECT_AUC or len(schema.inputs) < 2:
        return []
    cheap, _ = with_fewer_rows(fold, PROBE_ROWS)
    member = Member(name="probe", recipe=TUNED["lightgbm"], pace=2)

    def auc_of(columns: Collection[str]) -> float:
        chosen = cheap.with_only(name for name, of in schema.column_of.items() if of in columns)
        return quick_scores(chosen, [member], "roc_auc")["probe"].value

    cleared, inputs = {match_column(name, importance) for name in kept}, set(schema.inputs)
    leading = [name for name in list(importance)[: 2 * SUSPECTS] if name not in cleared]
    # Columns that are recorded after the outcome come in sets, and stand in for each other.
    twins = tuple(name for name in leading if auc_of([name]) >= TWIN_AUC)
    suspects = [(name,) for name in leading[:SUSPECTS]] + [twins] * (len(twins) > 1)
    without = {
        names: auc_of(inputs - set(names)) if inputs - set(names) else 0.5 for names in suspects
    }
    whole, names = min(auc, auc_of(inputs)), min(without, key=without.__getitem__, default=None)
    if names is None or whole - without[names] < max(0.03, 3 * (1 - whole)):
        return []
    message = (
        f"The ROC AUC is {auc:.4f} with {listed(names)} and {without[names]:.4f} without. A score "
        "so near perfect that rests on so little usually comes from a column that is recorded "
        "after the outcome. Give it to --drop or, if it is known in time, to --keep."
    )
    return [finding("suspected-leak", message, names, fold.dataset.typed.rows)]
