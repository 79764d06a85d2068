"""The flow that scores a job's new files with its champion."""

import logging
from functools import partial
from pathlib import Path

from prefect import flow, get_run_logger
from prefect.artifacts import create_markdown_artifact

from foldwise.errors import InputError
from foldwise.findings import printable
from foldwise.flows.run import running
from foldwise.flows.unattended import announce, exclusively, patiently
from foldwise.jobs.inbox import Scored, waiting_files
from foldwise.models.predictions import Extras
from foldwise.report.markdown import markdown_table
from foldwise.settings import Reading, Running, Settings
from foldwise.tasks.contesting import score_file

DRIFT_CODES = {"score-drift", "column-drift", "missing-shift"}


@flow(name="foldwise score", flow_run_name="score {settings.name}", persist_result=False)
def scoring(settings: Settings) -> list[Scored]:
    """Score each file that the job has not scored yet. One bad file does not hold up the rest."""
    with exclusively(settings, "score") as job, running(Running()) as run:
        if not (settings.inbox and settings.outbox):
            raise InputError("Scoring needs the settings inbox and outbox.")
        if job.state().champion is None:
            logging.getLogger("foldwise").warning(
                "%s has no champion yet, so files wait.", job.name
            )
            return []
        extras = Extras(settings.carry, settings.explain)
        outbox, done, problems = Path(settings.outbox), [], []
        for file, digest in patiently(partial(waiting_files, job, settings.inbox, outbox)).items():
            inputs = (job.name, file, digest, outbox, settings.part(Reading), extras)
            try:
                done.append(patiently(partial(run.uncached, score_file, *inputs)))
            except InputError as error:
                problems.append(f"{file.name}: {error}")
        for one in done:
            get_run_logger().info("Scored %s: %s rows.", printable(one.source.name), one.rows)
            for found in one.findings:
                get_run_logger().warning("%s", printable(str(found)))
        if done:
            grid = [["File", "Rows", "Version", "Findings"]]
            grid += [
                [s.source.name, f"{s.rows:,}", str(s.version), " ".join(map(str, s.findings))]
                for s in done
            ]
            create_markdown_artifact(
                markdown_table(grid), key="foldwise-scored", description="Scored files"
            )
        if drifted := [
            s.source.name for s in done if any(f.code in DRIFT_CODES for f in s.findings)
        ]:
            announce(job, "score.drift", files=drifted)
        if problems:
            raise InputError(f"Scored {len(done)} files, but not these. {' '.join(problems)}")
        return done
