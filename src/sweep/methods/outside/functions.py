"""A user's function as a selector or a noise model. It gets copies, which it may change."""

from functools import lru_cache, partial
from typing import Any

from sweep.arrays import Ints, Labels
from sweep.methods.classes import Classes
from sweep.methods.noise import base as noise
from sweep.methods.outside import returns
from sweep.methods.outside.class_parameters import Translator
from sweep.methods.outside.code import CLASS_CODES, Code
from sweep.methods.selectors import base as selectors
from sweep.methods.space import Space
from sweep.seeds import seed_global_generators

SELECTOR_ARGUMENTS = ("n_prototypes", "rng")
NOISE_ARGUMENTS = ("rate", "rng")


def _call(
    code: Code, space: Space, y: Labels, classes: Classes, supplied: dict[str, Any], params: dict[str, Any]
) -> Any:
    wanted = {name: value for name, value in supplied.items() if code.takes(name)}
    # With a default, or a value in the spec, `classes` is a parameter like any other.
    if "classes" in code.required:
        wanted["classes"] = list(classes.names)
    arguments = wanted | code.arguments(params, Translator(classes.names) if classes.names else None)
    seed_global_generators(supplied["rng"])
    return code.load()(space.train.copy(), classes.to_dataset(y), **arguments)


def _select(code: Code, request: selectors.Request, /, **params: Any) -> Ints:
    supplied = {"n_prototypes": request.n_prototypes, "rng": request.rng}
    chosen = _call(code, request.space, request.y, request.classes, supplied, params)
    return returns.rows(chosen, len(request.y), request.n_prototypes if code.takes("n_prototypes") else None)


def _corrupt(code: Code, request: noise.Request, /, **params: Any) -> Labels:
    y, classes = request.y, request.classes
    labels = _call(code, request.space, y, classes, {"rate": request.rate, "rng": request.model_seed.rng()}, params)
    return classes.to_split(returns.labels(labels, len(y), len(classes.names)))


@lru_cache(256)
def as_selector(code: Code) -> selectors.Selector:
    own_size = not code.takes("n_prototypes")
    return selectors.Selector(
        description=code.path,
        revision=code.revision,
        corrections=(CLASS_CODES,),
        tasks=code.tasks,
        load=code.load,
        select=partial(_select, code),
        reads_labels=True,
        only_at_ratio_one=own_size,
        chooses_size=own_size,
    )


@lru_cache(256)
def as_noise_model(code: Code) -> noise.NoiseModel:
    return noise.NoiseModel(
        description=code.path,
        revision=code.revision,
        corrections=(CLASS_CODES,),
        tasks=code.tasks,
        load=code.load,
        corrupt=partial(_corrupt, code),
        takes_rate=code.takes("rate"),
    )
