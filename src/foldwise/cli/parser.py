"""The commands and their flags, which are made from the settings' own fields."""

import argparse
import json
from collections.abc import Callable
from types import UnionType
from typing import Any, Literal, NoReturn, Union, get_args, get_origin

from foldwise import __version__, settings
from foldwise.errors import InputError, suggestion

TABLE_PARTS = {
    "columns": settings.Roles,
    "reading the file": settings.Reading,
    "folds": settings.Splitting,
    "scaling out": settings.Running,
}
FILTER_PARTS = {"outlier filter": settings.Filtering, "ranking": settings.Correlating}
METAVARS = {
    **dict.fromkeys(("target", "drop", "keep", "id", "categorical", "numeric", "weight"), "COL"),
    **dict.fromkeys(("group", "time", "fold_column", "column", "increasing", "decreasing"), "COL"),
    "positive": "LABEL",
    "gap": "SPAN",
    "sep": "CHAR",
    "dask": "ADDRESS",
    "cache": "DIR",
    "time_limit": "SECONDS",
    **dict.fromkeys(("encoding", "sheet", "recipe"), "NAME"),
}


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options, argument_default=argparse.SUPPRESS, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def parse(arguments: list[str] | None) -> dict[str, Any]:
    """The command's name under `command`, and only those flags that were given."""
    parser, commands = _build()
    given, unknown = parser.parse_known_args(arguments)
    if unknown:
        command = commands[given.command]
        flags = [flag for action in command._actions for flag in action.option_strings]
        word = unknown[0].partition("=")[0]
        hint = (
            suggestion(word, flags) if word.startswith("-") else "Repeat a flag for several values."
        )
        raise InputError(f"{given.command} does not take {word!r}. {hint}")
    values = vars(given)
    for text in values.pop("param", []):
        model, name, value = _model_parameter(text)
        values.setdefault("params", {}).setdefault(model, {})[name] = value
    return values


def _build() -> tuple[Parser, dict[str, Parser]]:
    parser = Parser(
        prog="foldwise",
        description="From a yes/no table to a classifier whose score can be believed.",
    )
    parser.add_argument("--version", action="version", version=f"foldwise {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str) -> Parser:
        return commands.add_parser(name, help=text, description=text)

    _add_outputs(
        command("demo", "Train on a synthetic table. Needs no data and no network."), "demo"
    )

    train = command("train", "Train, evaluate and save a model.")
    _add_table(train, "train")
    own = {"models": settings.Modelling, "metric and threshold": settings.Deciding}
    _add_parts(train, TABLE_PARTS | own | FILTER_PARTS | {"features": settings.Encoding})

    predict = command("predict", "Score a table with a saved model.")
    predict.add_argument("model", metavar="MODEL", help="A model folder, NAME or NAME@VERSION.")
    predict.add_argument("data", metavar="DATA", help="The rows to score.")
    predict.add_argument("--out", required=True, metavar="FILE", help="A .csv or .parquet file.")
    predict.add_argument("--explain", type=int, metavar="N", help="Add the N strongest reasons.")
    predict.add_argument("--id", action="append", metavar="COL", help="Another column to carry.")
    _add_parts(predict, {"reading the file": settings.Reading})

    evaluate = command("evaluate", "Score a saved model on a labelled later table.")
    evaluate.add_argument("model", metavar="MODEL", help="A model folder, NAME or NAME@VERSION.")
    _add_table(evaluate, "evaluate", has_models=False)
    _add_parts(evaluate, {"columns": settings.Scoring, "reading the file": settings.Reading})

    outliers = command("outliers", "Should outliers be removed from this table?")
    _add_table(outliers, "outliers")
    outliers.add_argument("--filtered", metavar="FILE", help="Write the rows inside the fences.")
    _add_parts(outliers, TABLE_PARTS | FILTER_PARTS | {"metric and threshold": settings.Deciding})

    encodings = command("encodings", "How should this table's categories be encoded?")
    _add_table(encodings, "encodings")
    encodings.add_argument("--metric", choices=get_args(settings.Metric), help="Default: roc_auc.")
    _add_parts(encodings, TABLE_PARTS | {"features": settings.Encoding})
    _add_job_commands(command)
    return parser, commands.choices


def _add_job_commands(command: Callable[[str, str], Parser]) -> None:
    dashboard = command("dashboard", "Serve the Prefect dashboard for this workspace.")
    dashboard.add_argument("--host", help="Default: 127.0.0.1, which only this machine can reach.")
    dashboard.add_argument("--port", type=int, help="Default: 4200; 0 takes any free port.")

    for name, text in (
        ("retrain", "Train a job's challenger, and promote it if it should be."),
        ("score", "Score the new files in a job's inbox with its champion."),
    ):
        job = command(name, text)
        job.add_argument("config", metavar="CONFIG", help="The job's TOML settings.")
        job.add_argument("--json", action="store_true", help="Print JSON, not a summary.")

    schedule = command("schedule", "Run jobs on their schedules, until stopped.")
    schedule.add_argument("configs", nargs="+", metavar="CONFIG", help="A job's TOML settings.")

    models = command("models", "List, show, promote and roll back registered models.")
    actions = models.add_subparsers(dest="action", required=True)
    actions.add_parser("list", help="Every version.").add_argument("name", nargs="?")
    show = actions.add_parser("show", help="A version and its history. Default: the champion.")
    show.add_argument("name")
    show.add_argument("version", nargs="?", type=int, default=None)
    promote = actions.add_parser(
        "promote", help="Make a version the champion, whatever its findings."
    )
    promote.add_argument("name")
    promote.add_argument("version", type=int)
    actions.add_parser("rollback", help="Bring back the champion before this one.").add_argument(
        "name"
    )

    actions = command("cache", "Show or prune the cache.").add_subparsers(
        dest="action", required=True
    )
    info = actions.add_parser("info", help="Its place and size.")
    prune = actions.add_parser("prune", help="Remove what no running flow needs.")
    prune.add_argument("--keep-gb", type=float, metavar="N", help="Keep this much, newest first.")
    for action in (info, prune):
        action.add_argument("--cache", metavar="DIR", help="Default: the workspace's.")


def _add_outputs(parser: Parser, name: str) -> None:
    parser.add_argument("--out", metavar="DIR", help=f"Output folder. Default: foldwise-{name}.")
    parser.add_argument("--json", action="store_true", help="Print result.json, not a summary.")


def _add_table(parser: Parser, name: str, has_models: bool = True) -> None:
    text = "A CSV, TSV, gzip, Parquet or workbook file, a folder of parts, or a glob."
    parser.add_argument("data", nargs="?", metavar="DATA", help=text)
    parser.add_argument("--config", metavar="FILE", help="TOML settings; flags overrule them.")
    _add_outputs(parser, name)
    if has_models:
        text = "A model's own parameter, such as xgboost.max_depth=4. Repeatable."
        parser.add_argument("--param", action="append", metavar="MODEL.NAME=VALUE", help=text)


def _add_parts(parser: Parser, parts: dict[str, Any]) -> None:
    for title, part in parts.items():
        group = parser.add_argument_group(title)
        for name, field in part.model_fields.items():
            if get_origin(field.annotation) is dict:
                continue
            is_list, choices = get_origin(field.annotation) is list, _choices(field.annotation)
            text = field.description + " Repeatable." * is_list
            if not field.is_required() and field.default not in (None, []):
                text += f" Default: {field.default}."
            group.add_argument(
                f"--{name.replace('_', '-')}",
                action="append" if is_list else "store",
                choices=choices or None,
                metavar=None if choices else METAVARS.get(name, "N"),
                help=text.replace("%", "%%"),
            )


def _choices(annotation: object) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    is_wrapper = get_origin(annotation) in (list, Union, UnionType)
    return [one for part in get_args(annotation) for one in _choices(part)] if is_wrapper else []


def _model_parameter(text: str) -> tuple[str, str, object]:
    key, equals, value = text.partition("=")
    model, dot, name = key.partition(".")
    if not (equals and dot):
        raise InputError(
            f"--param takes MODEL.NAME=VALUE, as in xgboost.max_depth=4, not {text!r}."
        )
    try:
        return model, name, json.loads(value.lower() if value in ("True", "False") else value)
    except json.JSONDecodeError:
        return model, name, value
