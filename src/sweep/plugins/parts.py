"""What a user's estimator is made of: what its parts ask for, what they are told, and which of them cannot work."""

import inspect
import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import numpy as np

from sweep.arrays import Floats, Ints, Labels
from sweep.errors import InputError
from sweep.methods import returns
from sweep.methods.learners.estimator import own_parameters, seed_random_states
from sweep.methods.method import TIES, Correction, Record, Unsuited, joined_records
from sweep.methods.space import Space
from sweep.plugins.process_state import items_of, sklearn_configuration, sklearn_configured
from sweep.seeds import Seed

# Parameters that point at columns. The first kind declares them as categories, which scaled inputs do not have.
_CATEGORY_COLUMNS = ("categorical_features", "categorical_feature", "cat_features", "text_features", "feature_types")
_OTHER_COLUMNS = (
    *("ignored_features", "interaction_constraints", "interaction_cst", "monotone_constraints", "monotonic_cst"),
)
_NO_COLUMNS = ("from_dtype", "no_interactions", "pairwise")
_TREE_LIBRARIES = ("sklearn", "catboost", "lightgbm", "xgboost")
_SEARCHERS = ("TomekLinks", "SMOTEENN", "SMOTETomek")  # of neighbours, though no parameter says so
_COARSENERS = ("SelectorMixin", "ColumnTransformer", "KBinsDiscretizer", "Binarizer")  # which make distinct rows equal

_TARGET_ENCODER = Correction(
    "regression", 2, "TargetEncoder now takes the target for a number. It took whole numbers for classes", "encoding"
)
_CATBOOST = Correction(
    None, 2, "CatBoost now gets its seed from the spec's. It had the same in every split", "CatBoost"
)
_GROUPS = Correction(None, 2, "an estimator that asks for `groups` now gets them", "groups")
_COLUMNS = Correction(
    None, 2, "parameters such as categorical_features now mean the file's columns, and not the encoded ones", "columns"
)


def parts_of(estimator: Any) -> list[Any]:
    """Itself and all estimators inside it, with the candidates of a search."""
    seen: dict[int, Any] = {}
    found, waiting = [], [estimator]
    while waiting:
        value = waiting.pop()
        if id(value) not in seen:
            seen[id(value)] = value
            if value is estimator or _is_estimator(value):
                found.append(value)
                waiting += own_parameters(value).values()
            else:
                waiting += items_of(value)
    return found


def first_parts(estimator: Any) -> list[Any]:
    """Those that get its inputs as it got them, each wrapper before what it wraps."""
    params, inner = own_parameters(estimator), []
    for _, step in _named(params.get("steps")):
        inner.append(step)
        if hasattr(step, "fit") and not hasattr(step, "fit_resample"):  # a sampler passes its columns on
            break
    inner += [part for key in ("estimators", "transformer_list") for _, part in _named(params.get(key))]
    if not hasattr(estimator, "fit_resample") or "steps" in params:
        inner += [params.get(key) for key in ("estimator", "regressor")]
    inner.append(params.get("smote"))  # of SMOTEENN and SMOTETomek
    return [estimator, *(first for part in inner if _is_estimator(part) for first in first_parts(part))]


def _is_estimator(value: Any) -> bool:
    return not isinstance(value, type) and (hasattr(type(value), "fit") or hasattr(type(value), "fit_resample"))


def _named(parts: Any) -> list[tuple[str, Any]]:
    return [part for part in parts if isinstance(part, tuple) and len(part) == 2] if isinstance(parts, list) else []


def _is_a(part: Any, name: str) -> bool:
    return any(base.__name__ == name for base in type(part).__mro__)


def _library(part: Any) -> str:
    return type(part).__module__.partition(".")[0]


def _has(part: Any, value: object, *names: str) -> bool:
    params = own_parameters(part)
    return any(type(params.get(name)) is type(value) and params[name] == value for name in names)


def refuse_fitted_parts(estimator: Any) -> None:
    for part in parts_of(estimator):
        if _is_a(part, "FrozenEstimator"):
            cause = "a FrozenEstimator"
        elif _has(part, True, "prefit") or _has(part, "prefit", "cv"):
            cause = f"{type(part).__name__} with `prefit`"
        elif _has(part, True, "warm_start") and _is_fitted(part):
            cause = f"a fitted {type(part).__name__} with `warm_start`"
        else:
            continue
        raise InputError(
            f"{cause} keeps what it has learned elsewhere. That may include the test rows, and it expects other "
            "inputs and classes than the scaled and numbered ones. To fit it on each split, give it unfitted. If it "
            'has learned from other data, call it from a class of your own, and set inputs = "raw".'
        )


def holds_fitted_catboost(estimator: Any) -> bool:
    """Which takes no parameters any more."""
    return "catboost" in sys.modules and any(
        _is_a(part, "CatBoost") and part.is_fitted() for part in parts_of(estimator)
    )


def _is_fitted(part: Any) -> bool:
    return bool(getattr(part, "initialized_", False) or hasattr(part, "n_features_in_"))  # the first is skorch's


def takes_distances(estimator: Any) -> bool:
    """Whether it wants the distances to the training rows in place of inputs. A kernel is refused."""
    first = first_parts(estimator)
    for part in first:
        if _has(part, "precomputed", "kernel", "affinity") or _is_a(part, "KernelCenterer"):
            raise InputError(
                f'{type(part).__name__} wants a "precomputed" kernel, and a space has only inputs and distances. '
                "Name the kernel, give it as a function, or put a step before it that computes it."
            )
    with suppress(AttributeError, TypeError):
        if estimator.__sklearn_tags__().input_tags.pairwise:
            return True
    return any(_has(part, "precomputed", "metric") for part in first)


def _pointers(estimator: Any) -> Iterator[tuple[Any, bool]]:
    """Each value that picks some of its input columns, and whether it needs them as the file has them."""
    for part in first_parts(estimator):
        if _is_a(part, "ColumnTransformer"):
            yield from ((columns, _are_names(columns)) for _, _, columns in part.transformers)
        if _is_a(part, "SMOTEN"):
            yield slice(None), True
        for name, value in own_parameters(part).items():
            if name in _CATEGORY_COLUMNS + _OTHER_COLUMNS and value is not None and not _has_no_columns(value):
                are_categories = name in _CATEGORY_COLUMNS and _library(part) in _TREE_LIBRARIES
                if name.startswith("monoton") and isinstance(value, list | tuple | np.ndarray):  # a sign for each
                    value = slice(len(value))
                is_text = isinstance(value, str) and name in _OTHER_COLUMNS  # XGBoost's "(1,0,-1)"
                yield value, are_categories or (_are_names(value) and not is_text)


def _has_no_columns(value: Any) -> bool:
    return value in _NO_COLUMNS if isinstance(value, str) else isinstance(value, list | tuple) and not value


def _are_names(columns: Any) -> bool:
    """Whether they can only be found in a DataFrame."""
    if callable(columns):
        return type(columns).__name__ == "make_column_selector"
    if isinstance(columns, slice):
        return _are_names([columns.start, columns.stop])
    if isinstance(columns, str) or not hasattr(columns, "__iter__"):
        return isinstance(columns, str)
    return any(map(_are_names, columns))


def how_columns_are_picked(estimator: Any) -> str:
    """By "name" if it needs the file's columns in a DataFrame, by "position", or else ""."""
    return min(("name" if by_name else "position" for _, by_name in _pointers(estimator)), default="")


def last_position(estimator: Any) -> float:
    """Of the columns that it picks by position: infinite if it may be any, and −1 if there is none."""
    return max((_last(columns) for columns, _ in _pointers(estimator)), default=-1)


def _last(columns: Any) -> float:
    if isinstance(columns, slice):
        if columns.stop is None:  # "all columns" stay so, however they are encoded
            return (columns.start or 0) - 1 if (columns.start or 0) >= 0 else math.inf
        return _last(columns.stop - 1 if isinstance(columns.stop, int) and columns.stop > 0 else None)
    if callable(columns):  # it looks at the inputs itself
        return -1
    if isinstance(columns, str) or not hasattr(columns, "__iter__"):
        is_index = isinstance(columns, int | np.integer) and not isinstance(columns, bool) and columns >= 0
        return int(columns) if is_index else math.inf
    return max(map(_last, columns), default=-1)


def corrections_of(estimator: Any) -> tuple[Correction, ...]:
    parts = parts_of(estimator)
    by_position = [as_in_file for columns, as_in_file in _pointers(estimator) if not _are_names(columns)]
    applies = {
        TIES: _lets_first_row_win(parts),
        _TARGET_ENCODER: any(map(_guesses_the_task, parts)),
        _CATBOOST: any(map(_lacks_catboost_seed, parts)),
        _GROUPS: any(map(_fits_with_groups, parts)),
        _COLUMNS: any(by_position) or (bool(by_position) and hasattr(estimator, "fit_resample")),
    }
    return tuple(correction for correction, found in applies.items() if found)


def _lets_first_row_win(parts: list[Any]) -> bool:
    """Whether one of them searches neighbours, of which libraries take the earlier where two are equally near."""
    return any(
        own_parameters(part).keys() & {"n_neighbors", "m_neighbors"} or any(_is_a(part, name) for name in _SEARCHERS)
        for part in parts
    )


def handing_order(space: Space, rows: Ints, sorts_distances: bool, makes_ties: bool = False) -> Ints:
    """In which users' code gets these training rows: the tie order if it may meet equally near ones, else the file's.

    Whatever sorts distances lets the earlier of two equally near rows win.
    """
    meets_ties = sorts_distances and (makes_ties or space.has_ties)
    return np.argsort(space.places[rows]) if meets_ties else np.arange(len(rows))


def row_order(estimator: Any, space: Space, rows: Ints, gets_raw_inputs: bool = False) -> Ints:
    parts = parts_of(estimator)
    # Only the folds of the outermost search are kept.
    reads_time = any(_is_a(getattr(part, "cv", None), "TimeSeriesSplit") for part in parts[_is_search(estimator) :])
    makes_ties = gets_raw_inputs or any(_is_a(part, name) for part in parts for name in _COARSENERS)
    return handing_order(space, rows, _lets_first_row_win(parts) and not reads_time, makes_ties)


def record_of(fitted: Any) -> Record:
    """The dicts `record_` of itself and of the parts that it has fitted in place. A search has its winner's."""
    parts = parts_of(getattr(fitted, "best_estimator_", fitted))
    records = (getattr(part, "record_", None) for part in parts)
    return joined_records(*(returns.record(record) for record in records if isinstance(record, Mapping)))


def passing_weights(estimator: Any, weights: Floats | None) -> dict[str, Floats]:
    """The further argument of a `fit` that is called next."""
    if weights is None:
        return {}
    keyword = _keyword_for_weights(estimator)
    if keyword is None:
        raise Unsuited(f"the rows have weights, and {type(estimator).__name__} takes no sample_weight")
    if not sklearn_configuration().get("enable_metadata_routing"):
        return {keyword: weights}
    for part in parts_of(estimator):
        for name in ("set_fit_request", "set_score_request"):
            with suppress(AttributeError, TypeError):
                getattr(part, name)(sample_weight=True)
    return {"sample_weight": weights}


def _keyword_for_weights(estimator: Any) -> str | None:
    """None if they would not reach the part that predicts."""
    params, arguments = own_parameters(estimator), inspect.signature(estimator.fit).parameters
    if steps := _named(params.get("steps")):
        resamples = any(hasattr(step, "fit_resample") for _, step in steps)
        inner = None if resamples else _keyword_for_weights(steps[-1][1])
        return inner and f"{steps[-1][0]}__{inner}"
    if "sample_weight" in arguments:
        return "sample_weight"
    wrapped = [params.get("estimator"), params.get("regressor"), *(one for _, one in _named(params.get("estimators")))]
    keywords = {_keyword_for_weights(part) for part in wrapped if _is_estimator(part)}
    passes_on = _library(estimator) == "sklearn" and any(one.kind == one.VAR_KEYWORD for one in arguments.values())
    return keywords.pop() if passes_on and len(keywords) == 1 else None


def keep_folds(estimator: Any, order: Ints, inputs: Callable[[], Any], y: Labels, groups: Ints | None) -> None:
    """Have a search that gets its rows in this order make the folds that it would make of them in the file's."""
    if _is_search(estimator) and not _splits_by_groups(estimator) and (np.diff(order) < 0).any():
        from sklearn.base import is_classifier
        from sklearn.model_selection import check_cv

        splitter, places = check_cv(estimator.cv, y, classifier=is_classifier(estimator)), np.argsort(order)
        folds = splitter.split(inputs(), y, None if _library(splitter) == "sklearn" else groups)
        estimator.cv = [(np.sort(places[train]), places[test]) for train, test in folds]


def _is_search(part: Any) -> bool:
    return _is_a(part, "BaseSearchCV")


def _guesses_the_task(part: Any) -> bool:
    return _is_a(part, "TargetEncoder") and _has(part, "auto", "target_type")


def _lacks_catboost_seed(part: Any) -> bool:
    return _is_a(part, "CatBoost") and all(
        own_parameters(part).get(key) is None for key in ("random_seed", "random_state")
    )


def let_catboost_be_cloned() -> None:
    """Its `get_params` returns copies, for which scikit-learn refuses to clone one that holds a list or a table."""
    if catboost := sys.modules.get("catboost"):
        catboost.CatBoost.__sklearn_clone__ = lambda model: type(model)().set_params(**model.get_params())


def prepare_for_fit(estimator: Any, seed: Seed, is_regression: bool) -> None:
    """Tell its parts, in place, what they would otherwise guess or leave to chance."""
    seed_random_states(estimator, seed)
    for number, part in enumerate(parts_of(estimator)):
        if is_regression and _guesses_the_task(part):
            part.set_params(target_type="continuous")
        if _is_a(part, "CatBoost"):  # which lists only the parameters that are set
            given = part.get_params()
            settings = {"thread_count": int(os.environ.get("LOKY_MAX_CPU_COUNT", 1))}  # the fit's threads
            if _lacks_catboost_seed(part):
                settings["random_state"] = int(seed.child("CatBoost", number).rng().random() * 2**31)
            if not given.keys() & {"train_dir", "save_snapshot"}:
                settings["allow_writing_files"] = False
            part.set_params(**{name: value for name, value in settings.items() if name not in given})


def _fits_with_groups(part: Any) -> bool:
    method = getattr(type(part), "fit_resample", None) or getattr(type(part), "fit", None)
    return callable(method) and _library(part) != "sklearn" and "groups" in inspect.signature(method).parameters


def _splits_by_groups(part: Any) -> bool:
    splitter: Any = getattr(part, "cv", None)
    return hasattr(splitter, "get_metadata_routing") and bool(
        splitter.get_metadata_routing().consumes("split", ["groups"])
    )


@contextmanager
def passing_groups(estimator: Any, groups: Ints | None, y: Labels | None) -> Iterator[Mapping[str, Ints | None]]:
    """The further arguments of a `fit` that is called meanwhile: its rows' groups, if a part asks for them."""
    parts = parts_of(estimator)
    splitting, fitting = list(filter(_splits_by_groups, parts)), list(filter(_fits_with_groups, parts))
    asks_itself = any(part is estimator for part in fitting)
    if groups is None:
        if splitting:
            name = type(splitting[0].cv).__name__
            raise Unsuited(f"{name} needs groups, which only the rows of a dataset with `group` have")
        yield {"groups": None} if asks_itself else {}
        return
    for stack in [part for part in splitting if hasattr(part, "final_estimator")]:  # it hands its splitter nothing
        stack.cv = list(stack.cv.split(groups, y, groups))
    splitter = getattr(estimator, "cv", None) if _is_search(estimator) else None
    if asks_itself:
        yield {"groups": groups}
    elif any(map(_splits_by_groups, splitting)) or (fitting and _library(estimator) in ("sklearn", "imblearn")):
        with _routing(True):  # the only way into pipelines and ensembles
            for part in fitting:
                for name in ("set_fit_request", "set_fit_resample_request"):
                    with suppress(AttributeError, TypeError):
                        getattr(part, name)(groups=True)
            yield {"groups": groups}
    elif hasattr(splitter, "split") and _library(splitter) != "sklearn":  # the user's, which may read them
        with _routing(False):
            yield {"groups": groups}
    else:
        yield {}


def _routing(enabled: bool) -> AbstractContextManager[None]:
    return sklearn_configured(sklearn_configuration() | {"enable_metadata_routing": enabled})
