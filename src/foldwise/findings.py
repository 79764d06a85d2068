"""Findings: each row or column left out, each guess, and each doubt about a score."""

import re
from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

Severity = Literal["critical", "warning", "info"]

# Every code has an entry in docs/findings.md.
SEVERITIES: dict[str, Severity] = {
    "target-leak": "critical",
    "suspected-leak": "critical",
    "no-better-than-baseline": "critical",
    "training-rows": "critical",
    "repeated-entity": "warning",
    "time-shift": "warning",
    "moving-rate": "warning",
    "few-positives": "warning",
    "fewer-folds": "warning",
    "missing-target": "warning",
    "majority-positive": "warning",
    "unreadable-values": "warning",
    "unseen-levels": "warning",
    "score-drift": "warning",
    "column-drift": "warning",
    "missing-shift": "warning",
    "similar-levels": "warning",
    "threshold-unreachable": "warning",
    "missing-id": "warning",
    "time-limit": "warning",
    "id-column": "info",
    "constant-column": "info",
    "duplicate-rows": "info",
    "withheld-rows": "info",
    "positive-guessed": "info",
    "skipped-rows": "info",
    "no-header": "info",
    "sheet-chosen": "info",
    "no-spread": "info",
    "outliers-treated": "info",
    "recipe-skipped": "info",
    "escaped-cells": "info",
}


class Finding(BaseModel, frozen=True):
    code: str
    severity: Severity
    message: str
    columns: tuple[str, ...] = ()
    count: int = 0

    def __str__(self) -> str:
        return f"{self.severity} [{self.code}] {self.message}"


def printable(text: str) -> str:
    """Without the control codes by which a cell's text could steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda code: repr(code[0])[1:-1], text)


# A model with one of these must not go live unattended.
DISQUALIFYING = frozenset({"suspected-leak", "no-better-than-baseline"})


def finding(code: str, message: str, columns: Iterable[str] = (), count: int = 0) -> Finding:
    return Finding(
        code=code, severity=SEVERITIES[code], message=message, columns=tuple(columns), count=count
    )


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    order = list(SEVERITIES)
    return sorted(dict.fromkeys(findings), key=lambda found: order.index(found.code))
