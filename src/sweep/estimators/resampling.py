"""A record of `SELECTORS` as a sampler of imbalanced-learn's kind."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import _safe_indexing
from sklearn.utils.multiclass import check_classification_targets

from sweep.arrays import TASKS, Labels, Task, by_first_appearance, dense, task_of
from sweep.chain import stages
from sweep.chain.settings import CLEAN_LABELS
from sweep.errors import InputError
from sweep.estimators import arguments, spaces
from sweep.estimators.base import OnPrototypes
from sweep.methods.classes import NO_CLASSES
from sweep.methods.selectors import SELECTORS


class Sampler(OnPrototypes):
    """It has no `transform`, since imbalanced-learn's pipelines refuse a step that has both."""

    _selector: ClassVar[str]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Select prototypes for X, of shape (n, p), and its labels y, of shape (n,)."""
        params = {name: getattr(self, name) for name in SELECTORS[self._selector].parameters}
        algorithm = self._algorithm("dummy", {}, self._selector, params)  # the chain stops before its learner
        inputs, labels = self._validated(X, y, copy=True)
        if self._task(labels, algorithm.selector.params) == "regression":
            coded, classes = labels.astype(np.float64), None
        else:
            coded, classes = by_first_appearance(labels)
        cache = self._select(inputs, coded, NO_CLASSES, algorithm)
        prototypes = cache[stages.selection(algorithm, CLEAN_LABELS, float(self.ratio), len(inputs))]
        (kept,) = prototypes.labels(coded[None])
        self._prototype_labels = kept if classes is None else classes[kept]
        return self

    def _task(self, y: Labels, params: dict[str, Any]) -> Task:
        tasks = SELECTORS[self._selector].tasks_with(params)
        if params.get("bins") or tasks == ("regression",):
            return "regression"
        if tasks == ("classification",):
            if task_of(y) == "regression" and (y != y.round()).any():
                advice = "Set `bins`" if "bins" in params else "Leave out `per_class`"
                raise InputError(f"y holds continuous numbers, and {type(self).__name__} is for classes. {advice}.")
            check_classification_targets(y)
            return "classification"
        stated = getattr(self, "task", None)
        return task_of(y) if stated is None else TASKS[TASKS.index(arguments.one_of("task", stated, TASKS))]

    def fit_resample(self, X: ArrayLike, y: ArrayLike) -> tuple[Any, Any]:
        """The prototypes and their labels, of shapes (K, p) and (K,). Each is of the type that was given."""
        if self.metric == spaces.PRECOMPUTED:
            raise InputError(
                "With metric = 'precomputed', `fit_resample` cannot drop the removed rows' columns from the distances "
                "of the test rows. Call `fit`, and index with `prototype_indices_`."
            )
        rows = self.fit(X, y).prototype_indices_
        given: Any = X
        is_sparse = hasattr(X, "tocsr")
        if rows is not None:
            picked = given.tocsr()[rows].asformat(given.format) if is_sparse else _safe_indexing(X, rows)
            return picked, _safe_indexing(y, rows)
        points, labels = dense(self._prototype_inputs).copy(), self._prototype_labels.copy()
        points = type(given)(points) if is_sparse else points
        return (
            pd.DataFrame(points, columns=X.columns) if isinstance(X, pd.DataFrame) else points,
            pd.Series(labels, name=y.name) if isinstance(y, pd.Series) else labels,
        )

    @property
    def sample_indices_(self) -> Any:
        """imbalanced-learn's name for `prototype_indices_`, which only a sampler of rows has."""
        if self.prototype_indices_ is None:
            raise AttributeError(f"{type(self).__name__} generates points, so it has no sample_indices_.")
        return self.prototype_indices_
