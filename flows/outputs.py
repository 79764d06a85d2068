"""The end of every flow: the report, the dashboard's artifacts and the output folder."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from prefect.artifacts import create_markdown_artifact
from prefect.utilities.annotations import quote

from foldwise.files import copy, replacing
from foldwise.flows.run import Run
from foldwise.report.content import Content
from foldwise.report.markdown import dashboard_pages
from foldwise.results import Result
from foldwise.tasks import reporting
from foldwise.tasks.artifacts import Artifact
from foldwise.workspace import workspace

ResultT = TypeVar("ResultT", bound=Result)


def deliver(
    run: Run,
    subject: Artifact,
    content: Content,
    result: ResultT,
    out: str | None,
    files: Mapping[str, Path] | None = None,
) -> ResultT:
    """Without `out`, the result's paths lead into the cache."""
    report = run.one(reporting.report, quote(content), subject)
    # From the flow, as artifacts that a task makes are not made again when it is cached.
    for key, markdown in dashboard_pages(result, report.path).items():
        create_markdown_artifact(markdown, key=f"foldwise-{key}", description=key.capitalize())
    files = {**(files or {}), "report.html": report.path / "report.html"}
    result = result.model_copy(update={"tasks": run.counts})
    if out is not None:
        files = _copy(files, result, Path(out).expanduser())
    paths = {"report": files["report.html"]} | (
        {"model": files["model"]} if "model" in files else {}
    )
    return result.model_copy(update=paths)


def _copy(files: Mapping[str, Path], result: Result, folder: Path) -> dict[str, Path]:
    """Nothing is replaced until everything is written, and by one run at a time."""
    turn = FileLock(workspace().processes / "outputs.lock")
    with turn, ExitStack() as drafts:
        draft = drafts.enter_context(replacing(folder / "result.json"))
        draft.write_text(result.model_dump_json(indent=1), "utf-8")
        for name, source in files.items():
            draft = drafts.enter_context(replacing(folder / name))
            copy(source, draft)
    return {name: folder / name for name in files}
