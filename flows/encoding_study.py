"""The encoding study: each recipe on the same folds."""

from prefect import flow

from foldwise.evaluation.studies import recipe_members
from foldwise.flows import steps
from foldwise.flows.outputs import deliver
from foldwise.flows.run import running
from foldwise.report.content import Content
from foldwise.results import EncodingsResult
from foldwise.settings import Settings
from foldwise.tasks import studying
from foldwise.tasks.training import Job


@flow(name="foldwise encodings", flow_run_name="encodings {settings.target}", persist_result=False)
def encoding_study(settings: Settings) -> EncodingsResult:
    """How should this table's categories be encoded?"""
    with running(settings) as run:
        table = steps.load_and_split(run, settings, run.source(settings.data))
        members, skipped = recipe_members(settings, table.dataset.schema)
        jobs = [Job(fold=fold, member=member) for member in members for fold in table.folds]
        fits = steps.fits_by_member(steps.encode_and_train(run, jobs, settings))
        basics = table.basics.model_copy(update={"findings": [*table.basics.findings, *skipped]})
        metric = settings.metric or "roc_auc"
        compared = run.one(studying.compare_recipes, table.whole, fits, metric, basics)
        content = Content.load(compared.path)
        assert isinstance(content.result, EncodingsResult)
        return deliver(run, compared, content, content.result, settings.out)
