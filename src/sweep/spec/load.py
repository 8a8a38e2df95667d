"""Reading a spec and checking all of it."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sweep.chain.settings import Algorithm, Noise
from sweep.data.dataset import Source
from sweep.data.reading.files import home_expanded
from sweep.data.splits import Split, Splitter
from sweep.errors import InputError, choices, counted
from sweep.plugins.code import infinity_as_text, map_values
from sweep.spec import axes
from sweep.spec.labels import rounded
from sweep.spec.limits import MAX_DEPTH, TOO_DEEP, TOO_LONG, check_cell_count, check_length, check_value
from sweep.spec.model import SpecFile, SplitsTable, shown, validated
from sweep.spec.objects import Scope, to_json
from sweep.spec.sources import sources
from sweep.spec.titles import check_titles

PRESETS = {path.stem: path for path in sorted((Path(__file__).parents[1] / "presets").glob("*.toml"))}

_HOLDOUT_REPEATS = 10
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_LONG_KEY = re.compile(rf"(?:^|[\[{{,])(?:{_KEY_PART}\.){{{MAX_DEPTH}}}", re.MULTILINE)

SpecLike = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Spec:
    """A checked spec, with its lists expanded into the points of each axis. No data file has been read."""

    name: str
    content: dict[str, Any]  # as written, in JSON's types
    folder: Path  # that paths are relative to
    sources: list[Source]
    splitter: Splitter
    splits: list[Split]
    ratios: list[float]
    algorithms: list[Algorithm]
    noises: list[Noise]
    predictions: bool
    timed: bool
    timeout: float | None
    text: str | None = None  # of its file


def load_spec(spec: SpecLike) -> Spec:
    """From a path, the name of a preset, or a dict, whose paths are relative to the working directory."""
    if isinstance(spec, Mapping):
        return parse_spec(spec, "sweep", Path.cwd(), "spec")
    path = home_expanded(spec)
    if not os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises for a name that is too long)
        if str(spec) not in PRESETS:
            raise InputError(f"{str(spec)!r} is neither a spec file nor a preset. {choices(spec, PRESETS)}")
        path = PRESETS[str(spec)]
    parsed = parse_spec(read_toml(path), path.stem, path.absolute().parent, str(spec))
    return replace(parsed, text=path.read_text(encoding="utf-8-sig"))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return parse_toml(path.read_text(encoding="utf-8-sig"), str(path))
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def parse_toml(text: str, origin: str) -> dict[str, Any]:
    """Raises TOMLDecodeError for bad syntax, and InputError for what is beyond the limits."""
    # The parser's time and memory grow with the square of a key's parts.
    if _LONG_KEY.search(text):
        raise InputError(f"{origin}: {TOO_DEEP}")
    try:
        content = tomllib.loads(text)
        for key, value in content.items():
            _check_nested(key, value, 1)
    except tomllib.TOMLDecodeError:
        raise
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None
    except RecursionError:
        raise InputError(f"{origin}: {TOO_DEEP}") from None
    except ValueError:  # Python's own limit on digits
        raise InputError(f"{origin}: {TOO_LONG}") from None
    return content


def _check_nested(place: str, value: Any, depth: int) -> None:
    check_value(place, value, depth)
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_nested(place, item, depth + 1)


def parse_spec(content: Mapping[str, Any], name: str, folder: Path, origin: str) -> Spec:
    try:
        written = to_json(content, scope := Scope(folder))
        file = validated(SpecFile, written)
        splitter, splits = _splits(file.splits, file.seed)
        found = sources(file.datasets, scope, splitter.kind)
        if splitter.kind == "given":
            folds = {fold for source in found for fold in source.fold_files or [0]}
            splits = [Split(0, fold) for fold in sorted(folds)]
        algorithms = axes.algorithms(file.algorithms, scope)
        noises = axes.noises(file.noise, scope)
        label_columns = tuple(dict.fromkeys(noise.column for noise in noises if noise.column))
        takes_texts = any(algorithm.takes_raw_inputs for algorithm in algorithms)
        found = [replace(source, takes_texts=takes_texts, label_columns=label_columns) for source in found]
        spec = Spec(
            name=name,
            content=map_values(written, infinity_as_text),
            folder=folder,
            sources=found,
            splitter=splitter,
            splits=splits,
            ratios=list(dict.fromkeys(map(rounded, file.ratios))),
            algorithms=algorithms,
            noises=noises,
            predictions=file.predictions,
            timed=file.timed,
            timeout=file.timeout,
        )
        shape = len(spec.sources), len(splits), len(spec.ratios), len(spec.algorithms), len(spec.noises)
        check_cell_count("the grid", shape)
        names = [source.name for source in found]
        check_titles(file.titles, [names, [one.label for one in spec.algorithms], [one.label for one in spec.noises]])
    except InputError as error:
        raise InputError(f"{origin}: {error}") from error.__cause__
    return spec


def _splits(table: SplitsTable, seed: int) -> tuple[Splitter, list[Split]]:
    folds = table.folds if table.kind in ("kfold", "forward") else 1
    splitter = Splitter(table.kind, seed, table.test_size, folds, table.stratify, table.gap)
    if unused := table.model_fields_set - {"repeats", *splitter.definition}:
        key = min(unused)
        raise InputError(f"splits.{key} = {shown(getattr(table, key))}: does not apply to kind = {shown(table.kind)}.")
    if not splitter.is_random and (table.repeats or 1) > 1:
        raise InputError(f"splits.repeats = {table.repeats}: {table.kind} splits would only be the same rows again.")
    repeats = table.repeats or (_HOLDOUT_REPEATS if table.kind == "holdout" else 1)
    check_length(f"splits.repeats = {repeats} with {counted(folds, 'fold')}", repeats * folds)
    return splitter, [Split(repeat, fold) for repeat in range(repeats) for fold in range(folds)]


def dataset_tables(content: Mapping[str, Any]) -> list[Any]:
    tables = content["datasets"]
    return tables if isinstance(tables, list) else [tables]
