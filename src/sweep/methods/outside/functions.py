"""A user's function as a selector or a noise model. It gets copies, which it may change."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from sweep.arrays import Ints, Labels
from sweep.methods.method import Cost, Needs, Params, Size
from sweep.methods.noise.base import NoiseModel, NoiseRequest
from sweep.methods.outside import returns
from sweep.methods.outside.class_parameters import Translator
from sweep.methods.outside.code import CLASS_CODES, Code
from sweep.methods.outside.samplers import resampled, sampler_as_selector
from sweep.methods.selectors.base import GeneratedPoints, Selector, SelectorRequest
from sweep.seeds import seed_global_generators

SELECTOR_ARGUMENTS = ("n_prototypes", "rng")
NOISE_ARGUMENTS = ("rate", "rng")
_GUESSED_SECONDS_PER_PAIR, _GUESSED_SECONDS_PER_ROW = 1e-8, 1e-6


def _data_arguments(code: Code, params: Params) -> tuple[str, ...]:
    if not code.positional:
        return code.asks_for
    # With a default, or a value in the spec, `X` is a parameter like any other.
    return ("distances", "y", "X") if "X" in code.required and "X" not in params else ("distances", "y")


def _call(code: Code, request: SelectorRequest | NoiseRequest, supplied: dict[str, Any], params: Params) -> Any:
    space, classes = request.space, request.classes
    data: dict[str, Callable[[], Any]] = {
        "distances": lambda: None if code.ignores_distances else space.train.copy(),
        "X": lambda: space.train_inputs.copy(),
        "y": lambda: classes.to_dataset(request.y),
    }
    wanted = {name: data[name]() for name in _data_arguments(code, params)}
    leading = [wanted.pop("distances"), wanted.pop("y")] if code.positional else []
    wanted |= {name: value for name, value in supplied.items() if code.takes(name)}
    if "classes" in code.required:  # else it is a parameter, like `X`
        wanted["classes"] = list(classes.names)
    arguments = wanted | code.arguments(params, Translator(classes.names) if classes.names else None)
    seed_global_generators(supplied["rng"])
    return code.load()(*leading, **arguments)


def _select(code: Code, request: SelectorRequest, /, **params: Any) -> Ints | GeneratedPoints:
    chosen = _call(code, request, {"n_prototypes": request.n_prototypes, "rng": request.rng}, params)
    count = request.n_prototypes if code.takes("n_prototypes") else None
    if returns.are_points(chosen):
        return resampled(request, chosen[0], chosen[1], count)
    return returns.rows(chosen, request.space.n_train, count)


def _corrupt(code: Code, request: NoiseRequest, /, **params: Any) -> Labels:
    y, classes = request.y, request.classes
    labels = _call(code, request, {"rate": request.rate, "rng": request.model_seed.rng()}, params)
    return classes.to_split(returns.labels(labels, len(y), len(classes.names)))


def _needs(code: Code, params: Params) -> Needs:
    names = _data_arguments(code, params)
    return Needs(labels="y" in names, inputs="X" in names, matrix="distances" in names and not code.ignores_distances)


def _guessed_cost(code: Code, size: Size, params: Params) -> Cost:
    needs = _needs(code, params)
    if not needs.matrix and not needs.inputs:
        return Cost(_GUESSED_SECONDS_PER_ROW * size.n_train)
    # With the inputs it may search them itself.
    copied = size.n_train * (needs.matrix * size.n_train + needs.inputs * size.width)
    return Cost(_GUESSED_SECONDS_PER_PAIR * size.n_train**2, floats=copied)


@lru_cache(256)
def as_selector(code: Code) -> Selector:
    if not code.takes_data:
        return sampler_as_selector(code)
    return Selector(
        description=code.path,
        revision=code.revision,
        corrections=(CLASS_CODES,),
        tasks=code.tasks,
        load=code.load,
        needs=partial(_needs, code),
        cost=partial(_guessed_cost, code),
        select=partial(_select, code),
        chooses_size=not code.takes("n_prototypes"),
    )


@lru_cache(256)
def as_noise_model(code: Code) -> NoiseModel:
    return NoiseModel(
        description=code.path,
        revision=code.revision,
        corrections=(CLASS_CODES,),
        tasks=code.tasks,
        load=code.load,
        needs=partial(_needs, code),
        cost=partial(_guessed_cost, code),
        corrupt=partial(_corrupt, code),
        takes_rate=code.takes("rate"),
    )
