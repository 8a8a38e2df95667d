"""An estimator's arguments, checked by the rules of a spec."""

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from sweep.chain.settings import (
    DATASET_SPACE,
    Algorithm,
    ConfiguredLearner,
    ConfiguredReduction,
    ConfiguredSelector,
    SpaceSetting,
)
from sweep.errors import InputError, choices
from sweep.methods.learners import LEARNERS
from sweep.methods.method import Method
from sweep.methods.reductions import REDUCTIONS
from sweep.methods.selectors import SELECTORS
from sweep.seeds import Seed

RandomState = int | tuple[int | str, ...] | np.random.RandomState | None


def _as_python(value: Any) -> Any:
    """A grid from `np.arange` holds NumPy's scalars."""
    return value.item() if isinstance(value, np.generic) else value


def one_of(name: str, value: object, allowed: Iterable[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise InputError(f"{name} = {value!r}: not allowed. {choices(value, allowed)}")
    return value


def algorithm_of(learner: str, params: Mapping[str, Any], selector: str, selector_params: object) -> Algorithm:
    if not isinstance(selector_params, Mapping | None):
        raise InputError(f"selector_params = {selector_params!r}: should be a dict, or None.")
    offered = [name for name in SELECTORS if not ConfiguredSelector(name, {}).needs.corrupted]
    selector_params = _checked(SELECTORS[one_of("selector", selector, offered)], selector_params or {})
    configured = ConfiguredLearner(learner, _checked(LEARNERS[learner], params))
    return Algorithm(learner, configured, ConfiguredSelector(selector, selector_params))


def space_setting(hubness_reduction: object, reduction_k: object) -> SpaceSetting:
    if hubness_reduction is None or one_of("hubness_reduction", hubness_reduction, ["none", *REDUCTIONS]) == "none":
        return DATASET_SPACE
    name = str(hubness_reduction)
    try:
        params = {key: k.checked(_as_python(reduction_k)) for key, k in REDUCTIONS[name].parameters.items()}
    except ValueError as error:
        raise InputError(f"reduction_k = {reduction_k!r}: not allowed. {error}") from None
    return SpaceSetting(hubness_reduction=ConfiguredReduction(name, params))


def _checked(method: Method, given: Mapping[str, Any]) -> dict[str, Any]:
    params = method.defaults
    for name, value in given.items():
        try:
            params[name] = method.parameters[name].checked(_as_python(value))
        except KeyError:
            raise InputError(f"{name} = {value!r}: unknown parameter. {choices(name, params)}") from None
        except ValueError as error:
            raise InputError(f"{name} = {value!r}: not allowed. {error}") from None
    try:
        method.check(params)
    except ValueError as error:
        raise InputError(f"Not allowed: {error}") from None
    return params


def ratio_of(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise InputError(f"ratio = {value!r}: not allowed. Allowed: a number above 0, up to 1.")
    return float(value)


def seed_of(state: RandomState) -> Seed:
    if isinstance(state, tuple | Integral):
        return Seed(tuple(map(_as_python, state if isinstance(state, tuple) else [state])))
    return Seed((int(check_random_state(state).randint(2**31)),))
