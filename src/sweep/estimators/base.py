"""What all the estimators share: a metric, and prototypes selected from the training rows."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, TypeVar, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from sweep.arrays import Inputs, Labels, dense, task_of
from sweep.chain import stages
from sweep.chain.cache import StageCache
from sweep.chain.settings import CLEAN_LABELS, Algorithm, ConfiguredSelector
from sweep.chain.stages import SplitData
from sweep.errors import InputError
from sweep.estimators import arguments, spaces
from sweep.methods.classes import Classes
from sweep.methods.distances import has_coordinates
from sweep.methods.method import Params, Unsuited
from sweep.methods.mixed_distances import MIXED_DISTANCES
from sweep.methods.space import Space
from sweep.seeds import NO_SEED

_SELECTOR = """\
selector : str, default="pam"
        Any that a spec can name, such as "spam", "kmeans" or "none". One that chooses its own size, such as
        "drop3", needs ratio 1. There "pam" keeps every row; below, it holds an n × n matrix.
    selector_params : dict, optional
        Such as ``{"start": "build"}`` for "spam".
    ratio : float, default=1.0
        K = max(1, round(ratio · n)) of the n training rows become prototypes."""
_RATIO = """\
ratio : float, default=0.2
        K = max(1, round(ratio · n)) of the n rows become prototypes."""
_BINS = """\
bins : int, default=0
        Above 0, y holds numbers, and this many equally wide bins of them stand for classes."""
_PER_CLASS = """\
per_class : {"none", "proportional", "equal"}, default="none"
        Shares K among the classes in that way, and selects within each."""
_TASK = """\
task : {"classification", "regression"}, optional
        By default a y of floating-point type holds numbers, and any other holds classes."""
_METRIC = """\
metric : str, default="euclidean"
        A vector distance, such as "manhattan", "cosine" or "mahalanobis"; X is not scaled. With
        "precomputed", X holds distances: shape (n, n) in `fit`, and (m, n) to the training rows afterwards.
        Under "euclidean", "cosine" and "manhattan" a sparse X stays sparse. The others make it dense, if it is small.
        "hvdm" (for classes), "heom" and "gower" take gaps, and a DataFrame's columns of categories, texts or booleans.
    hubness_reduction : {"mp", "mp_gaussian", "local_scaling", "nicdm", "csls", "dissim_local"}, optional
        Rescales the distances by statistics of the training rows, so no new row affects another. Each new row
        then takes its distances to all training rows. The last two go negative, and serve only to rank.
    reduction_k : int, default=10
        The neighbours in the statistics of the last four.
    random_state : int, RandomState or tuple, optional
        Seeds the selector, and the order among equally near rows, which is a fixed shuffle under None. The tuple
        ``(seed, dataset, repeat, fold)`` draws as that split of a sweep does.

    Attributes
    ----------
    prototype_indices_ : ndarray of shape (K,) or None
        The prototypes, as ascending rows of the training set; None if they are generated points.
    n_features_in_ : int
        The number of columns of X."""
_HUBNESS_AWARE = """\
k : int, default=5
        The number of neighbours, both of a new row and among the prototypes. Below K.
    $selector
    $metric

    Notes
    -----
    Fitting takes up to K² distances, and predicting m rows m · K. Equally near prototypes come in an order that
    `random_state` draws."""
_COMMON_ENTRIES = {
    "$hubness_aware": _HUBNESS_AWARE,
    "$selector": _SELECTOR,
    "$ratio": _RATIO,
    "$bins": _BINS,
    "$per_class": _PER_CLASS,
    "$task": _TASK,
    "$metric": _METRIC,
}

Estimator = TypeVar("Estimator")


@dataclass_transform(eq_default=False)
def with_fields(estimator: type[Estimator]) -> type[Estimator]:
    """A constructor that keeps its arguments as they are, which scikit-learn asks for."""
    return dataclass(eq=False, repr=False)(estimator)


@with_fields
class _WithMetric(BaseEstimator):  # type: ignore[misc]
    _: KW_ONLY
    metric: str = "euclidean"
    hubness_reduction: str | None = None
    reduction_k: int = 10
    random_state: arguments.RandomState = None


class OnPrototypes(_WithMetric):
    ratio: float  # a field of those that do not choose their own size

    def __init_subclass__(cls, **options: Any) -> None:
        """Fill in the entries that the docstrings have in common."""
        super().__init_subclass__(**options)
        if cls.__doc__:
            # From Python 3.13, docstrings come without their indentation.
            indent = "\n    " if "\n    Parameters" in cls.__doc__ else "\n"
            for mark, text in _COMMON_ENTRIES.items():
                cls.__doc__ = cls.__doc__.replace(mark, text.replace("\n    ", indent))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == spaces.PRECOMPUTED
        tags.input_tags.sparse = self.metric != spaces.PRECOMPUTED
        tags.input_tags.allow_nan = self.metric in list(MIXED_DISTANCES)
        return tags

    def _validated(self, X: Any, y: Any = "no_validation", **options: Any) -> Any:
        """As `validate_data`, with X as `Inputs`."""
        accept_sparse = self.metric != spaces.PRECOMPUTED and "csr"
        metric = arguments.one_of("metric", self.metric, spaces.METRICS)
        if metric in MIXED_DISTANCES:
            if options.get("reset", True):
                self._categories = spaces.categories_of(X)
            X, options["ensure_all_finite"] = spaces.coded(X, self._categories), "allow-nan"
        checked = validate_data(self, X, y, accept_sparse=accept_sparse, dtype=np.float64, order="C", **options)
        if isinstance(checked, tuple):
            return spaces.as_inputs(checked[0], metric), checked[1]
        return spaces.as_inputs(checked, metric)

    def _algorithm(self, learner: str, params: Params, selector: str, selector_params: object) -> Algorithm:
        space = arguments.space_setting(self.hubness_reduction, self.reduction_k)
        return replace(arguments.algorithm_of(learner, params, selector, selector_params), space=space)

    def _select(self, X: Inputs, y: Labels, classes: Classes, algorithm: Algorithm) -> StageCache:
        """Run the algorithm's chain up to the prototypes, and keep those."""
        selector, ratio = algorithm.selector, arguments.ratio_of(self.ratio)
        if not selector.method.runs_at(ratio):
            keeps = "chooses its own size" if selector.method.chooses_size else "keeps all rows"
            raise InputError(f"selector = {selector.name!r} {keeps}, so it needs ratio = 1, not {ratio}.")
        metric = arguments.one_of("metric", self.metric, spaces.METRICS)
        if metric == spaces.PRECOMPUTED and (selector.needs.inputs or selector.method.generates):
            raise InputError(f"selector = {selector.name!r} needs inputs, and metric = 'precomputed' gives none.")
        if selector.method.generates and not has_coordinates(metric):
            raise InputError(f"selector = {selector.name!r} makes new points, which metric = {metric!r} cannot place.")
        idle = ratio == 1 and not selector.method.chooses_size  # as the default one is
        working = replace(algorithm, selector=ConfiguredSelector("none", {})) if idle else algorithm
        if conflict := working.conflict(task_of(y), metric):
            raise InputError(f"{conflict}.")
        if len(X) < algorithm.space.least_rows:
            raise InputError(f"hubness_reduction needs {algorithm.space.least_rows} rows, but n_samples = {len(X)}.")
        if task_of(y) not in selector.tasks:
            hint = " Set its parameter `bins`." if "bins" in selector.params else ""
            raise InputError(f"selector = {selector.name!r} is for {selector.tasks[0]}.{hint}")
        if working.selector.needs.inputs:
            X = spaces.made_dense(X, f"selector = {selector.name!r}", "Choose a selector of rows")
        seed = arguments.seed_of(self.random_state)
        tie_seed = NO_SEED if self.random_state is None else seed  # a method that draws nothing repeats itself
        if metric in MIXED_DISTANCES:
            space = spaces.mixed_space(dense(X), y, metric, self._categories, tie_seed)
        else:
            space = spaces.training_space(X, metric, tie_seed)
        cache = StageCache(SplitData(y, classes, seed, lambda: dense(X).copy(), lambda *_: space))
        try:
            prototypes = cache[stages.selection(algorithm, CLEAN_LABELS, ratio, len(X))]
        except Unsuited as error:
            raise InputError(f"With n_samples = {len(X)}, {error}.") from None
        self.prototype_indices_ = None if prototypes.are_generated else prototypes.rows
        keeps_all = np.array_equal(prototypes.rows, np.arange(prototypes.space.n_train))
        self._prototype_inputs, reduction = prototypes.space.held.train if keeps_all else prototypes.inputs, None
        if isinstance(stage := stages.space_stage(algorithm.space, CLEAN_LABELS), stages.ReductionStage):
            matrix = space.train if metric == spaces.PRECOMPUTED else None
            reduction = spaces.FittedReduction(stage.method, stage.statistics(cache, "train"), matrix)
        kept = dense(prototypes.inputs) if prototypes.are_generated else prototypes.rows
        points = space.points if metric in MIXED_DISTANCES else None
        self._space = spaces.FittedSpace(space.held.train, metric, tie_seed, kept, reduction, points)
        return cache

    def _space_to_prototypes(self, X: Any) -> Space:
        """From X to the prototypes alone."""
        check_is_fitted(self, "prototype_indices_")
        return self._space.to_prototypes(self._validated(X, reset=False))
