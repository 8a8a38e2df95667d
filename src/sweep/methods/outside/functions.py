"""A user's function as a selector or a noise model. It gets copies, which it may change."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from sweep.arrays import Ints, Labels, task_of
from sweep.methods.noise import base as noise
from sweep.methods.outside import returns
from sweep.methods.outside.code import Code
from sweep.methods.selectors import base as selectors
from sweep.methods.space import Space
from sweep.seeds import seed_global_generators

SELECTOR_ARGUMENTS = ("n_prototypes", "rng")
NOISE_ARGUMENTS = ("rate", "rng")


def _call(code: Code, space: Space, y: Labels, supplied: dict[str, Any], params: dict[str, Any]) -> Any:
    wanted = {name: value for name, value in supplied.items() if code.takes(name)}
    seed_global_generators(supplied["rng"])
    return code.load()(space.train.copy(), y.copy(), **wanted, **params)


def _select(code: Code, request: selectors.Request, /, **params: Any) -> Ints:
    chosen = _call(code, request.space, request.y, {"n_prototypes": request.n_prototypes, "rng": request.rng}, params)
    return returns.rows(chosen, len(request.y), request.n_prototypes if code.takes("n_prototypes") else None)


def _corrupt(code: Code, request: noise.Request, /, **params: Any) -> Labels:
    y = request.y
    labels = _call(code, request.space, y, {"rate": request.rate, "rng": request.model_seed.rng()}, params)
    return returns.labels(labels, len(y), int(np.max(y)) + 1 if task_of(y) == "classification" else 0)


@lru_cache(256)
def as_selector(code: Code) -> selectors.Selector:
    own_size = not code.takes("n_prototypes")
    return selectors.Selector(
        description=code.path,
        revision=code.revision,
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
        tasks=code.tasks,
        load=code.load,
        corrupt=partial(_corrupt, code),
        takes_rate=code.takes("rate"),
    )
