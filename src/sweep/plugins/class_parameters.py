"""Parameters that name a class mean the file's class, but outside code is fitted on codes. This translates them."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np

from sweep.errors import listing
from sweep.methods.classes import find_class
from sweep.methods.learners.estimator import own_parameters, set_parameter

# Tables whose keys are classes. The last is imbalanced-learn's, and may also list them.
KEYED_BY_CLASS = ("class_weight", "class_weights", "sampling_strategy")
_SEARCHED = ("param_grid", "param_distributions")
# These fit their inner estimator on 0 and 1, whatever the classes are.
_BINARISERS = {"OneVsRestClassifier", "OneVsOneClassifier", "OutputCodeClassifier"}


class UnknownClass(ValueError):
    """A parameter names a class that the dataset does not have."""


class Translator:
    """From class names to codes, which are positions in `names`. The fit has rows of the first `n_present` only."""

    def __init__(self, names: Sequence[str], n_present: int | None = None) -> None:
        self._names = list(names)
        self._n_present = len(names) if n_present is None else n_present
        self._visited: set[int] = set()
        self.used = False  # some parameter has named a class

    def arguments(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the arguments that name classes, translated."""
        translated = {}
        for name, value in arguments.items():
            unused = name == "constant" and arguments.get("strategy", "constant") != "constant"
            if not unused and (new := self._parameter(name, value)) is not value:
                translated[name] = new
        return translated

    def estimator(self, estimator: Any) -> None:
        """Translate, in place, the parameters of an estimator and of those inside it."""
        if id(estimator) in self._visited or _BINARISERS & {base.__name__ for base in type(estimator).__mro__}:
            return
        self._visited.add(id(estimator))
        params = own_parameters(estimator)
        translated = self.arguments(params)
        if type(estimator).__module__.startswith("sklearn."):  # elsewhere these names may mean anything
            translated |= {name: self._searched(params[name]) for name in _SEARCHED if name in params}
            if "scoring" in params:
                translated["scoring"] = self._scoring(params["scoring"])
        for name, value in translated.items():
            set_parameter(estimator, name, value)

    def _parameter(self, name: str, value: Any) -> Any:
        """The same object, unless it names classes."""
        kind = name.rpartition("__")[2]
        if value is None:
            return value
        if kind in KEYED_BY_CLASS and isinstance(value, Mapping):
            return self._table(name, value)
        if (kind == "sampling_strategy" or name == "scoring__labels") and isinstance(value, list) and value:
            return [self._code(name, label) for label in value]
        if kind == "pos_label" or (kind in ("constant", "outlier_label") and _may_be_class(value)):
            return self._code(name, value)
        self._look_inside(value)
        return value

    def _look_inside(self, value: Any) -> None:
        if isinstance(value, list | tuple):
            for item in value:
                self._look_inside(item)
        elif hasattr(value, "get_params") and not isinstance(value, type):
            self.estimator(value)

    def _table(self, name: str, table: Mapping[Any, Any]) -> dict[int, Any]:
        self.used = True
        codes = {label: find_class(self._names, label) for label in table}
        # As in scikit-learn, a table that covers every class may have more.
        if len(set(codes.values()) - {None}) < len(self._names):
            codes = {label: self._code(name, label) for label in table}
        # Estimators refuse the weight of a class without rows.
        return {code: table[label] for label, code in codes.items() if code is not None and code < self._n_present}

    def _searched(self, grid: Any) -> Any:
        if isinstance(grid, list | tuple):
            return [self._searched(part) for part in grid]
        return {
            name: [self._parameter(name, value) for value in values] if isinstance(values, list | tuple) else values
            for name, values in grid.items()
        }

    def _scoring(self, scoring: Any) -> Any:
        """A scorer such as "f1" has a positive class too, which is 1 unless it says otherwise."""
        from sklearn.metrics import get_scorer, get_scorer_names

        if isinstance(scoring, list | tuple | set | dict):
            scorers = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
            return {name: self._scoring(scorer) for name, scorer in scorers.items()}
        scorer = get_scorer(scoring) if isinstance(scoring, str) and scoring in get_scorer_names() else scoring
        if not isinstance(scorer, type(get_scorer("accuracy"))):
            return scoring
        try:  # scikit-learn has no public way to a scorer's options
            options, positive = dict(scorer._kwargs), scorer._get_pos_label()
        except AttributeError as error:
            raise RuntimeError(
                "this version of scikit-learn hides which class a scorer takes for the positive one. "
                "Give `scoring` as a function (estimator, X, y), which gets class codes, or install an earlier version"
            ) from error
        if len(self._names) == 2 and options.get("average", "binary") == "binary":
            options["pos_label"] = positive
        translated = self.arguments({f"scoring__{name}": value for name, value in options.items()})
        if not translated:
            return scoring
        scorer = copy(scorer)
        scorer._kwargs = scorer._kwargs | {name.removeprefix("scoring__"): code for name, code in translated.items()}
        return scorer

    def _code(self, name: str, label: Any) -> int:
        self.used = True
        code = find_class(self._names, label)
        if code is None:
            classes = listing(map(repr, sorted(self._names)), 10)
            raise UnknownClass(f"{name} names the class {label!r}, but the dataset's classes are {classes}")
        return code


def _may_be_class(value: Any) -> bool:
    return isinstance(value, str | int | np.integer) and value != "most_frequent"
