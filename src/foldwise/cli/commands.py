"""What each command does. Each imports only what it needs."""

import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foldwise import flows
from foldwise.cli import serving_commands
from foldwise.findings import printable
from foldwise.settings import PredictSettings, Reading, read_config, validated

if TYPE_CHECKING:
    from foldwise.results import Result

log = logging.getLogger("foldwise")
DEMO_ROWS = 20_000


def run_flow(name: str, given: dict[str, Any]) -> None:
    as_json = given.pop("json", False)
    if "out" not in given and "out" not in (
        read_config(given["config"]) if "config" in given else {}
    ):
        given["out"] = f"foldwise-{name}"
    _show(getattr(flows, name)(**given), as_json)


def retrain(_: str, given: dict[str, Any]) -> None:
    _show(flows.retrain(given["config"]), given.get("json", False))


def score(_: str, given: dict[str, Any]) -> None:
    scored = flows.score(given["config"])
    if given.get("json"):
        print(json.dumps([one.model_dump(mode="json") for one in scored], indent=1))
        return
    for one in scored:
        print(printable(f"{one.output}: {one.rows:,} rows, by version {one.version}."))
        for found in one.findings:
            print(f"  {printable(str(found))}")
    print(f"Scored {len(scored)} new file(s).")


def manage(name: str, given: dict[str, Any]) -> None:
    from foldwise.cli import registry_commands

    getattr(registry_commands, name)(given)


def _show(result: "Result", as_json: bool) -> None:
    assert result.report is not None
    outputs = f"Outputs are in {result.report.parent}; open {result.report.name} there."
    if as_json:
        print(result.model_dump_json(indent=1))
    else:
        from foldwise.report.terminal import summary

        print(f"\n{summary(result)}\n\n{printable(outputs)}")


def demo(_: str, given: dict[str, Any]) -> None:
    from foldwise.server.connection import start_early

    start_early()
    from foldwise.files import replacing
    from foldwise.synthetic import payments

    out = Path(given.setdefault("out", "foldwise-demo"))
    data = out / "synthetic-payments.csv"
    with replacing(data) as draft:
        payments(DEMO_ROWS).to_csv(draft, index=False)
    note = f"The demo's table is synthetic: {DEMO_ROWS:,} made-up card payments, in {data}."
    (log.info if given.get("json") else print)(note)
    run_flow("train", given | {"data": data, "target": "fraud"})


def predict(_: str, given: dict[str, Any]) -> None:
    from foldwise.jobs.fetching import fetched
    from foldwise.jobs.registry import find_model
    from foldwise.models.predictions import Extras, predict_file
    from foldwise.models.saved import open_model
    from foldwise.tables.locations import content_digest, table_files
    from foldwise.tables.writing import check_output

    settings = validated(PredictSettings, given)
    model, out = open_model(find_model(settings.model)), Path(settings.out).expanduser()
    reading, extras = settings.part(Reading), Extras(settings.id, settings.explain)
    with fetched(settings.data) as data:
        check_output(out, table_files(data))
        rows, findings = predict_file(model, data, content_digest(data), out, reading, extras)
    for found in findings:
        log.warning("%s", printable(str(found)))
    log.info("Wrote %s predictions to %s.", f"{rows:,}", out)


COMMANDS: dict[str, Callable[[str, dict[str, Any]], None]] = {
    "demo": demo,
    "predict": predict,
    "retrain": retrain,
    "score": score,
    "models": manage,
    "cache": manage,
    "dashboard": serving_commands.dashboard,
    "schedule": serving_commands.schedule,
    **dict.fromkeys(("train", "evaluate", "outliers", "encodings"), run_flow),
}
