"""Datasets that hold the same data under another name, scale or distance, and algorithms with the same learner."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from sweep.arrays import Ints
from sweep.errors import listing
from sweep.methods.selectors import SELECTORS


def originals(cube: xr.Dataset, datasets: Iterable[str]) -> dict[str, str]:
    """For each of the datasets, the first of them that has its content. Older cubes have only fingerprints."""
    labels = cube.attrs["labels"]["dataset"]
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
    """Such as "b, c hold the same data as a". Empty if there is no copy."""
    copies: dict[str, list[str]] = {}
    for dataset, original in original_of.items():
        if dataset != original:
            copies.setdefault(original, []).append(dataset)
    return "; ".join(
        f"{listing(names, 12)} {'hold' if len(names) > 1 else 'holds'} the same data as {original}"
        for original, names in copies.items()
    )


def learners_of(cube: xr.Dataset) -> dict[str, str]:
    """By label, a text that is the same for algorithms that differ only in their selector and their filter."""
    learners = {}
    for label in cube.attrs["labels"]["algorithm"]:
        definition = {key: value for key, value in label["definition"].items() if "selector" not in key}
        if "tune" not in definition:  # a filter that keeps every row of a split may drop some in an inner fold
            definition.pop("filter", None)
        learners[label["label"]] = json.dumps(definition, sort_keys=True)
    return learners


def filtered_learners(cube: xr.Dataset) -> dict[str, str]:
    """By label, a text for the learner and its filter, if at ratio 1 the selector may keep all that is left."""
    found = {}
    for label in cube.attrs["labels"]["algorithm"]:
        definition = label["definition"]
        selector = SELECTORS.get(definition["selector"])
        if "filter" in definition and not (selector and selector.chooses_size):
            rest = {key: value for key, value in definition.items() if "selector" not in key}
            found[label["label"]] = json.dumps(rest, sort_keys=True)
    return found
