"""Reading a spec and checking all of it."""

import json
import math
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sweep.data.dataset import Source
from sweep.data.splits import Split, Splitter
from sweep.errors import InputError, choices
from sweep.spec import axes
from sweep.spec.labels import rounded
from sweep.spec.model import SplitsTable, shown, validate
from sweep.spec.settings import Algorithm, Noise
from sweep.spec.sources import sources

MAX_CELLS = 20_000_000
PRESETS = {path.stem: path for path in sorted((Path(__file__).parents[1] / "presets").glob("*.toml"))}

SpecLike = str | os.PathLike[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Spec:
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


def load_spec(spec: SpecLike) -> Spec:
    """From a path, the name of a preset, or a dict, whose paths are relative to the working directory."""
    if isinstance(spec, Mapping):
        return parse_spec(spec, "sweep", Path.cwd(), "spec")
    path = Path(spec).expanduser()
    if not path.is_file():
        if str(spec) not in PRESETS:
            raise InputError(f"{str(spec)!r} is neither a spec file nor a preset. {choices(spec, PRESETS)}")
        path = PRESETS[str(spec)]
    return parse_spec(read_toml(path), path.stem, path.absolute().parent, str(spec))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def check_cell_count(what: str, shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_CELLS:
        raise InputError(
            f"{what} has {' × '.join(f'{n:,}' for n in shape)} = {math.prod(shape):,} cells; "
            f"the limit for one cube is {MAX_CELLS:,}."
        )


def parse_spec(content: Mapping[str, Any], name: str, folder: Path, origin: str) -> Spec:
    try:
        plain = json.loads(json.dumps(content, default=_plain))
        file = validate(plain)
        splitter, splits = _splits(file.splits, file.seed)
        spec = Spec(
            name=name,
            content=plain,
            folder=folder,
            sources=sources(file.datasets, folder, splitter.kind == "given"),
            splitter=splitter,
            splits=splits,
            ratios=list(dict.fromkeys(map(rounded, file.ratios))),
            algorithms=axes.algorithms(file.algorithms),
            noises=axes.noises(file.noise),
            predictions=file.predictions,
        )
        shape = len(spec.sources), len(splits), len(spec.ratios), len(spec.algorithms), len(spec.noises)
        check_cell_count("the grid", shape)
    except InputError as error:
        raise InputError(f"{origin}: {error}") from None
    return spec


def _plain(value: Any) -> Any:
    """What Python users put in a dict, in the types that the cube's log can keep."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, range):
        axes.check_length(str(value), len(value))
        return list(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise InputError(f"{shown(value)}: a spec holds text, numbers, lists and tables, not a {type(value).__name__}.")


def _splits(table: SplitsTable, seed: int) -> tuple[Splitter, list[Split]]:
    folds = table.folds if table.kind == "kfold" else 1
    splitter = Splitter(table.kind, seed, table.test_size, folds, table.stratify)
    for key in sorted(table.model_fields_set - {"repeats", *splitter.definition}):
        raise InputError(f"splits.{key} = {shown(getattr(table, key))}: does not apply to kind = {shown(table.kind)}.")
    repeats = table.repeats or (10 if table.kind == "holdout" else 1)
    axes.check_length(f"splits.repeats = {repeats} with {folds:,} fold(s)", repeats * folds)
    return splitter, [Split(repeat, fold) for repeat in range(repeats) for fold in range(folds)]
