"""The selectors, as transformers to the distances from their prototypes."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets

from sweep.arrays import TASKS, Floats, Inputs, Labels, by_first_appearance, task_of
from sweep.estimators.arguments import one_of
from sweep.estimators.base import OnPrototypes, with_fields
from sweep.methods.classes import NO_CLASSES
from sweep.methods.mixed_distances import HVDM


@with_fields
class _Selector(ClassNamePrefixFeaturesOutMixin, TransformerMixin, OnPrototypes):  # type: ignore[misc]
    _selector: ClassVar[str]
    ratio: float = 0.2

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Select prototypes among the rows of X, of shape (n, p). y is ignored, but by "hvdm"."""
        if self.metric == HVDM:
            inputs, labels = self._validated(X, y, copy=True)
            check_classification_targets(labels)
            return self._fit(inputs, by_first_appearance(labels)[0], {})
        inputs = self._validated(X, copy=True)
        return self._fit(inputs, np.zeros(len(inputs)), {})

    def _fit(self, X: Inputs, y: Labels, params: dict[str, Any]) -> Self:
        # The chain stops before its learner, so any will do.
        self._select(X, y, NO_CLASSES, self._algorithm("dummy", {}, self._selector, params))
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The distances from each row of X, of shape (m, p), to the prototypes: shape (m, K)."""
        return self._space_to_prototypes(X).test

    @property
    def _n_features_out(self) -> int:
        return len(self._prototype_inputs)


class RandomSelector(_Selector):
    """A uniform sample of the rows, as a control.

    Parameters
    ----------
    $ratio
    $metric

    Notes
    -----
    Fitting takes no distances, and transforming m rows m · K.
    """

    _selector = "random"


class PAMSelector(_Selector):
    """Medoids whose summed distance to the rows no single swap lowers (FasterPAM, from a random start).

    Parameters
    ----------
    $ratio
    $metric

    Notes
    -----
    Fitting holds an n × n matrix, and takes O(n²) for each pass over the rows. Candidates are tried in row
    order or, if some rows are equally near, in one that `random_state` draws.
    """

    _selector = "pam"


@with_fields
class SPAMSelector(_Selector):
    """Medoids whose clusters' impurity of labels no single swap lowers (supervised PAM).

    Parameters
    ----------
    $ratio
    start : {"pam", "build"}, default="pam"
        Start from PAM's medoids, or from the greedy build of Eick et al., which costs O(K n²).
    $task
    $metric

    Notes
    -----
    Fitting holds an n × n matrix. Impurity is the share of rows outside their cluster's most frequent class,
    or the within-cluster share of y's sum of squares. Ties in it go to the lower summed distance. That rule,
    the form for numbers and the default start are ours.
    """

    _selector = "spam"
    _: KW_ONLY
    start: str = "pam"
    task: str | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Select prototypes among the rows of X, of shape (n, p), by their labels y, of shape (n,)."""
        inputs, labels = self._validated(X, y, copy=True, y_numeric=self.task == "regression")
        task = task_of(labels) if self.task is None else one_of("task", self.task, TASKS)
        coded = labels.astype(np.float64) if task == "regression" else by_first_appearance(labels)[0]
        return self._fit(inputs, coded, {"start": self.start})
