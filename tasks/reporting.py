"""The tasks that describe the table and render a report."""

from functools import partial

from foldwise.evaluation.overview import Overview, overview
from foldwise.features.outliers import Filter
from foldwise.features.ranking import Ranking
from foldwise.report.content import Content
from foldwise.report.page import write_report
from foldwise.tasks.artifacts import Artifact, open_dataset
from foldwise.tasks.caching import cached_task, store


def open_overview(artifact: Artifact) -> Overview:
    return Overview.model_validate_json((artifact.path / "overview.json").read_bytes())


@cached_task("describe the table")
def describe(dataset: Artifact, ranking: Artifact, filter_: Artifact, method: str) -> Artifact:
    seen = overview(
        open_dataset(dataset), Ranking.load(ranking.path), Filter.load(filter_.path), method
    )
    return store(
        lambda folder: (folder / "overview.json").write_text(seen.model_dump_json(), "utf-8")
    )


@cached_task("report")
def report(content: Content, subject: Artifact) -> Artifact:
    """`subject` is what the report is about, which links the two in the dashboard's graph."""
    return store(partial(write_report, content))
