"""The keys that a spec may have. Methods' own parameters are checked when the axes are expanded."""

import json
from collections.abc import Collection
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from sweep.errors import InputError, choices, near_miss

Element = TypeVar("Element")
Model = TypeVar("Model", bound="StrictModel")
_SHOWN_CHARACTERS = 60
# By the type of Pydantic's error, where its own words are a programmer's.
_PROBLEMS = {
    "bool_type": "should be true or false",
    "int_type": "should be a whole number",
    "string_type": "should be text in quotes",
    "too_short": "should not be empty",
    "string_too_short": "should not be empty",
    "value_error": "{error}",
}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


ZeroOrMore = Annotated[list[Element], BeforeValidator(listed)]
OneOrMore = Annotated[list[Element], Field(min_length=1), BeforeValidator(listed)]


def _column_or_false(value: Any) -> Any:
    if value is False or isinstance(value, str | None):
        return value
    raise ValueError("should be the name of a column, or false")


ColumnOrFalse = Annotated[str | Literal[False] | None, BeforeValidator(_column_or_false)]


def _mark_or_marks_by_column(value: Any) -> Any:
    marks = [mark for own in value.values() for mark in listed(own)] if isinstance(value, dict) else [value]
    if all(isinstance(mark, str) for mark in marks):
        return value
    raise ValueError('should be text in quotes, such as "-999", or for one column { age = "-999" }')


MarkOrMarksByColumn = Annotated[str | dict[str, ZeroOrMore[str]], BeforeValidator(_mark_or_marks_by_column)]


class StrictModel(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class SplitsTable(StrictModel):
    kind: Literal["holdout", "kfold", "given", "forward"] = "holdout"
    test_size: float = Field(default=0.1, gt=0, lt=1)
    folds: int = Field(default=10, ge=2)
    repeats: int | None = Field(default=None, ge=1)
    stratify: bool = True
    gap: int = Field(default=0, ge=0)


class DatasetTable(StrictModel):
    name: str | None = None
    path: str | None = Field(default=None, min_length=1)
    data: Literal["in memory"] | None = None  # stands in the log for a DataFrame or arrays
    each: str | None = Field(default=None, min_length=1)
    suite: str | None = Field(default=None, min_length=1)
    exclude: ZeroOrMore[str] = []
    override: dict[str, dict[str, Any]] = {}
    prefix: str = ""
    test_path: str | None = Field(default=None, min_length=1)
    labels_path: str | None = Field(default=None, min_length=1)
    test_labels_path: str | None = Field(default=None, min_length=1)
    labels_sheet: str | None = None
    format: str | None = None
    target: str | None = None
    task: Literal["classification", "regression"] | None = None
    drop: ZeroOrMore[str] = []
    keep: ZeroOrMore[str] = []
    categorical: ZeroOrMore[str] = []
    group: ColumnOrFalse = None
    group_pattern: str | None = None
    time: ColumnOrFalse = None
    missing: Literal["impute", "drop", "error"] = "impute"
    missing_values: ZeroOrMore[MarkOrMarksByColumn] | None = None
    missing_as_category: ZeroOrMore[str] = []
    rename_classes: dict[str, str] = {}
    duplicates: Literal["keep", "group", "drop"] | None = None
    scale: Literal["zscore", "minmax", "none"] | None = None
    distance: str = "euclidean"
    window: int | None = Field(default=None, ge=0, le=10**9)
    text: str | None = None
    matrix: str | None = Field(default=None, min_length=1)
    sep: str | None = Field(default=None, min_length=1)
    decimal: Literal[".", ","] | None = None
    thousands: Literal[",", ".", " ", "'"] | None = None
    encoding: str | None = None
    header: bool = True
    skip_lines: int = Field(default=0, ge=0, le=10**9)
    test_skip_lines: int | None = Field(default=None, ge=0, le=10**9)
    sheet: str | None = None
    transpose: bool = False
    multiline: bool | None = None
    extra_rows: Literal["keep", "drop"] | None = None
    partitions: bool | None = None
    hubness_k: int | None = Field(default=None, ge=0, le=1000)


class AlgorithmTable(StrictModel):
    model_config = ConfigDict(extra="allow")
    learner: OneOrMore[str]
    selector: OneOrMore[str] = ["none"]
    name: str | None = None
    learner_params: dict[str, Any] = {}
    selector_params: dict[str, Any] = {}
    tune: dict[str, Any] = {}
    # Checked once the learners are known, since a value may be meant for a parameter of the same name.
    filter: Any = "none"
    filter_params: Any = {}
    space: Any = {}
    inputs: Any = None
    tune_metric: Any = None
    threads: Any = 1
    memory: Any = None


class NoiseTable(StrictModel):
    model_config = ConfigDict(extra="allow")
    model: OneOrMore[str]
    rate: OneOrMore[Annotated[float, Field(ge=0, le=1)]] | None = None


class SpecFile(StrictModel):
    seed: int = 0
    ratios: OneOrMore[Annotated[float, Field(ge=1e-9, le=1)]] = [1.0]
    predictions: bool = True
    timed: bool = False
    timeout: float | None = Field(default=None, gt=0)
    splits: SplitsTable = SplitsTable()
    datasets: OneOrMore[DatasetTable]
    algorithms: OneOrMore[AlgorithmTable]
    noise: OneOrMore[NoiseTable] = [NoiseTable(model=["none"])]
    titles: dict[str, Any] = {}


_TABLES: dict[str, type[StrictModel]] = {
    "splits": SplitsTable,
    "datasets": DatasetTable,
    "algorithms": AlgorithmTable,
    "noise": NoiseTable,
}


def shown(value: Any) -> str:
    try:
        text = json.dumps(value, default=str, ensure_ascii=False)
    except (ValueError, RecursionError):  # it holds a huge number, or is nested without end
        return "..."
    return text if len(text) <= _SHOWN_CHARACTERS else text[: _SHOWN_CHARACTERS - len("...")] + "..."


def unknown_key(place: str, key: str, value: Any, allowed: list[str]) -> InputError:
    message = f"{place}{key} = {shown(value)}: unknown key. {choices(key, allowed)}"
    if place and key in SpecFile.model_fields:
        message += f" To set the spec's own `{key}`, put it above the first [table]."
    return InputError(message)


def checked_table(place: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise InputError(f"{place} = {shown(given)}: should be a table, written as {{ key = value }}.")
    return given


def checked_names(place: str, given: Any, allowed: Collection[str] | None = None) -> list[str]:
    names = listed(given)
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"{place} = {shown(given)}: should be a name, or a list of names.")
    for name in names:
        if allowed is not None and name not in allowed:
            raise InputError(f"{place} = {shown(name)}: not known. {choices(name, allowed)}")
    return list(dict.fromkeys(names))


def validated(model: type[Model], content: dict[str, Any], context: object = None) -> Model:
    """Of a spec or a cluster file. `context` goes to the validators."""
    try:
        return model.model_validate(content, context=context)
    except ValidationError as errors:
        # A misspelt key also makes the right one missing, and is the better thing to report.
        raise _explain(min(errors.errors(), key=lambda error: error["type"] != "extra_forbidden"), model) from None


def _explain(error: Any, model: type[StrictModel]) -> InputError:
    if not error["loc"]:  # a rule about several keys, which words its own message
        return InputError(error["ctx"]["error"])
    *parents, key = error["loc"]
    if isinstance(key, int) and parents[-1] not in _TABLES:  # one value in a list
        *parents, key = parents
    table = _TABLES.get(parents[0], model) if parents else model
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in (*parents, key))[1:]
    value, kind = error["input"], error["type"]
    given = f"{place} = {shown(value)}"
    if kind == "extra_forbidden":
        return unknown_key(place.removesuffix(key), key, value, list(table.model_fields))
    if kind == "missing":
        near = [other for other in value if near_miss(other, [key])]
        return InputError(f"{place} is missing." + (f" Is {near[0]!r} meant to be {key!r}?" if near else ""))
    if key == "data":
        return InputError(f"{given}: takes a DataFrame or arrays, from Python. For a file, use `path`.")
    if "rename_classes" in parents:
        return InputError(f'{given}: a class is named by a text. Quote both sides, as in {{ "1.5" = "2" }}.')
    if kind == "literal_error":
        annotation = get_args(table.model_fields[key].annotation)
        allowed = annotation if isinstance(annotation[0], str) else get_args(annotation[0])
        return InputError(f"{given}: not allowed. {choices(value, allowed)}")
    if kind == "model_type":
        example = "[splits]" if key == "splits" else f"[[{error['loc'][0]}]]"
        return InputError(f"{given}: should be a table, written under {example}.")
    problem = (
        _PROBLEMS[kind].format_map(error.get("ctx", {})) if kind in _PROBLEMS else error["msg"].removeprefix("Input ")
    )
    return InputError(f"{given}: {problem}.")
