"""What each command does. Each imports only what it needs."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from foldwise import flows
from foldwise.errors import InputError
from foldwise.findings import printable
from foldwise.settings import Reading, read_config, validated

log = logging.getLogger("foldwise")
DEMO_ROWS = 20_000


def run_flow(name: str, given: dict[str, Any]) -> None:
    as_json = given.pop("json", False)
    if "out" not in given and "out" not in (
        read_config(given["config"]) if "config" in given else {}
    ):
        given["out"] = f"foldwise-{name}"
    result = getattr(flows, name)(**given)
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
    from foldwise.models.predictions import predict_file

    folder, data, out = (Path(given.pop(key)).expanduser() for key in ("model", "data", "out"))
    ids, reasons = given.pop("id", []), given.pop("explain", 0)
    if reasons < 0:
        raise InputError(f"--explain takes a number of reasons, not {reasons}.")
    rows, findings = predict_file(folder, data, out, validated(Reading, given), ids, reasons)
    for found in findings:
        log.warning("%s", printable(str(found)))
    log.info("Wrote %s predictions to %s.", f"{rows:,}", out)


COMMANDS: dict[str, Callable[[str, dict[str, Any]], None]] = {
    "demo": demo,
    "predict": predict,
    **dict.fromkeys(("train", "evaluate", "outliers", "encodings"), run_flow),
}
