"""Scoring a saved model on a labelled later table."""

from prefect import flow

from foldwise.files import file_digest
from foldwise.flows.outputs import deliver
from foldwise.flows.run import running
from foldwise.jobs.registry import find_model
from foldwise.models.manifest import MANIFEST
from foldwise.report.content import Content
from foldwise.results import EvaluateResult
from foldwise.settings import EvaluateSettings, Reading, Running, Scoring
from foldwise.tasks import studying
from foldwise.tasks.artifacts import Reference


@flow(name="foldwise evaluate", flow_run_name="evaluate", persist_result=False)
def evaluation(settings: EvaluateSettings) -> EvaluateResult:
    """Score a saved model on labelled rows that it has not learnt from."""
    with running(Running()) as run:
        folder = find_model(settings.model)
        model = Reference(path=folder, digest=file_digest(folder / MANIFEST))
        source, reading = run.source(settings.data), settings.part(Reading)
        scored = run.one(studying.score_model, model, source, reading, settings.part(Scoring))
        content = Content.load(scored.path)
        assert isinstance(content.result, EvaluateResult)
        return deliver(run, scored, content, content.result, settings.out)
