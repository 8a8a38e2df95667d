"""A user's function as a selector or a noise model. It gets copies, which it may change."""

from functools import lru_cache, partial
from typing import Any

from sweep.arrays import Ints, Labels
from sweep.methods.method import Cost, Needs, Params, Size
from sweep.methods.noise.base import NoiseModel, NoiseRequest
from sweep.methods.outside import returns
from sweep.methods.outside.class_parameters import Translator
from sweep.methods.outside.code import CLASS_CODES, Code
from sweep.methods.selectors.base import Selector, SelectorRequest
from sweep.seeds import seed_global_generators

SELECTOR_ARGUMENTS = ("n_prototypes", "rng")
NOISE_ARGUMENTS = ("rate", "rng")
_GUESSED_SECONDS_PER_PAIR = 1e-8


def _call(code: Code, request: SelectorRequest | NoiseRequest, supplied: dict[str, Any], params: Params) -> Any:
    classes = request.classes
    wanted = {name: value for name, value in supplied.items() if code.takes(name)}
    # With a default, or a value in the spec, `classes` is a parameter like any other.
    if "classes" in code.required:
        wanted["classes"] = list(classes.names)
    arguments = wanted | code.arguments(params, Translator(classes.names) if classes.names else None)
    seed_global_generators(supplied["rng"])
    return code.load()(request.space.train.copy(), classes.to_dataset(request.y), **arguments)


def _select(code: Code, request: SelectorRequest, /, **params: Any) -> Ints:
    supplied = {"n_prototypes": request.n_prototypes, "rng": request.rng}
    chosen = _call(code, request, supplied, params)
    return returns.rows(chosen, len(request.y), request.n_prototypes if code.takes("n_prototypes") else None)


def _corrupt(code: Code, request: NoiseRequest, /, **params: Any) -> Labels:
    y, classes = request.y, request.classes
    labels = _call(code, request, {"rate": request.rate, "rng": request.model_seed.rng()}, params)
    return classes.to_split(returns.labels(labels, len(y), len(classes.names)))


def _guessed_cost(size: Size, params: Params) -> Cost:
    return Cost(_GUESSED_SECONDS_PER_PAIR * size.n_train**2, floats=size.n_train**2)  # its copy of the distances


@lru_cache(256)
def as_selector(code: Code) -> Selector:
    return Selector(
        description=code.path,
        revision=code.revision,
        corrections=(CLASS_CODES,),
        tasks=code.tasks,
        load=code.load,
        needs=Needs(labels=True, matrix=True),
        cost=_guessed_cost,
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
        needs=Needs(labels=True, matrix=True),
        cost=_guessed_cost,
        corrupt=partial(_corrupt, code),
        takes_rate=code.takes("rate"),
    )
