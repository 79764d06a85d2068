"""A result as a short plain-text summary."""

import textwrap

from foldwise.errors import listed
from foldwise.findings import Finding, printable
from foldwise.report import grids
from foldwise.results import EvaluateResult, OutliersResult, Result, TrainResult

WIDTH = 100
MOST_FINDINGS = 12


def summary(result: Result) -> str:
    critical = [found for found in result.findings if found.severity == "critical"]
    others = [found for found in result.findings if found.severity != "critical"]
    blocks = [
        _findings(critical),
        _wrapped(result.verdict) + "\n" + _wrapped(grids.subject(result)),
        aligned(grids.leaderboard(result, is_brief=True)),
        "\n".join(map(_wrapped, _details(result))),
        _findings(others),
    ]
    return "\n\n".join(block for block in blocks if block)


def _details(result: Result) -> list[str]:
    lines = []
    if isinstance(result, EvaluateResult):
        metrics, threshold = result.performance.metrics, result.performance.threshold
        rule = f" ({result.threshold_rule})" if isinstance(result, TrainResult) else ""
        at = ", ".join(
            f"{name} {metrics[name.lower()].value:.3f}" for name in ("precision", "recall", "F1")
        )
        averaged = ", as means over the periods" * (result.performance.periods > 1)
        lines.append(f"Threshold {threshold:.4g}{rule}: {at}{averaged}.")
    if isinstance(result, OutliersResult):
        lines.append(f"{result.rows_after_filter:,} of {result.rows:,} rows lie inside the fences.")
        lines += [
            f"Invalid: {entry.name} would claim F1 {entry.metrics['f1'].value:.3f}."
            for entry in result.invalid
        ]
    if isinstance(result, TrainResult):
        lines += [str(result.cost)] if result.cost else []
        lines += [] if result.outliers.applied else [result.outliers.message]
        lines.append(f"Strongest columns: {listed(list(result.importance)[:5])}.")
        kinds = grids.columns_by_kind(result).items()
        lines.append(
            "Columns: " + "; ".join(f"{kind} {listed(names, 3)}" for kind, names in kinds) + "."
        )
    return lines


def _findings(findings: list[Finding]) -> str:
    lines = [_wrapped(str(found)) for found in findings[:MOST_FINDINGS]]
    more = len(findings) - MOST_FINDINGS
    return "\n".join(lines + [f"The report has {more} more findings."] * (more > 0))


def _wrapped(text: str) -> str:
    return textwrap.fill(
        printable(text),
        WIDTH,
        subsequent_indent="  ",
        break_on_hyphens=False,
        break_long_words=False,
    )


def aligned(grid: grids.Grid) -> str:
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    rows = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in grid)
    return "\n".join(f"  {printable(row)}" for row in rows)
