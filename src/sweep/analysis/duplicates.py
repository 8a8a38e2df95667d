"""Datasets that hold the same data under another name, scale or distance, and algorithms with the same learner."""

import json
from collections.abc import Iterable

import xarray as xr

from sweep.errors import listing
from sweep.methods.selectors import SELECTORS


def originals(cube: xr.Dataset, datasets: Iterable[str]) -> dict[str, str]:
    """For each of the datasets, the first of them that has its fingerprint."""
    fingerprints = {label["label"]: label["definition"]["fingerprint"] for label in cube.attrs["labels"]["dataset"]}
    first: dict[str, str] = {}
    # A dataset that was renamed in memory has no known fingerprint, and stands for itself.
    return {dataset: first.setdefault(fingerprints.get(dataset, dataset), dataset) for dataset in datasets}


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
