"""`sweep.init`: a commented spec to start from."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sweep.data.advice import checks
from sweep.data.advice.describe import described
from sweep.data.advice.sparsity import HARM, sparse_counts
from sweep.data.advice.suggest import Suggestion, suggest
from sweep.data.catalogue import CATALOGUE
from sweep.data.dataset import Dataset, Source
from sweep.data.load import load
from sweep.errors import InputError, counted, quoted
from sweep.methods.distances import MATRIX_DISTANCES
from sweep.spec.sources import default_name, home_expanded, lone_source

_EXAMPLE = "sklearn-wine"
_FOLDS = 5
_MOST_ROWS_FOR_FOLDS = 20_000
_FILE_KEYS = ("test_path", "format", "sheet", "encoding", "sep", "decimal", "header", "target", "task", "group")
_KEYS = (*_FILE_KEYS, "categorical", "missing_values", "scale", "distance")


def init(
    data: str | os.PathLike[str] | None = None,
    target: str | None = None,
    *,
    task: str | None = None,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    group: str | None = None,
    missing_values: Sequence[str] | None = None,
    format: str | None = None,
    sheet: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header: bool = True,
) -> str:
    """The text of a spec that compares a few learners on a dataset, and says what was found in it.

    Parameters
    ----------
    data : path, pattern, or name in the catalogue, optional
        A relative path stays relative, so save the spec in the working directory.
    target, task, drop, categorical, group, missing_values, format, sheet, sep, decimal, encoding, header
        As in a spec's ``[[datasets]]``. What is left out is worked out from the file; a guess draws a warning.
    """
    name = _EXAMPLE if data is None else os.fspath(data)
    if any("\ud800" <= character <= "\udfff" for character in name):
        raise InputError(f"The name {name!r} is not UTF-8, so a spec cannot hold it. Rename the file.")
    keys: dict[str, Any] = {"target": target, "task": task, "drop": drop, "categorical": categorical, "group": group}
    keys |= {"format": format, "sheet": sheet, "sep": sep, "decimal": decimal, "encoding": encoding}
    keys["missing_values"] = missing_values
    keys = {key: value for key, value in keys.items() if value is not None} | ({} if header else {"header": False})
    if name in CATALOGUE and not os.path.isfile(name):  # noqa: PTH113
        found = suggest(lone_source({"name": name} | keys))
    else:  # the path is kept out of the check, which would refuse a pattern for ready-made folds
        found = suggest(replace(lone_source({"name": "data", "path": os.devnull} | keys), path=home_expanded(name)))
    if found.source.path is not None:
        found.source = replace(found.source, name=default_name(found.source.path.absolute()) or "data")
    dataset = load(found.source)
    if counts := sparse_counts(dataset):
        beside = "; unscaled, a few large columns would" if counts.are_dwarfed else ""
        found.set("scale", counts.fitting_scale, f"{counts.finding}: {HARM}{beside}")
        found.set("distance", "cosine", "compares the rows' proportions, whatever their totals")
    lines = [
        f"# {found.source.name}: {dataset.task}, {counted(dataset.n_rows, 'row')}.",
        *(f"# - {phrase}" for phrase in described(dataset)),
        "seed = 0",
        "# ratios = [0.2, 0.5, 1.0]  # the share of training rows to keep; below 1, an algorithm needs a `selector`",
        *("", "[splits]", *_splits(found.source, dataset)),
        *("", "[[datasets]]", *_dataset(found, name, dataset)),
        *_algorithms(dataset),
        "",
        "# To corrupt training labels as well:",
        "# [[noise]]",
        f'# model = ["none", "{"uniform" if dataset.classes else "gaussian"}", "hubness"]',
        "# rate = [0.1, 0.3]",
    ]
    return "\n".join(lines) + "\n"


def _value(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(quoted, value))}]"
    return str(value).lower() if isinstance(value, bool) else quoted(str(value))


def _splits(source: Source, data: Dataset) -> list[str]:
    if source.fold_files or source.test_path:
        return ['kind = "given"']
    forward = '  # if the rows are in time order, use "forward" and keep only `folds`'
    if data.n_rows > _MOST_ROWS_FOR_FOLDS:
        return ['kind = "holdout"', "test_size = 0.1", "repeats = 3"]
    return [f'kind = "kfold"{forward}', f"folds = {max(2, min(_FOLDS, data.n_groups))}", "repeats = 2"]


def _dataset(found: Suggestion, given: str, data: Dataset) -> list[str]:
    source = found.source
    values: dict[str, Any] = {"name": source.name}
    if source.path is not None:
        values["path"] = source.path if "path" in found.reasons else given
    values |= {key: getattr(source, key) for key in _KEYS if getattr(source, key) != getattr(Source, key)}
    lines = [
        f"{key} = {_value(value)}" + (f"  # {found.reasons[key]}" if key in found.reasons else "")
        for key, value in values.items()
    ]
    if source.task is None:
        lines.append(f'task = "{data.task}"')
    issues = dict(checks.input_issues(data)) if source.path is not None else {}
    copies = ", ".join(quoted(name) for name, issue in issues.items() if issue == checks.COPY)
    if source.drop:
        reasons = {name: f"  # {reason}" for name, reason in found.dropped.items()}
        lines += ["drop = [", *(f"  {quoted(name)},{reasons.get(name, '')}" for name in source.drop)]
        if copies:
            lines.append(f"  # {copies},  # {checks.COPY.finding}")
        lines.append("]")
    elif copies:
        lines.append(f"# drop = [{copies}]  # {checks.COPY.finding}")
    if data.reading.imputed:
        lines.append('missing = "impute"  # from the training rows; or "drop", or "error"')
    if source.group is None and source.path is not None and not (source.fold_files or source.test_path):
        shared = next((name for name, issue in issues.items() if issue and issue.could_group), None)
        why = "rows share its values; this keeps them" if shared else "a column whose rows must stay"
        lines.append(f"# group = {quoted(shared or 'patient')}  # {why} on one side of each split")
    return lines


def _algorithms(data: Dataset) -> list[str]:
    neighbours = f'learner = ["knn", "{"hwknn" if data.classes else "ecknn"}"]  # plain and hubness-aware'
    baselines = '"dummy"' if data.distance in MATRIX_DISTANCES else '["linear", "tree", "dummy"]'
    return ["", "[[algorithms]]", neighbours, "k = [1, 5]", "", "[[algorithms]]", f"learner = {baselines}"]
