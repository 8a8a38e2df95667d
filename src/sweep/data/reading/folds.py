"""KEEL's ready-made folds: NAME-10-1tra.dat with NAME-10-1tst.dat, and so on."""

import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from sweep.data.dataset import Fold, Source
from sweep.data.limits import check_shape
from sweep.data.reading import files
from sweep.data.reading.formats import read_table
from sweep.data.reading.segments import NUL
from sweep.data.reading.table import Table, joined
from sweep.errors import InputError

_NAME = r"(?P<stem>.*?)(?P<number>\d{1,6})(?P<side>%s)(?P<suffix>(\.\w+)*)"
FOLD_FILE, _TRAINING = re.compile(_NAME % "tra|tst"), re.compile(_NAME % "tra")


def _test_name(training: re.Match[str]) -> str:
    return f"{training['stem']}{training['number']}tst{training['suffix']}"


def all_folds(path: Path) -> Path:
    """The pattern for all training files of a set, if the path is one of them. Otherwise the path itself."""
    name = _TRAINING.fullmatch(path.name)
    if name and os.path.isfile(path.with_name(_test_name(name))) and not files.WILDCARD.search(path.name):  # noqa: PTH113
        return path.with_name(f"{name['stem']}*tra{name['suffix']}")
    return path


def fold_files(path: Path, test_path: Path | None) -> dict[int, tuple[Path, Path]]:
    """The two files of each fold, numbered from 0. Empty unless `path` is a pattern for training files."""
    found = files.matches(path) if files.is_pattern(path) else []
    names = [match for file in found if (match := _TRAINING.fullmatch(file.name))]
    if not names:
        return {}
    if len(names) < len(found):
        raise InputError(f"{path} fits training files and others. End it in tra{names[0]['suffix']}.")
    tests = {file.name: file for file in files.matches(test_path)} if test_path else {}
    pairs: dict[int, tuple[Path, Path]] = {}
    for file, name in zip(found, names, strict=True):
        number, beside = int(name["number"]) - 1, file.with_name(_test_name(name))
        if number in pairs or name["stem"] != names[0]["stem"]:
            raise InputError(f"{path} fits the folds of two sets, with {found[0]} and {file}. Narrow it.")
        if number < 0:
            raise InputError(f"{file}: folds are numbered from 1.")
        test = tests.get(beside.name) if test_path else next(iter(files.matches(beside)), None)
        if test is None:
            place = f"in {test_path}" if test_path else "beside it"
            raise InputError(f"{file} has no test file {beside.name} {place}.")
        pairs[number] = file, test
    return dict(sorted(pairs.items()))


def read_folds(source: Source) -> tuple[Table, dict[int, Fold]]:
    """The folds' files hold the same rows over and over. Keep the first of each, and point the folds to it.

    Later folds thus change no earlier row's number.
    """
    sides = {number: [read_table(file, source) for file in pair] for number, pair in source.fold_files.items()}
    sizes = {number: (train.n_rows, test.n_rows) for number, (train, test) in sides.items()}
    table = replace(joined(side for pair in sides.values() for side in pair), where=str(source.path))
    check_shape(table.where, table.n_rows, len(table.names), "Ready-made folds are read dense; use one `test_path`.")
    rows = zip(*map(table.texts, range(len(table.names))), strict=True)
    numbers: dict[tuple[str, int], int] = {}
    every = []
    for n_train, n_test in sizes.values():
        copies: Counter[str] = Counter()  # equal rows within one fold stay apart
        for _ in range(n_train + n_test):
            copies[key := NUL.join(next(rows))] += 1
            every.append(numbers.setdefault((key, copies[key]), len(numbers)))
    pieces = iter(np.split(np.array(every), np.cumsum(list(sizes.values()))))
    folds = {number: Fold(next(pieces), next(pieces)) for number in sizes}
    return table.take(np.unique(every, return_index=True)[1]), folds
