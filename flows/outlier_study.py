"""The outlier study: each treatment with each of two models, scored on the same untouched rows."""

from pathlib import Path

from prefect import flow

from foldwise.evaluation.studies import TREATMENTS, treatment_members, variant_name
from foldwise.features.outliers import Filter
from foldwise.flows import filtering, steps
from foldwise.flows.outputs import deliver
from foldwise.flows.run import running
from foldwise.report.content import Content
from foldwise.results import OutliersResult
from foldwise.settings import Deciding, Reading, Settings
from foldwise.tables.writing import write_table
from foldwise.tasks import studying
from foldwise.tasks.preparing import Treated
from foldwise.tasks.training import Job


@flow(name="foldwise outliers", flow_run_name="outliers {settings.target}", persist_result=False)
def outlier_study(settings: Settings) -> OutliersResult:
    """Should outliers be removed from this table?"""
    with running(settings) as run:
        source = run.source(settings.data)
        table = steps.load_and_split(run, settings, source)
        members = treatment_members(settings, table.dataset)
        fenced = filtering.rank_and_fence(run, [*table.folds, table.whole], settings)
        overview, filters = filtering.describe(run, table.whole, fenced), fenced.filters
        whole_filter = Filter.load(filters[table.whole].path)

        fits: studying.Fits = {}
        for treatment in TREATMENTS:
            jobs = [
                Job(
                    fold=fold,
                    member=member,
                    treated=treatment and Treated(treatment=treatment, filter=filters[fold]),
                )
                for member in members
                for fold in table.folds
            ]
            found = steps.fits_by_member(steps.encode_and_train(run, jobs, settings))
            fits |= {variant_name(name, treatment): one for name, one in found.items()}

        split_after = {
            "folds": run.one(studying.filter_before_split, table.whole, filters[table.whole])
        }
        jobs = [
            Job(fold=fold.model_copy(update=split_after), member=member)
            for member in members
            for fold in table.folds
        ]
        invalid = steps.fits_by_member(steps.encode_and_train(run, jobs, settings))

        findings = [*table.basics.findings, *whole_filter.fitted.findings]
        if settings.filtered:
            rows = source.read(settings.part(Reading), [settings.target]).table
            kept = rows.take(table.dataset.outcomes.row[whole_filter.kept])
            findings += write_table([kept], Path(settings.filtered))
        compared = run.one(
            studying.compare_treatments,
            table.whole,
            fits,
            table.whole.model_copy(update=split_after),
            invalid,
            overview,
            settings.part(Deciding),
            table.basics.model_copy(update={"findings": findings}),
        )
        content = Content.load(compared.path)
        assert isinstance(content.result, OutliersResult)
        return deliver(run, compared, content, content.result, settings.out)
