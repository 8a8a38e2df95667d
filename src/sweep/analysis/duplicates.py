"""Datasets that hold the same data under another name, scale or distance, and algorithms with the same learner."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.analysis.notes import Note, caution, named, names
from sweep.arrays import Floats, Ints, Mask
from sweep.cell_table.in_memory import require_described
from sweep.cell_table.table import Cells
from sweep.methods.selectors import SELECTORS
from sweep.stats.descriptive import moments


class Distinct:
    """Some of the cube's datasets, of which those that hold the same data count as one, under the first's name."""

    def __init__(self, cells: Cells, datasets: Iterable[str]) -> None:
        self._original_of = originals(cells, datasets)
        self.names = list(dict.fromkeys(self._original_of.values()))
        self._group = pd.Index(self.names).get_indexer(
            pd.Index(map(self._original_of.get, cells.coordinate("dataset")))
        )

    def notes(self, place: str = "") -> list[Note]:
        copies = named_copies(self._original_of)
        text = f"the same data counts as one dataset{place}, with the mean of its scores: {copies}."
        return [caution(text)] if copies else []

    def each(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """From a row for each of the cube's datasets, the rows of each distinct one."""
        return [values[self._group == i] for i in range(len(self.names))]

    def mean(self, values: Floats) -> Floats:
        """For each, over those of its copies that have a value."""
        return np.array([moments(own.T).mean for own in self.each(values)])

    def any(self, flags: Mask) -> Mask:
        return np.array([own.any() for own in self.each(flags)])


def originals(cells: Cells, datasets: Iterable[str]) -> dict[str, str]:
    """For each of the datasets, the first of them that has its content. Older cubes have only fingerprints."""
    labels = cells.attrs["labels"]["dataset"]
    fingerprints = {label["label"]: label["definition"]["fingerprint"] for label in labels}
    contents = {fingerprints[label["label"]]: label["content"] for label in labels if "content" in label}
    known = {name: contents.get(fingerprint, fingerprint) for name, fingerprint in fingerprints.items()}
    first: dict[str, str] = {}
    # A dataset that was renamed in memory has no label, and stands for itself.
    return {dataset: first.setdefault(known.get(dataset, dataset), dataset) for dataset in datasets}


def same_comparison(table: Mapping[str, Any] | pd.DataFrame, original_of: dict[str, str]) -> Ints:
    """For each row of a table of tests, the first row that makes its comparison on the same data."""
    first: dict[tuple[Any, ...], int] = {}
    rest = (table[column].tolist() for column in ("ratio", "algorithm", "noise", "metric"))
    keys = zip(map(original_of.get, table["dataset"].tolist()), *rest, strict=True)
    return np.array([first.setdefault(key, row) for row, key in enumerate(keys)], np.int64)


def counted_once(table: pd.DataFrame, original_of: dict[str, str]) -> pd.DataFrame:
    """One row for a comparison on copies. It has the verdict of most of those that were tested, or else a tie."""
    if len(set(original_of.values())) == len(original_of):
        return table
    copies: dict[int, list[int]] = {}
    for row, first in enumerate(same_comparison(table, original_of).tolist()):
        copies.setdefault(first, []).append(row)
    verdicts, chosen = table["verdict"].tolist(), {}
    for rows in copies.values():
        voters = [row for row in rows if verdicts[row] not in ("untested", "degenerate")] or rows[:1]
        ((verdict, votes),) = Counter(verdicts[row] for row in voters).most_common(1)
        row = next(row for row in voters if verdicts[row] == verdict)
        chosen[row] = verdict if 2 * votes > len(voters) else "tie"
    return table.iloc[list(chosen)].assign(verdict=list(chosen.values()))


def named_copies(original_of: dict[str, str]) -> str:
    """A template such as "b, c hold the same data as a". Empty if there is no copy."""
    copies: dict[str, list[str]] = {}
    for dataset, original in original_of.items():
        if dataset != original:
            copies.setdefault(original, []).append(dataset)
    return "; ".join(
        f"{names(own, 12)} {'hold' if len(own) > 1 else 'holds'} the same data as {named(original)}"
        for original, own in copies.items()
    )


def learners_of(cells: Cells) -> NDArray[np.object_]:
    """For each algorithm, a text that is the same for those that differ only in their selector and their filter."""
    require_described(cells, ("algorithm",))
    # A filter that keeps every row of a split may drop some in an inner fold.
    learners = [
        _without_selector(one, *([] if "tune" in one else ["filter"])) for one in cells.definitions("algorithm")
    ]
    return np.array(learners, object)


def filtered_learners(cells: Cells) -> NDArray[np.object_]:
    """For each algorithm, a text for its learner and filter if at ratio 1 its selector may keep all that is left."""
    found = []
    for definition in cells.definitions("algorithm"):
        selector = SELECTORS.get(definition.get("selector", ""))
        may_keep_all = "filter" in definition and not (selector and selector.chooses_size)
        found.append(_without_selector(definition) if may_keep_all else "")
    return np.array(found, object)


def _without_selector(definition: dict[str, Any], *others: str) -> str:
    rest = {key: value for key, value in definition.items() if "selector" not in key and key not in others}
    return json.dumps(rest, sort_keys=True)
