"""KEEL's ready-made folds: NAME-10-1tra.dat with NAME-10-1tst.dat, and so on."""

import re
from collections import Counter
from pathlib import Path

import numpy as np

from sweep.data import files
from sweep.data.columns import Column
from sweep.data.dataset import Fold
from sweep.data.joining import cut
from sweep.data.table import Table
from sweep.errors import InputError

_TRAINING = re.compile(r"(?P<stem>.*?)(?P<number>\d{1,6})tra(?P<suffix>(\.\w+)*)")


def test_file(path: Path) -> Path | None:
    """The partner of a training file."""
    match = _TRAINING.fullmatch(path.name)
    return match and path.with_name(f"{match['stem']}{match['number']}tst{match['suffix']}")


def pattern_of(path: Path) -> Path | None:
    """From one training file to all of its set."""
    match = _TRAINING.fullmatch(path.name)
    return match and path.with_name(f"{match['stem']}*tra{match['suffix']}")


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
        number, beside = int(name["number"]) - 1, test_file(file) or file
        if number in pairs or name["stem"] != names[0]["stem"]:
            raise InputError(f"{path} fits the folds of two sets, with {found[0]} and {file}. Narrow it.")
        if number < 0:
            raise InputError(f"{file}: folds are numbered from 1.")
        partner = tests.get(beside.name) if test_path else next(iter(files.matches(beside)), None)
        if partner is None:
            raise InputError(
                f"{file} has no test file {beside.name} {f'in {test_path}' if test_path else 'beside it'}."
            )
        pairs[number] = file, partner
    return dict(sorted(pairs.items()))


def without_repeats(table: Table, sizes: dict[int, tuple[int, int]]) -> tuple[Table, dict[int, Fold]]:
    """The folds' files hold the same rows over and over. Keep the first of each, and point the folds to it.

    Later folds thus change no earlier row's number. `sizes` gives the lengths of each fold's files, in order.
    """
    rows = zip(*(Column(table, i).texts() for i in range(len(table.names))), strict=True)
    numbers: dict[tuple[str, int], int] = {}
    every = []
    for n_train, n_test in sizes.values():
        copies: Counter[str] = Counter()  # equal rows within one fold stay apart
        for _ in range(n_train + n_test):
            copies[key := "\0".join(next(rows))] += 1
            every.append(numbers.setdefault((key, copies[key]), len(numbers)))
    pieces = iter(np.split(np.array(every), np.cumsum(list(sizes.values()))))
    folds = {number: Fold(next(pieces), next(pieces)) for number in sizes}
    return cut(table, np.unique(every, return_index=True)[1]), folds
