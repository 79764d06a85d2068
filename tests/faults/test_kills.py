"""A run is ended from outside."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest
from services import ENDLESS, JOB, are_gone, until

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
slow = pytest.mark.slow
SEEDED = np.random.default_rng(7)
# Seconds after the Nth line of progress, or the Nth write that matches.
MOMENTS = {
    "while starting": (0, 2.0),
    **{f"after line {n}": (n, SEEDED.uniform(0, 0.1)) for n in SEEDED.choice(13, 5, False) + 1},
    **{f"cache write {n}": ("cache/(artifacts|results)/", n) for n in SEEDED.choice(90, 5) + 1},
    "before it signs in": (r"\.alive$", 1),
    "saving a part": ("cache/artifacts/.*/model-2", 1),
    "saving the manifest": ("cache/artifacts/.*/manifest.json", 1),
    "copying to the registry": ("versions/.*/model/", 4),
    "writing the version's result": ("versions/.*/result.json", 1),
    "before the version is in place": ("rename .*versions/2$", 1),
    "before the state is written": ("open .*/state.json$", 1),
    "before the state is in place": ("rename .*/state.json$", 1),
    "just after promotion": ("rmtree .*state.json", 1),
}
IN_CI = "before the state is in place"


def kill_at(site, moment):
    """Returns the children that the run had."""
    is_timed, children = not isinstance(moment[0], str), set()
    runner = ["-m", "foldwise"] if is_timed else [Path(__file__).with_name("die_at.py"), *moment]
    with site.python(*runner, "retrain", "job.toml") as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                is_due = is_timed and process.log.read_text().count("\n") >= moment[0]
                time.sleep(moment[1] if is_due else 0)
                children.update(process.children(recursive=True))
                if is_due:
                    process.kill()
            time.sleep(0.01)
    assert process.returncode == -signal.SIGKILL, process.log.read_text()
    return children


def unfinished(site):
    return {"RUNNING", "PENDING"} & {*site.states("flow_run"), *site.states("task_run")}


@pytest.mark.parametrize(
    "moment", [pytest.param(name, marks=() if name == IN_CI else slow) for name in MOMENTS]
)
def test_after_kill_9_a_rerun_does_the_rest_and_gives_the_clean_model(clean, site, moment):
    assert are_gone(kill_at(site, MOMENTS[moment]))
    was_promoted = moment == "just after promotion"
    assert site.predictions() == (clean.after if was_promoted else clean.before)
    records = site.workspace.glob("cache/results/*")
    finished = sum(record.read_bytes().endswith(b"}") for record in records)

    rerun = site.result("retrain", "job.toml")
    assert rerun["decision"] == ("skipped" if was_promoted else "promoted")
    # A version that was stored but never recorded keeps its number, and the report names the next.
    is_renumbered = rerun["version"] == 3
    assert was_promoted or rerun["tasks"]["ran"] == clean.tasks - finished + is_renumbered
    assert site.predictions() == clean.after
    assert "champion" in site.run("models", "list")  # It opens every version.
    assert not list(site.workspace.glob("registry/*/versions/.*"))
    if unfinished(site):  # It died before it signed in, which takes a while to be sure of.
        assert moment in ("before it signs in", "while starting")
        with site.dashboard():
            until(lambda: not unfinished(site), seconds=45)


@slow
def test_the_dashboard_shows_a_live_run_as_running_and_a_killed_one_as_crashed(site):
    (site.folder / "long.toml").write_text(JOB + ENDLESS)
    with site.dashboard(), site.start("train", "--config", "long.toml") as process:
        until(lambda: "encode" in process.log.read_text())
        site.run("retrain", "job.toml")
        (run,) = site.runs("train churn")
        assert run.state.is_running()
        process.kill()
        until(lambda: not unfinished(site), seconds=20)
        assert site.runs("train churn")[0].state.is_crashed()


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_ends_a_run_in_the_middle_of_a_fit(clean, site, name):
    (site.folder / "long.toml").write_text(JOB + ENDLESS)
    with site.start("retrain", "long.toml") as process:
        until(lambda: "encode" in process.log.read_text())
        children = process.children()
        time.sleep(1)
        process.send_signal(getattr(signal, name))
        assert process.wait(10) == 1
    assert "Stopped." in process.log.read_text()
    assert "Traceback" not in process.log.read_text()
    assert (len(children), are_gone(children), unfinished(site)) == (1, True, set())
    assert site.predictions() == clean.before


@slow
def test_ctrl_c_does_not_wait_for_a_task_that_cannot_be_interrupted(site):
    stuck = "import time, foldwise.tables.folds as f; f.assign_folds = lambda *_: time.sleep(600)"
    with site.python("-c", f"{stuck}; import foldwise.__main__", "retrain", "job.toml") as process:
        until(lambda: "load" in process.log.read_text())
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert process.wait(10) == 1
    assert not unfinished(site)
