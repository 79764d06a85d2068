"""A result as Markdown, for the artifacts of a flow run."""

import base64
import re
from pathlib import Path

from foldwise.report import grids
from foldwise.results import OutliersResult, Result

KEY_PLOTS = (
    "leaderboard",
    "roc",
    "precision-recall",
    "calibration",
    "importance",
    "ranking",
    "boxes",
)


def dashboard_pages(result: Result, figures: Path) -> dict[str, str]:
    summary = [
        _plain(result.verdict),
        _plain(grids.subject(result)),
        markdown_table(grids.leaderboard(result)),
    ]
    if isinstance(result, OutliersResult):
        summary.append(markdown_table(grids.effects(result)))
    drawn = [path for name in KEY_PLOTS if (path := figures / f"{name}.svg").exists()]
    return {
        "leaderboard": "\n\n".join(summary),
        "findings": markdown_table(grids.findings(result)) if result.findings else "No findings.",
        "plots": "\n\n".join(f"![{path.stem}]({svg_uri(path.read_bytes())})" for path in drawn),
    }


def svg_uri(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def _plain(text: str) -> str:
    """Character references, so that nothing a user wrote turns into markup or a link."""
    special = r"[\\`*_\[\]<>|~&#!$@:]|(?<=www)\."
    return re.sub(special, lambda found: f"&#{ord(found[0])};", " ".join(text.split()))


def markdown_table(grid: grids.Grid) -> str:
    rows = [[_plain(cell) for cell in row] for row in grid]
    rows.insert(1, ["---"] * len(grid[0]))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
