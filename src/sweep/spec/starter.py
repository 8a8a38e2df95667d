"""The commented spec that `sweep init` writes, with what was found in the data."""

import os
import textwrap
import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from sweep.arrays import columns_with_gaps, is_only_sparse
from sweep.data.advice.describe import described
from sweep.data.advice.sparsity import HARM, sparse_counts
from sweep.data.advice.suggest import Suggestion, suggest
from sweep.data.catalogue import CATALOGUE, SUITES
from sweep.data.catalogue.fetch import is_remote
from sweep.data.dataset import Dataset, Source
from sweep.data.density import why_space_is_dense
from sweep.data.findings import Undecided, collected, toml_value
from sweep.data.load import load
from sweep.data.reading.files import data_files, home_expanded, is_one_table
from sweep.errors import InputError, SweepWarning, counted, listing, near_miss, quoted, warn
from sweep.methods.distances import MATRIX_DISTANCES
from sweep.methods.mixed_distances import HVDM
from sweep.spec.members import files_of, is_suite, suite_members
from sweep.spec.sources import default_name, lone_source

_EXAMPLE = "sklearn-wine"
_NAMES = (*CATALOGUE, *SUITES)
_FOLDS = 5
_COMMENT_WIDTH = 118
_HUBNESS_AWARE = {"classification": "hwknn", "regression": "ecknn"}
_MOST_ROWS_FOR_FOLDS = 20_000
_FILE_KEYS = ("test_path", "labels_path", "test_labels_path", "format", "partitions", "sheet", "labels_sheet")
_LAYOUT_KEYS = ("encoding", "sep", "decimal", "thousands", "skip_lines", "transpose")
_COLUMN_KEYS = ("header", "target", "task", "group", "categorical", "missing_values", "missing_as_category")
_KEYS = (*_FILE_KEYS, *_LAYOUT_KEYS, *_COLUMN_KEYS, "scale", "distance")


def starter_spec(data: str | os.PathLike[str] | None, keys: dict[str, Any], each: bool) -> str:
    """`keys` are those of a dataset that the user has given."""
    name = _EXAMPLE if data is None else os.fspath(data)
    if any("\ud800" <= character <= "\udfff" for character in name):
        raise InputError(f"The name {name!r} is not UTF-8, so a spec cannot hold it. Rename the file.")
    is_file = os.path.isfile(name)  # noqa: PTH113
    is_folder = os.path.isdir(home_expanded(name)) and name not in CATALOGUE  # noqa: PTH112
    if each or (is_folder and not is_one_table(home_expanded(name))):
        return _folder_spec(name, keys)
    if is_suite(name) and not is_file:
        return _suite_spec(name, keys)
    if is_remote(name) or (name in CATALOGUE and not is_file):
        found, dataset = _examined(lone_source({"name": name} | keys))
    elif not data_files(home_expanded(name)) and not Path(name).suffix and (hint := near_miss(name, _NAMES)):
        raise InputError(f"{name!r} is neither a file, a folder nor a name in the catalogue. {hint}")
    else:
        found, dataset = _examined(_file_source(keys, home_expanded(name)))
    summary = [f"{found.source.name}: {dataset.task}, {counted(dataset.n_rows, 'row')}."]
    summary += [f"- {phrase}" for phrase in described(dataset)]
    return _spec(summary, _splits([dataset]), _dataset(found, name, dataset), {dataset.task}, {dataset.distance})


def _file_source(keys: dict[str, Any], path: Path, test_path: Path | None = None) -> Source:
    """The path is kept out of the check, which would refuse a pattern for ready-made folds."""
    return replace(lone_source({"name": "data", "path": os.devnull} | keys), path=path, test_path=test_path)


def _examined(source: Source) -> tuple[Suggestion, Dataset]:
    """Each question gets its first reading, each remark's advice is followed, and the data is looked at anew."""
    found, is_laid_out = Suggestion(source), False
    while True:
        try:
            if not is_laid_out:
                with collected(found.source), warnings.catch_warnings(action="ignore"):  # `load` gives them again
                    suggested = suggest(found.source)
                suggested.reasons |= found.reasons
                found, is_laid_out = suggested, True
                if path := found.source.path:
                    found.source = replace(found.source, name=default_name(path.absolute()) or "data")
            with collected(found.source) as findings, warnings.catch_warnings(record=True, action="always") as said:
                dataset = load(found.source)
            if not found.answer(findings.advice):
                break
        except Undecided as undecided:
            if not found.answer(undecided.questions):
                raise
    for guess in found.guesses:
        warn(guess)
    for warning in said:
        warnings.warn(warning.message, stacklevel=3)
    if counts := sparse_counts(dataset):
        beside = "; unscaled, a few large columns would" if counts.are_dwarfed else ""
        found.set("scale", counts.fitting_scale, f"{counts.finding}: {HARM}{beside}")
        found.set("distance", "cosine", "compares the rows' proportions, whatever their totals")
    elif dataset.categories and dataset.distance == "euclidean" and not is_only_sparse(dataset.inputs):
        found.set("distance", HVDM if dataset.classes else "heom", "takes categories and gaps as they are")
    if why_space_is_dense(dataset, dataset.scale, found.source.distance):
        found.set("scale", "none", "the inputs are too large to be dense, and this keeps them sparse")
    return found, dataset


def _spec(summary: list[str], splits: list[str], table: list[str], tasks: set[str], distances: set[str]) -> str:
    lines = [
        *(f"# {line}" for line in summary),
        "seed = 0",
        "# ratios = [0.2, 0.5, 1.0]  # the share of training rows to keep; below 1, an algorithm needs a `selector`",
        *("", "[splits]", *splits),
        *("", "[[datasets]]", *table),
        *_algorithms(tasks, distances),
        "",
        "# To corrupt training labels as well:",
        "# [[noise]]",
        f'# model = ["none", "{"uniform" if "classification" in tasks else "gaussian"}", "hubness"]',
        "# rate = [0.1, 0.3]",
    ]
    return "\n".join(lines) + "\n"


def _suite_spec(suite: str, keys: dict[str, Any]) -> str:
    """From what is known of the members, none of which is downloaded."""
    if given := [key for key, value in keys.items() if value not in ((), [])]:
        raise InputError(f"{suite} is a suite, whose members bring their own columns. Leave out `{given[0]}`.")
    members = suite_members(suite)
    known = (CATALOGUE[one.name].task if one.name in CATALOGUE else one.keys.get("task") for one in members)
    summary = [f"{suite}: {counted(len(members), 'dataset')}."]
    summary += textwrap.wrap(", ".join(one.name for one in members), _COMMENT_WIDTH, break_on_hyphens=False)
    table = [f"suite = {quoted(suite)}", f"# exclude = [{quoted(members[-1].name)}]  # names or patterns"]
    splits = ['kind = "kfold"', f"folds = {_FOLDS}", "repeats = 2"]
    return _spec(summary, splits, table, {task for task in known if task} or {"classification"}, {"euclidean"})


def _folder_spec(each: str, keys: dict[str, Any]) -> str:
    """Ready-made splits are used if they give more datasets than the whole files do."""
    whole, split = (files_of(each, Path(), given, keys.get("format")) for given in (False, True))
    members = max(whole, split, key=lambda members: sum(not one.left_out for one in members))
    excluded = {one.aliases[0]: one.left_out for one in members if one.left_out}
    examined: dict[str, tuple[Suggestion, Dataset]] = {}
    for one in members:
        file = one.aliases[0]
        if one.left_out:
            continue
        if one.name in examined:
            excluded[file] = f"another file gives the name {one.name}"
            continue
        paths = {key: Path(path) for key, path in one.keys.items()}
        try:
            with warnings.catch_warnings(action="ignore", category=SweepWarning):  # `plan` and `run` give them
                examined[one.name] = _examined(replace(_file_source(keys, **paths), name=one.name))
        except InputError as error:
            excluded[file] = str(error).replace(f"{Path.cwd()}{os.sep}", "")
            warn(f"{file} cannot be read, and is left out: {excluded[file]}")
    if not examined:
        reasons = (f"{quoted(file)} ({reason})" for file, reason in excluded.items())
        raise InputError(f"{each} holds no dataset that can be read. Left out: {listing(reasons, 5)}.")
    if guessed := [name for name, (found, _) in examined.items() if found.guesses]:
        warn(f"Check the keys that are marked as guesses, of {listing(guessed, 5)}.")
    datasets = [data for _, data in examined.values()]
    summary = [f"{quoted(each)}: {counted(len(examined), 'dataset')}."]
    for name, (_, data) in examined.items():
        copies = f" ({data.reading.n_grouped:,} with a copy)" if data.reading.n_grouped else ""
        summary.append(f"- {name}: {data.task}, {counted(data.n_rows, 'row')}{copies}, {described(data)[0]}")
    table = [f"each = {quoted(each)}"]
    if excluded:
        table += ["exclude = [", *(f"  {quoted(file)},{_comment(why)}" for file, why in excluded.items()), "]"]
    table += _member_keys({name: found for name, (found, _) in examined.items()})
    tasks: set[str] = {data.task for data in datasets}
    return _spec(summary, _splits(datasets), table, tasks, {data.distance for data in datasets})


def _member_keys(suggestions: dict[str, Suggestion]) -> list[str]:
    """The keys that all members have alike, and then a table for each member that has others."""
    lines = {name: _key_lines(found, [*_keys_of(found)[1:], "drop"]) for name, found in suggestions.items()}
    shared = [line for line in next(iter(lines.values())) if all(line in others for others in lines.values())]
    table = list(shared)
    for name, all_lines in lines.items():
        if own := [line for line in all_lines if line not in shared]:
            table += ["", f"[datasets.override.{quoted(name)}]", *own]
    return table


def _keys_of(found: Suggestion) -> list[str]:
    """In the order in which they are written."""
    return [*_KEYS, *(key for key in found.reasons if key not in (*_KEYS, "path", "drop"))]


def _key_lines(found: Suggestion, keys: Iterable[str]) -> list[str]:
    """Of those that differ from the default."""
    reasons = found.reasons | {"drop": "; ".join(dict.fromkeys(found.dropped.values()))}
    values = {key: getattr(found.source, key) for key in keys}
    return [
        f"{key} = {toml_value(value)}{_comment(reasons.get(key, ''))}"
        for key, value in values.items()
        if value != getattr(Source, key)
    ]


def _comment(text: str) -> str:
    return text and "  # " + "".join(char if char.isprintable() else " " for char in text)


def _splits(datasets: list[Dataset]) -> list[str]:
    if datasets[0].folds or datasets[0].n_given_test:
        return ['kind = "given"']
    forward = '  # if the rows are in time order, use "forward" and keep only `folds`'
    if max(data.n_rows for data in datasets) > _MOST_ROWS_FOR_FOLDS:
        return ['kind = "holdout"', "test_size = 0.1", "repeats = 3"]
    folds = max(2, min(_FOLDS, *(data.n_groups for data in datasets)))
    return [f'kind = "kfold"{forward}', f"folds = {folds}", "repeats = 2"]


def _dataset(found: Suggestion, given: str, data: Dataset) -> list[str]:
    source = found.source
    lines = [f"name = {quoted(source.remote or source.name)}"]
    if "path" in found.reasons:
        lines += _key_lines(found, ["path"])
    elif source.path is not None:
        lines.append(f"path = {quoted(given)}")
    lines += _key_lines(found, _keys_of(found))
    if source.task is None:
        lines.append(f'task = "{data.task}"')
    if source.drop:
        lines += [
            "drop = [",
            *(f"  {quoted(name)},{_comment(found.dropped.get(name, ''))}" for name in source.drop),
            "]",
        ]
    if data.reading.imputed:
        lines.append('missing = "impute"  # from the training rows; or "drop", or "error"')
        gappy = [data.reading.inputs[i] for i in columns_with_gaps(data.inputs).tolist() if i in data.categories]
        if gappy and not source.missing_as_category:
            lines.append(f"# missing_as_category = {toml_value(tuple(gappy))}  # where a gap means none, not unknown")
        elif gappy:
            lines.append(f"# add to `missing_as_category` where a gap means none: {', '.join(map(quoted, gappy))}")
    if source.group is None and source.path is not None and not (source.fold_files or source.test_path):
        lines.append('# group = "patient"  # a column whose rows must stay on one side of each split')
    return lines


def _algorithms(tasks: set[str], distances: set[str]) -> list[str]:
    learners = ("knn", *(learner for task, learner in _HUBNESS_AWARE.items() if task in tasks))
    neighbours = f"learner = {toml_value(learners)}  # plain and hubness-aware"
    baselines = '"dummy"' if distances <= set(MATRIX_DISTANCES) else '["linear", "tree", "dummy"]'
    return ["", "[[algorithms]]", neighbours, "k = [1, 5]", "", "[[algorithms]]", f"learner = {baselines}"]
