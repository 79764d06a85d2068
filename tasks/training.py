"""The tasks that fit models, evaluate them and save the outcome."""

from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace

from pydantic import BaseModel

from foldwise.evaluation.selection import OutOfFold
from foldwise.evaluation.training import Evaluated, evaluate_folds
from foldwise.features.encoder import Encoder
from foldwise.models.assembly import Provenance, Trained, assemble
from foldwise.models.budget import is_past
from foldwise.models.fits import Fit, Staged
from foldwise.models.fitting import Prepared, kept_rows
from foldwise.models.learner import LEARNERS, learner_class
from foldwise.models.presets import Member
from foldwise.settings import Deciding
from foldwise.tables.folds import Folds
from foldwise.tasks.artifacts import Artifact, FoldRef, open_dataset
from foldwise.tasks.caching import cached_task, store
from foldwise.tasks.preparing import Treated, open_treated

# Now, while the server is starting, and not later from several task threads at once.
for kind in LEARNERS:
    learner_class(kind)

# Threads cannot be interrupted, so a fit looks here between its rounds.
abandoned_runs: set[str] = set()


class Allowance(BaseModel, frozen=True):
    """The threads and time that a fit may take."""

    run: str
    threads: int
    until: float | None
    on_dask: bool

    def is_out_of_time(self) -> bool:
        if self._is_abandoned():
            raise CancelledError
        return is_past(self.until)

    def _is_abandoned(self) -> bool:
        if not self.on_dask:
            return self.run in abandoned_runs
        from foldwise.tasks.cluster import is_cancelled

        return is_cancelled()


class Job(BaseModel, frozen=True):
    """One fit to be made. `last_stage` is for a refit, which has no rows to stop early on."""

    fold: FoldRef
    member: Member
    treated: Treated | None = None
    last_stage: int | None = None


class Done(BaseModel, frozen=True):
    job: Job
    encoder: Artifact
    fit: Artifact

    def open_fit(self) -> Fit:
        return Fit.load(self.fit.path, self.job.member.recipe.model)


def open_out_of_fold(fold: FoldRef, fits: Mapping[str, Sequence[Artifact]]) -> OutOfFold:
    staged = {name: [Staged.load(fit.path) for fit in fits[name]] for name in sorted(fits)}
    return OutOfFold(open_dataset(fold.dataset).outcomes, Folds.load(fold.folds.path), staged)


@cached_task("train", "train {job.member.name} · {job.fold}")
def train(job: Job, encoder: Artifact, noise: float, allowance: Allowance) -> Artifact:
    prepared = Prepared.load(encoder.path, kept_rows(*open_treated(job.treated)))
    fit = job.fold.open().fit(
        job.member, prepared, noise, job.last_stage, allowance.threads, allowance.is_out_of_time
    )
    return store(fit.save).model_copy(update={"is_partial": fit.staged.curve.was_cut_short})


@cached_task("evaluate")
def evaluate(
    table: FoldRef,
    fits: dict[str, list[Artifact]],
    barred: dict[str, list[int]],
    deciding: Deciding,
) -> Artifact:
    out_of_fold = replace(open_out_of_fold(table, fits), barred=barred)
    return store(evaluate_folds(open_dataset(table.dataset), out_of_fold, deciding).save)


@cached_task("save")
def save(
    fold: FoldRef, evaluation: Artifact, shipped: list[Done], provenance: Provenance
) -> Artifact:
    encoders = {one.encoder: Encoder.load(one.encoder.path) for one in shipped}
    trained = [Trained(one.job.member, encoders[one.encoder], one.open_fit()) for one in shipped]
    evaluated = Evaluated.load(evaluation.path, ["probability", "weight"])
    return store(assemble(fold.open(), evaluated, trained, provenance).save)
