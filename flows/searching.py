"""The search of the `best` preset. Each trial is an ordinary cached fit, so a search resumes."""

from collections.abc import Sequence

from foldwise.flows import steps
from foldwise.flows.run import Run
from foldwise.models.fitting import Staged
from foldwise.models.presets import PRESETS, Member
from foldwise.settings import Settings
from foldwise.tasks.training import Job

SHARE_OF_TIME = 0.3


def search(
    run: Run, table: steps.Table, members: Sequence[Member], settings: Settings
) -> tuple[list[Member], dict[str, list[int]]]:
    """The members that the searches find, and the folds that steered each."""
    base = next((member for member in members if member.name == "lightgbm"), None)
    trials = PRESETS[settings.preset].trials if settings.trials is None else settings.trials
    if base is None or trials == 0:
        return [], {}
    from foldwise.models.search import Search  # Optuna is slow to import.

    given = settings.params.get("lightgbm", {})
    searches = [Search(number, base, given, table.plan.count, settings.seed) for number in (0, 1)]
    with run.share_of_time(SHARE_OF_TIME):
        for _ in range(trials):
            asked = [(one.ask(), one.steered_by) for one in searches]
            jobs = [Job(fold=table.folds[k], member=member) for member, ks in asked for k in ks]
            fits = steps.fits_by_member(steps.encode_and_train(run, jobs, settings))
            for one in searches:
                one.tell(sum(min(Staged.load(fit.path).curve.losses) for fit in fits[one.name]))
            if run.is_out_of_time:
                break
    return [one.best() for one in searches], {one.name: one.steered_by for one in searches}
