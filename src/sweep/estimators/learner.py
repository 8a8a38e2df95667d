"""A record of `LEARNERS` as a regressor or a classifier."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from sweep.arrays import Floats, Labels, by_first_appearance
from sweep.errors import InputError
from sweep.estimators import arguments
from sweep.estimators.base import OnPrototypes
from sweep.methods.learners import LEARNERS
from sweep.methods.learners.base import Predictions, Problem


class Learning(OnPrototypes):
    _learner: ClassVar[str]

    def _keep(
        self,
        selector: str,
        selector_params: Mapping[str, Any] | None,
        ratio: float,
        metric: str,
        random_state: arguments.RandomState,
    ) -> None:
        self.selector, self.selector_params, self.ratio = selector, selector_params, ratio
        self.metric, self.random_state = metric, random_state

    def _fit(self, X: Floats, y: Labels, n_classes: int) -> Self:
        learner = LEARNERS[self._learner]
        params = arguments.params_of(learner, {name: getattr(self, name) for name in learner.parameters})
        if not isinstance(self.selector_params, Mapping | None):
            raise InputError(f"selector_params = {self.selector_params!r}: should be a dict, or None.")
        space, least = self._select(X, y, self.selector, self.selector_params or {}), learner.least_prototypes(params)
        if least > len(self.prototype_indices_):
            raise InputError(
                f"k = {params['k']} needs {least} prototypes, but ratio = {self.ratio} of n_samples = {len(X)} "
                f"gives {len(self.prototype_indices_)}. Lower k or raise the ratio."
            )
        assert learner.fit is not None
        self._sizes = n_classes, least
        self._fitted = learner.fit(Problem(space, self.prototype_indices_, *self._sizes), y[None], **params)
        return self

    def _predictions(self, X: ArrayLike) -> Predictions:
        check_is_fitted(self, "_fitted")
        space = self._space_to_prototypes(X)
        return self._fitted(Problem(space, np.arange(space.n_train), *self._sizes))


class Regressor(RegressorMixin, Learning):  # type: ignore[misc]
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Select prototypes and train, from X of shape (n, p) and numbers y of shape (n,)."""
        inputs, numbers = validate_data(self, X, y, dtype=np.float64, order="C", copy=True, y_numeric=True)
        return self._fit(inputs, numbers.astype(np.float64), 0)

    def predict(self, X: ArrayLike) -> Floats:
        """Numbers of shape (m,), for X of shape (m, p)."""
        return np.asarray(self._predictions(X).values[0])


class Classifier(ClassifierMixin, Learning):  # type: ignore[misc]
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Select prototypes and train, from X of shape (n, p) and classes y of shape (n,)."""
        inputs, classes = validate_data(self, X, y, dtype=np.float64, order="C", copy=True)
        check_classification_targets(classes)
        # Learners see the codes that a sweep gives them, so that no tie depends on the classes' names.
        codes, self._by_code = by_first_appearance(classes)
        self.classes_ = np.sort(self._by_code)
        return self._fit(inputs, codes, len(self.classes_))

    def predict(self, X: ArrayLike) -> Labels:
        """Classes of shape (m,), for X of shape (m, p)."""
        codes = self._predictions(X).values[0]
        return np.asarray(self._by_code[codes])

    def _scores(self, X: ArrayLike) -> Floats:
        """In the order of `classes_`. Where argmax would break a tie otherwise, the winner is raised just above."""
        codes, stacked = self._predictions(X)
        assert stacked is not None
        order = np.argsort(self._by_code)
        scores, winners = stacked[0][:, order], np.argsort(order)[codes[0]]
        tied = np.flatnonzero(scores.argmax(axis=1) != winners)
        scores[tied, winners[tied]] = np.nextafter(scores[tied].max(axis=1), np.inf)
        return np.asarray(scores)


class VotingClassifier(Classifier):
    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each class's share of the scores, of shape (m, C), in the order of `classes_`. They are not calibrated."""
        return self._scores(X)
