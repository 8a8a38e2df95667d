"""A user's function as a selector or a noise model. It gets what it names, as copies that it may change."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from sweep.arrays import Ints, Labels
from sweep.errors import InputError
from sweep.methods import returns
from sweep.methods.method import TIES, Correction, Cost, Needs, Params, Size, Unsuited
from sweep.methods.noise.base import NoiseModel, NoiseRequest
from sweep.methods.selectors.base import GeneratedPoints, Selection, Selector, SelectorRequest
from sweep.methods.space import Space
from sweep.plugins.class_parameters import Translator
from sweep.plugins.code import CLASS_CODES, Code, asking_for, describe
from sweep.plugins.parts import handing_order
from sweep.plugins.samplers import resampled, sampler_as_selector

_DATA = {
    "X": "the inputs",
    "y": "the labels",
    "distances": "the n × n distances",
    "rows": "the rows' numbers in the file",
    "groups": "the rows' groups",
}
_SETTINGS = {"classes": "the names of the classes", "rng": "a seeded generator"}
SELECTOR_ARGUMENTS = _DATA | {"n_prototypes": "how many rows to keep"} | _SETTINGS
NOISE_ARGUMENTS = _DATA | {"rate": "the noise rate"} | _SETTINGS
_BY_NAME = Correction(
    None,
    2,
    "your function now gets each argument by its name, so `X` is the inputs and never the distances",
    "arguments",
)
_GUESSED_SECONDS_PER_PAIR, _GUESSED_SECONDS_PER_ROW = 1e-8, 1e-6


def describe_function(passed: Mapping[str, str], code: Code) -> Code:
    """With those of the `passed` arguments that it names. A sampler, or a function that makes one, asks for none."""
    code = describe(code, gets_data=True)
    with code.imported() as target:
        arguments = {} if hasattr(target, "fit_resample") else inspect.signature(target).parameters
    if any(argument.kind == argument.POSITIONAL_ONLY for argument in arguments.values()):
        raise InputError("its arguments are passed by name, so take the `/` out of its signature.")
    asked = [name for name in passed if name in arguments]
    if set(asked) <= _SETTINGS.keys() and "rng" not in code.required:
        return code
    for name in asked:
        if name in (*_DATA, "classes") and name not in code.required and code.defaults[name] not in (None, []):
            raise InputError(
                f"an argument `{name}` always gets {passed[name]}, but this one has a default, as a parameter would. "
                "To get them, remove the default. For a parameter, choose another name."
            )
    corrections = (_BY_NAME,) * _was_misread(arguments) + (TIES,) * ("distances" in asked)
    return replace(asking_for(code, asked), corrections=code.corrections + corrections)


def _was_misread(arguments: Mapping[str, inspect.Parameter]) -> bool:
    """Whether cells from before `_BY_NAME` got distances and labels under other names, or None in place of data."""
    leading = [name for name, one in arguments.items() if one.kind == one.POSITIONAL_OR_KEYWORD][:2]
    by_position = len(leading) == 2 and leading[0] != "y" and "distances" not in list(arguments)[1:]
    optional = {name for name, one in arguments.items() if one.default is not one.empty}
    return (by_position and leading != ["distances", "y"]) or bool(optional & {"X", "classes", "rows", "groups"})


def _row_order(code: Code, space: Space) -> Ints:
    return handing_order(space, np.arange(space.n_train), sorts_distances="distances" in code.asks_for)


def _call(
    code: Code, request: SelectorRequest | NoiseRequest, order: Ints, settings: dict[str, Any], params: Params
) -> Any:
    space, classes = request.space, request.classes
    if space.is_generated and (lacking := {"rows", "groups"}.intersection(code.asks_for)):
        raise Unsuited(f"{code.path} asks for `{min(lacking)}`, and the filter's generated points have none")
    data: dict[str, Callable[[], Any]] = {
        "X": lambda: np.ascontiguousarray(space.train_inputs[order]),
        "y": lambda: classes.to_dataset(request.y[order]),
        "distances": lambda: space.train[np.ix_(order, order)] if space.has_ties else space.train.copy(),
        "rows": lambda: None if request.rows is None else request.rows[order],
        "groups": lambda: None if request.groups is None else request.groups[order],
        "classes": lambda: list(classes.names),
    }
    arguments = {name: data[name]() if name in data else settings[name] for name in code.asks_for}
    arguments |= code.arguments(params, Translator(classes.names) if classes.names else None)
    with code.called(settings["rng"]) as function:
        return function(**arguments)


def _select(code: Code, request: SelectorRequest, /, **params: Any) -> Selection | GeneratedPoints:
    order, classes = _row_order(code, request.space), request.classes
    chosen = _call(code, request, order, {"n_prototypes": request.n_prototypes, "rng": request.rng}, params)
    n, count = len(order), request.n_prototypes if "n_prototypes" in code.asks_for else None
    if returns.are_points(chosen):
        return resampled(request, order, chosen[0], chosen[1], count)
    if not isinstance(chosen, Selection):
        return Selection(order[returns.rows(chosen, n, count)])
    return Selection(
        returns.rows(np.arange(n) if chosen.rows is None else chosen.rows, n, count),
        None if chosen.labels is None else classes.to_split(returns.labels(chosen.labels, n, len(classes.names))),
        None if chosen.weights is None else returns.weights(chosen.weights, n),
        None if chosen.suspicion is None else returns.suspicion(chosen.suspicion, n),
        {} if chosen.record is None else returns.record(chosen.record),
    ).restored(order)


def _corrupt(code: Code, request: NoiseRequest, /, **params: Any) -> Labels:
    order, classes = _row_order(code, request.space), request.classes
    labels = _call(code, request, order, {"rate": request.rate, "rng": request.model_seed.rng()}, params)
    return classes.to_split(returns.labels(labels, len(order), len(classes.names))[np.argsort(order)])


def _needs(code: Code) -> Needs:
    return Needs(labels="y" in code.asks_for, inputs="X" in code.asks_for, matrix="distances" in code.asks_for)


def _guessed_cost(code: Code, size: Size, params: Params) -> Cost:
    needs = _needs(code)
    if not needs.matrix and not needs.inputs:
        return Cost(_GUESSED_SECONDS_PER_ROW * size.n_train)
    # With the inputs it may search them itself.
    copied = size.n_train * (needs.matrix * size.n_train + needs.inputs * size.width)
    return Cost(_GUESSED_SECONDS_PER_PAIR * size.n_train**2, floats=copied)


def _method_fields(code: Code) -> dict[str, Any]:
    return code.method_fields | {
        "corrections": (CLASS_CODES,),
        "needs": _needs(code),
        "cost": partial(_guessed_cost, code),
    }


@lru_cache(256)
def as_selector(code: Code) -> Selector:
    if not code.takes_data:
        return sampler_as_selector(code)
    return Selector(
        **_method_fields(code), select=partial(_select, code), chooses_size="n_prototypes" not in code.asks_for
    )


@lru_cache(256)
def as_noise_model(code: Code) -> NoiseModel:
    return NoiseModel(**_method_fields(code), corrupt=partial(_corrupt, code), takes_rate="rate" in code.asks_for)
