"""Selectors for classes, which `bins` opens to numbers (after DiscENN, Arnaiz-González et al., 2016)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sweep.arrays import Floats, Ints, by_first_appearance, task_of
from sweep.methods.method import TIES, Parameter
from sweep.methods.selectors.base import GeneratedPoints, Selector, SelectorRequest


def for_classes(selector: Selector) -> Selector:
    """With the parameter `bins`. Its `select` gets codes from 0 in order of first appearance, and all occur."""
    return replace(
        selector,
        tasks=("classification",),
        corrections=(TIES,),
        parameters={**selector.parameters, "bins": Parameter(0)},
        select=partial(_select, selector.select),
    )


def binned(y: Floats, bins: int) -> Ints:
    """Equally wide from the least label to the greatest. A label on an edge belongs to the bin above it."""
    span = np.ptp(y) or 1.0
    # The margin keeps rounding from deciding where a label on an edge falls.
    return np.asarray(np.minimum((y - y.min()) / span * bins + 1e-9, bins - 1), np.int64)


def _select(select: Callable[..., Any], request: SelectorRequest, bins: int, **params: Any) -> Any:
    has_numbers = task_of(request.y) == "regression"
    codes, classes = by_first_appearance(binned(request.y, bins) if has_numbers else request.y)
    chosen = select(replace(request, y=codes), **params)
    if not isinstance(chosen, GeneratedPoints):
        return chosen
    return chosen._replace(labels=_mean_labels(request, codes, chosen) if has_numbers else classes[chosen.labels])


def _mean_labels(request: SelectorRequest, codes: Ints, generated: GeneratedPoints) -> Floats:
    """For each point, of the rows of its bin that are nearest to it or, if there are none, of the whole bin."""
    space, labels = request.space, np.empty(len(generated.labels))
    for code in np.unique(generated.labels):
        rows, points = np.flatnonzero(codes == code), np.flatnonzero(generated.labels == code)
        nearest, _ = space.nearest_point(rows, generated.inputs[points])
        counts, sums = np.bincount(nearest, minlength=len(points)), np.bincount(nearest, request.y[rows], len(points))
        labels[points] = np.where(counts > 0, sums / np.maximum(counts, 1), request.y[rows].mean())
    return labels
