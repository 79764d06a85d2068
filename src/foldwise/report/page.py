"""The self-contained HTML report."""

import json
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from foldwise.report import grids
from foldwise.report.content import Content
from foldwise.report.figures import draw_figures
from foldwise.report.markdown import svg_uri


def write_report(content: Content, folder: Path) -> None:
    """Writes `report.html`, and each figure by itself for the dashboard."""
    figures = draw_figures(content)
    for name, svg in figures.items():
        (folder / f"{name}.svg").write_bytes(svg)
    templates = Environment(
        loader=PackageLoader("foldwise.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("report.html").render(
        result=content.result,
        overview=content.overview,
        figures={name: svg_uri(svg) for name, svg in figures.items()},
        settings=json.dumps(content.result.settings, indent=1, ensure_ascii=False),
        grids=grids,
    )
    (folder / "report.html").write_text(page, "utf-8")
