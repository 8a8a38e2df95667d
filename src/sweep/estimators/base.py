"""What all the estimators share: a metric, and prototypes selected from the training rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from sweep.arrays import Floats, Ints, Labels
from sweep.errors import InputError
from sweep.estimators import arguments, spaces
from sweep.methods.selectors import SELECTORS
from sweep.methods.selectors.base import Request, prototype_count, selection_rng
from sweep.methods.space import Space
from sweep.seeds import Seed

_SELECTOR = """\
selector : {"pam", "spam", "random", "none"}, default="pam"
        Picks the prototypes. At ratio 1 all keep every row; below, "pam" and "spam" hold an n × n matrix.
    selector_params : dict, optional
        Such as ``{"start": "build"}`` for "spam".
    ratio : float, default=1.0
        K = max(1, round(ratio · n)) of the n training rows become prototypes."""
_METRIC = """\
metric : str, default="euclidean"
        A vector distance, such as "manhattan", "cosine" or "mahalanobis"; X is not scaled. With
        "precomputed", X holds distances: shape (n, n) in `fit`, and (m, n) to the training rows afterwards.
    random_state : int, RandomState or tuple, optional
        Seeds the selector. The tuple ``(seed, dataset, repeat, fold)`` draws as that split of a sweep does.

    Attributes
    ----------
    prototype_indices_ : ndarray of shape (K,)
        The prototypes, as ascending rows of the training set.
    n_features_in_ : int
        The number of columns of X."""


class OnPrototypes(BaseEstimator):  # type: ignore[misc]
    ratio: float
    metric: str
    random_state: arguments.RandomState

    def __init_subclass__(cls, **options: Any) -> None:
        """Fill in the entries that the docstrings have in common."""
        super().__init_subclass__(**options)
        if cls.__doc__:
            # From Python 3.13, docstrings come without their indentation.
            indent = "\n    " if "\n    Parameters" in cls.__doc__ else "\n"
            for mark, text in (("$selector", _SELECTOR), ("$metric", _METRIC)):
                cls.__doc__ = cls.__doc__.replace(mark, text.replace("\n    ", indent))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == spaces.PRECOMPUTED
        return tags

    def _select(self, X: Floats, y: Labels, selector: str, given: Mapping[str, Any]) -> Space:
        """Set `prototype_indices_`, and return the space that they were selected in."""
        method = SELECTORS[arguments.one_of("selector", selector, SELECTORS)]
        params, ratio = arguments.params_of(method, given), arguments.ratio_of(self.ratio)
        if method.only_at_ratio_one and ratio < 1:
            raise InputError(f"selector = {selector!r} keeps all rows, so it needs ratio = 1, not {ratio}.")
        space = spaces.training_space(X, arguments.one_of("metric", self.metric, spaces.METRICS))
        count, seed = prototype_count(ratio, len(X)), arguments.seed_of(self.random_state)
        self.prototype_indices_ = _prototypes(selector, params, space, y, count, seed)
        self._train, self._metric = space.train_inputs, self.metric
        return space

    def _space_to_prototypes(self, X: Any) -> Space:
        check_is_fitted(self, "prototype_indices_")
        X = validate_data(self, X, reset=False, dtype=np.float64, order="C")
        return spaces.prototype_space(self._train, self.prototype_indices_, X, self._metric)


def _prototypes(name: str, params: Mapping[str, Any], space: Space, y: Labels, count: int, seed: Seed) -> Ints:
    if count == space.n_train:
        return np.arange(count)
    first = SELECTORS[name].starts_from(params)
    start = _prototypes(first, SELECTORS[first].defaults, space, y, count, seed) if first else None
    return SELECTORS[name].select(Request(space, y, count, selection_rng(seed, name, count), start), **params)
