"""A record of `LEARNERS` as a regressor or a classifier."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from sweep.arrays import Floats, Inputs, Labels, by_first_appearance
from sweep.chain import stages
from sweep.chain.settings import CLEAN_LABELS, ConfiguredLearner
from sweep.errors import InputError
from sweep.estimators.base import OnPrototypes, with_fields
from sweep.methods.classes import NO_CLASSES, Classes
from sweep.methods.learners import LEARNERS
from sweep.methods.learners.base import Predictions, Problem
from sweep.methods.method import Unsuited
from sweep.methods.selectors.base import Prototypes
from sweep.methods.space import Neighbours


@with_fields
class Learning(OnPrototypes):
    _learner: ClassVar[str]
    _: KW_ONLY
    selector: str = "pam"
    selector_params: Mapping[str, Any] | None = None
    ratio: float = 1.0

    def _fit(self, X: Inputs, y: Labels, classes: Classes) -> Self:
        params = {name: getattr(self, name) for name in LEARNERS[self._learner].parameters}
        algorithm = self._algorithm(self._learner, params, self.selector, self.selector_params)
        cache, learner = self._select(X, y, classes, algorithm), algorithm.learner
        if learner.needs.least_rows > len(self._prototype_inputs):
            size = f"ratio = {self.ratio}"
            if algorithm.selector.method.chooses_size:
                size = f"selector = {self.selector!r}"
            raise InputError(
                f"k = {learner.params['k']} needs {learner.needs.least_rows} prototypes, but {size} of "
                f"n_samples = {len(X)} gives {len(self._prototype_inputs)}. Lower k or keep more rows."
            )
        preparation = stages.chain(algorithm, CLEAN_LABELS, float(self.ratio), len(X)).preparation
        problem = preparation.problem(cache)
        self._classes, self._n_neighbours = classes, learner.needs.neighbours
        if learner.method.fit:
            try:
                self._fitted = learner.method.fit(problem, y[None], **learner.params)
            except Unsuited as error:
                raise InputError(f"With n_samples = {len(X)}, {error}.") from None
        else:
            self._fitted = partial(_predict_lazily, learner, problem.graph, problem.prototypes.labels(y[None]))
        return self

    def _predictions(self, X: ArrayLike) -> Predictions:
        check_is_fitted(self, "_fitted")
        space = self._space_to_prototypes(X)
        prototypes = Prototypes.all_rows(space)
        neighbours = space.test_neighbours(prototypes.rows, self._n_neighbours) if self._n_neighbours else None
        return self._fitted(Problem(space, prototypes, neighbours, classes=self._classes))


def _predict_lazily(
    learner: ConfiguredLearner, graph: Neighbours | None, labels: Labels, problem: Problem
) -> Predictions:
    problem, method = replace(problem, graph=graph), learner.method
    return method.predicted(method.prepared(problem, learner.params), problem, labels, learner.params)


class Regressor(RegressorMixin, Learning):  # type: ignore[misc]
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Select prototypes and train, from X of shape (n, p) and numbers y of shape (n,)."""
        inputs, numbers = self._validated(X, y, copy=True, y_numeric=True)
        return self._fit(inputs, numbers.astype(np.float64), NO_CLASSES)

    def predict(self, X: ArrayLike) -> Floats:
        """Numbers of shape (m,), for X of shape (m, p)."""
        return np.asarray(self._predictions(X).values[0])


class Classifier(ClassifierMixin, Learning):  # type: ignore[misc]
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Select prototypes and train, from X of shape (n, p) and classes y of shape (n,)."""
        inputs, classes = self._validated(X, y, copy=True)
        check_classification_targets(classes)
        # Learners see the codes that a sweep gives them, so that no tie depends on the classes' names.
        codes, self._by_code = by_first_appearance(classes)
        self.classes_ = np.sort(self._by_code)
        return self._fit(inputs, codes, Classes.numbered(len(self.classes_)))

    def predict(self, X: ArrayLike) -> Labels:
        """Classes of shape (m,), for X of shape (m, p)."""
        codes = self._predictions(X).values[0]
        return np.asarray(self._by_code[codes])

    def _scores(self, X: ArrayLike) -> Floats:
        """In the order of `classes_`. Where argmax would break a tie otherwise, the winner is raised just above."""
        codes, stacked, _ = self._predictions(X)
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
