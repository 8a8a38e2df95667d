"""A budget of prototypes for each class, for selectors that ignore the labels."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sweep.arrays import Ints
from sweep.methods.method import Cost, Needs, Parameter, Params, Size
from sweep.methods.selectors.base import Selector, SelectorRequest
from sweep.methods.selectors.medoid_distances import MOST_ROWS_FOR_A_MATRIX
from sweep.seeds import shuffled


def with_budgets(selector: Selector) -> Selector:
    """With the parameter `per_class`. Each class then gets its own matrix or graph, as `sized_needs` says."""
    own, sized = selector.needs, selector.sized_needs
    assert isinstance(own, Needs)

    def cost(size: Size, params: Params) -> Cost:
        seconds, floats = selector.cost(size, params)
        has_matrix = sized and params["per_class"] != "none"
        return Cost(seconds, floats + (min(size.n_train, MOST_ROWS_FOR_A_MATRIX) ** 2 if has_matrix else 0))

    return replace(
        selector,
        parameters={"per_class": Parameter("none", options=("none", "proportional", "equal"))},
        select=partial(_select, selector),
        needs=lambda params: own._replace(labels=params["per_class"] != "none"),
        sized_needs=sized and (lambda needs, n, k: needs if needs.labels else sized(needs, n, k)),
        cost=cost,
    )


def budgets(sizes: Ints, total: int, equal: bool) -> Ints:
    """By largest remainders, of which the earlier wins a tie. A share below 1 or above its class is fixed first."""
    weights, fixed = np.ones_like(sizes) if equal else sizes.copy(), np.zeros_like(sizes)
    while True:
        whole, remainders = np.divmod(weights * (total - fixed.sum()), max(1, weights.sum()))
        is_out = (weights > 0) & (whole >= sizes if equal else (whole == 0) & (total >= len(sizes)))
        if not is_out.any():
            whole[np.argsort(-remainders, kind="stable")[: total - fixed.sum() - whole.sum()]] += 1
            return np.asarray(whole + fixed)
        fixed[is_out], weights[is_out] = sizes[is_out] if equal else 1, 0


def _select(selector: Selector, request: SelectorRequest, per_class: str) -> Any:
    if per_class == "none":
        return selector.select(request)
    labels = request.y[np.sort(np.unique(request.y, return_index=True)[1])]
    classes = [np.flatnonzero(request.y == label) for label in labels[shuffled(len(labels), request.rng)]]
    shared = budgets(np.array([len(rows) for rows in classes]), request.n_prototypes, per_class == "equal")
    chosen = []
    for rows, budget in zip(classes, shared.tolist(), strict=True):
        if budget in (0, len(rows)):
            chosen.append(rows[:budget])
            continue
        space = request.space.subset(rows)
        depth = selector.sized_needs(Needs(), len(rows), budget).graph if selector.sized_needs else 0
        graph = space.graph(np.arange(len(rows)), depth) if depth else None
        picked: Any = selector.select(SelectorRequest(space, request.y[:0], budget, request.rng, graph=graph))
        chosen.append(rows[picked])
    return np.concatenate(chosen)
