"""The settings behind the flags, the TOML file, the Python call and the dashboard's form.

`Settings` is made of parts. A task is handed only the part that it reads, so a change to any
other setting leaves its cached result valid.
"""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    model_validator,
)

from foldwise.errors import InputError, suggestion
from foldwise.s3 import checked_location, checked_path, is_url

FILE_ORDER = "file-order"
# It is a folder's name, so it has no separators and does not start with a dot.
JOB_NAME = r"\w[\w.-]{0,63}"
SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}

Metric = Literal["roc_auc", "average_precision", "log_loss"]
ModelKind = Literal["lightgbm", "xgboost", "logistic"]
CategoryEncoding = Literal["one_hot", "label", "count", "target"]
Treatment = Literal["drop", "clip", "flag"]
PartT = TypeVar("PartT", bound="Part")


def _as_list(value: object) -> list[object]:
    is_several = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)
    return list(value) if is_several else [value]  # type: ignore[call-overload]


def _as_texts(value: object) -> object:
    return [str(one) for one in _as_list(value)]


def _as_seconds(value: object) -> object:
    if not isinstance(value, str):
        return value
    if not (span := re.fullmatch(r"(\d*\.?\d+) ?([smhdw]?)", value.strip())):
        raise ValueError(f"give seconds, or a span such as 30m, 6h or 1d, not {value!r}")
    return float(span[1]) * SECONDS[span[2] or "s"]


Seconds = Annotated[float, BeforeValidator(_as_seconds), Field(ge=1)]
Location = Annotated[str, AfterValidator(checked_location)]
LocalPath = Annotated[str, AfterValidator(checked_path)]
Names = Annotated[list[str], BeforeValidator(_as_texts)]


class Part(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown setting {key!r}. {suggestion(key, cls.model_fields)}")
        return given

    def part(self, kind: type[PartT]) -> PartT:
        return kind.model_validate({name: getattr(self, name) for name in kind.model_fields})


class Reading(Part):
    encoding: str = Field("utf-8", description="Text encoding, such as cp1252, cp949 or utf-16.")
    sep: str | None = Field(
        None, description="Character between cells, or 'tab'. Default: sniffed."
    )
    sheet: str | None = Field(
        None, description="Worksheet of a workbook. Default: the first that fits."
    )
    decimal: Literal["point", "comma"] | None = Field(
        None, description="Decimal mark, where the values leave it open."
    )
    date_order: Literal["dmy", "mdy"] | None = Field(
        None, description="Order of day and month, where the values leave it open."
    )


class Roles(Part):
    target: str = Field(description="The yes/no column to predict.")
    positive: Names = Field([], description="Target value that counts as positive.")
    drop: Names = Field([], description="Column to leave out.")
    keep: Names = Field([], description="Column to use even though it looks like an ID or a leak.")
    id: Names = Field([], description="Column to carry into predictions, never learnt from.")
    categorical: Names = Field([], description="Column to read as categories.")
    numeric: Names = Field([], description="Column to read as numbers.")
    weight: str | None = Field(None, description="Column of row weights.")
    group: str | None = Field(None, description="Column whose rows must share a fold.")
    time: str | None = Field(
        None, description=f"Column, or '{FILE_ORDER}', along which folds go forward in time."
    )
    fold_column: str | None = Field(None, description="Column that holds your own folds.")

    @model_validator(mode="after")
    def _one_source_of_folds(self) -> Self:
        if self.time and self.fold_column:
            raise ValueError("give --time or --fold-column, not both")
        return self


class Splitting(Part):
    folds: int = Field(5, ge=2, le=100, description="Number of folds.")
    gap: str | None = Field(
        None,
        description="Span between training and validation rows under --time: a duration such as "
        "30d for dates, else a number in the time column's units, or of rows.",
    )
    seed: int = Field(0, ge=0, lt=2**31, description="Seed of every random choice.")


class Filtering(Part):
    column: Names = Field(
        [], description="Column to fence for outliers. Default: the top-ranked ones."
    )
    top_columns: int = Field(2, ge=1, description="How many top-ranked columns to fence.")
    outlier_class: Literal["larger", "negative", "positive", "both"] = Field(
        "larger", description="Class whose outliers are fenced."
    )
    iqr_weight: float = Field(1.5, gt=0, description="Distance of the fences, in IQRs.")


class Correlating(Part):
    correlation: Literal["pearson", "spearman"] = Field(
        "pearson", description="Correlation that ranks the columns."
    )


class Encoding(Part):
    smoothing: float | None = Field(
        None, gt=0, description="Rows' worth of prior in each target mean. Default: per column."
    )
    noise: float = Field(0, ge=0, description="Relative noise on training rows' target means.")
    min_level_rows: int = Field(2, ge=1, description="Rarer levels share one label and indicator.")
    max_crosses: int | None = Field(
        None, ge=0, description="Most category crosses to select. Default: the preset's."
    )
    increasing: Names = Field([], description="Column with which risk may only rise.")
    decreasing: Names = Field([], description="Column with which risk may only fall.")


class Deciding(Part):
    metric: Metric | None = Field(
        None,
        description="Metric that picks the winner. Default: roc_auc, or average_precision where "
        "under 2% of rows are positive.",
    )
    false_positive_cost: float | None = Field(None, gt=0, description="Cost of a false alarm.")
    false_negative_cost: float | None = Field(None, gt=0, description="Cost of a missed positive.")
    min_precision: float | None = Field(None, gt=0, le=1, description="Least precision to keep.")
    min_recall: float | None = Field(None, gt=0, le=1, description="Least recall to keep.")

    @property
    def has_costs(self) -> bool:
        return bool(self.false_positive_cost or self.false_negative_cost)

    @property
    def costs(self) -> tuple[float, float]:
        """Of a false alarm and of a miss."""
        return self.false_positive_cost or 1, self.false_negative_cost or 1

    @model_validator(mode="after")
    def _one_threshold_rule(self) -> Self:
        if sum(map(bool, (self.has_costs, self.min_precision, self.min_recall))) > 1:
            raise ValueError("give only one of error costs, --min-precision and --min-recall")
        return self


class Recipe(Part):
    """A model and the features that it is given."""

    model: ModelKind = "xgboost"
    encoder: Annotated[list[CategoryEncoding], BeforeValidator(_as_list)] = ["label"]
    crosses: Literal["none", "selected", "pairs"] = "none"
    numbers: Literal["none", "plain", "binned"] = "plain"
    numeric: Names = []
    tuned: bool = False
    params: dict[str, JsonValue] = {}

    @property
    def features(self) -> tuple[object, ...]:
        """Equal for recipes whose models are given the same matrix."""
        is_linear = self.model == "logistic"
        return is_linear, self.encoder, self.crosses, self.numbers, self.numeric, self.tuned


class Modelling(Part):
    preset: Literal["fast", "default", "best"] = Field("default", description="Time against score.")
    outliers: Literal["auto", "off", "drop", "clip", "flag"] = Field(
        "auto", description="Outlier treatment; auto drops them only where that wins a trial."
    )
    model: Annotated[list[ModelKind], BeforeValidator(_as_list)] = Field(
        [], description="Kind of model to train. Default: the preset's."
    )
    recipe: Names = Field([], description="Recipe of the encoding study to train instead.")
    params: dict[ModelKind, dict[str, JsonValue]] = Field(
        {}, description="Model parameters, by kind of model."
    )
    trials: int | None = Field(
        None, ge=0, description="Trials in each of two searches. Default: the preset's."
    )
    time_limit: float | None = Field(None, gt=0, description="Seconds after which to wrap up.")


class Scheduling(Part):
    name: str | None = Field(None, description="Name of the job, and of its model in the registry.")
    cron: str | None = Field(None, description="When to retrain, such as 0 3 * * *.")
    interval: Seconds | None = Field(None, description="Seconds between retrainings, instead.")
    timezone: str = Field("UTC", description="Time zone of the cron, such as Asia/Seoul.")
    inbox: LocalPath | None = Field(None, description="Folder or glob of files to score.")
    outbox: LocalPath | None = Field(None, description="Folder for the scored files.")
    carry: Names = Field([], description="Column of the inbox's files to copy to their scores.")
    explain: int = Field(0, ge=0, description="Strongest reasons to add to each scored row.")
    score_cron: str | None = Field(None, description="When to score. Default: as for retraining.")
    score_interval: Seconds | None = Field(None, description="Seconds between scorings, instead.")

    @model_validator(mode="after")
    def _is_a_whole_job(self) -> Self:
        if self.name is not None and not re.fullmatch(JOB_NAME, self.name):
            raise ValueError(
                f"a name has only letters, digits, '-', '_' and '.', not {self.name!r}"
            )
        if (self.cron and self.interval) or (self.score_cron and self.score_interval):
            raise ValueError("give a cron or an interval, not both")
        if bool(self.inbox) != bool(self.outbox):
            raise ValueError("inbox and outbox go together")
        return self


class Running(Part):
    """Where the work is done and kept, which never changes a result."""

    dask: str | None = Field(None, description="Dask scheduler to fit on, such as tcp://host:8786.")
    cache: Location | None = Field(
        None, description="Folder or s3:// prefix for the artifacts. Default: in the workspace."
    )


class Settings(
    Running,
    Scheduling,
    Modelling,
    Deciding,
    Encoding,
    Correlating,
    Filtering,
    Splitting,
    Reading,
    Roles,
):
    data: Location = Field(description="A file, a folder of parts or a glob, here or on S3.")
    out: LocalPath | None = Field(None, description="Folder for the outputs.")
    filtered: LocalPath | None = Field(
        None, description="File for the outlier study's filtered table."
    )
    recipes: dict[str, Recipe] = Field({}, description="Recipes to add or replace, by name.")

    @model_validator(mode="after")
    def _gap_needs_time(self) -> Self:
        if self.gap and not self.time:
            raise ValueError("--gap needs --time")
        return self


# Where the files lie and when it runs is no part of what a model is.
PLACES_AND_TIMES = {"data", "out", "filtered", *Scheduling.model_fields, *Running.model_fields}


class Scoring(Part):
    positive: Names = Field([], description="Positive label, if not spelled as in training.")
    target: str | None = Field(None, description="The labels' column. Default: as in training.")
    weight: str | None = Field(None, description="Column of row weights. Default: as in training.")
    group: str | None = Field(None, description="Column of groups. Default: as in training.")
    time: str | None = Field(
        None, description="Column to score by period. Default: as in training."
    )
    metric: Metric | None = Field(None, description="Headline metric. Default: as in training.")


class EvaluateSettings(Reading, Scoring):
    model: LocalPath = Field(description="A model folder, or a name in the registry.")
    data: Location = Field(description="A labelled table that the model has not learnt from.")
    out: LocalPath | None = Field(None, description="Folder for the outputs.")


class PredictSettings(Reading):
    model: LocalPath
    data: Location
    out: LocalPath
    id: Names = []
    explain: int = Field(0, ge=0)


def validated(kind: type[PartT], values: Mapping[str, object]) -> PartT:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(str(step) for step in problem["loc"] if step != "[key]")
        if problem["type"] == "missing":
            raise InputError(f"No {key} is given, as an argument or in a settings file.") from None
        reason = problem["msg"].removeprefix("Value error, ")
        if problem["type"] != "value_error":
            reason += f", not {problem['input']!r}"
        raise InputError(f"Bad setting{f' {key}' if key else 's'}: {reason}") from None


def read_config(path: str | Path) -> dict[str, Any]:
    """The values of a TOML settings file, with its paths taken from the file's own folder."""
    try:
        values = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the settings file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    for key in ("data", "out", "filtered", "inbox", "outbox", "cache"):
        if isinstance(values.get(key), str) and not is_url(values[key]):
            values[key] = str(Path(path).resolve().parent / Path(values[key]).expanduser())
    return values
