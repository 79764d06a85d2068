"""The self-contained HTML report."""

import json
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from foldwise.report import grids
from foldwise.report.content import Content
from foldwise.report.figures import draw_figures
from foldwise.report.markdown import svg_uri
from foldwise.results import Result


def write_report(content: Content, folder: Path) -> None:
    """Writes `report.html`, and each figure by itself for the dashboard."""
    figures = draw_figures(content)
    for name, svg in figures.items():
        (folder / f"{name}.svg").write_bytes(svg)
    page = _template("report.html").render(
        result=content.result,
        overview=content.overview,
        figures={name: svg_uri(svg) for name, svg in figures.items()},
        settings=json.dumps(content.result.settings, indent=1, ensure_ascii=False),
    )
    (folder / "report.html").write_text(page, "utf-8")


def notebook_summary(result: Result) -> str:
    return _template("notebook.html").render(result=result)


def _template(name: str) -> Template:
    templates = Environment(
        loader=PackageLoader("foldwise.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template(name, globals={"grids": grids})
