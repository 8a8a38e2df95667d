"""All rows of one dataset in several spaces, computed by the chain's stages so that the spaces share their work."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, cast

import numpy as np

from sweep import metrics
from sweep.arrays import Ints, dense
from sweep.chain.cache import StageCache
from sweep.chain.settings import CLEAN_LABELS, Algorithm, ConfiguredLearner, ConfiguredSelector, SpaceSetting
from sweep.chain.stages import ClassSharesStage, DiagnosticsStage, SearchStage, Stage, Value, diagnostics
from sweep.data.dataset import Dataset
from sweep.data.limits import MAX_MATRIX_ROWS
from sweep.errors import InputError
from sweep.grid import why_algorithm_is_unsuited
from sweep.methods.learners.base import Problem
from sweep.methods.method import Unsuited
from sweep.methods.mixed_distances import MixedDistance
from sweep.methods.space import Neighbours, Space
from sweep.seeds import Seed, shuffled
from sweep.trial.ahead import with_matrix
from sweep.trial.block import SplitRows
from sweep.trial.outcomes import last_uses

_SMALL_GROUP = 32
_FOLDS_FOR_SHARES = 5


class Surveyed(NamedTuple):
    graph: Ints  # each row's k nearest others
    diagnostics: dict[str, float]
    scores: dict[str, float]  # by names such as accuracy_k5


class _Stages(NamedTuple):
    diagnosis: DiagnosticsStage
    unreduced: DiagnosticsStage  # which tells the duplicates: a reduction moves them from distance 0
    search: SearchStage  # deep enough for every score


def survey(data: Dataset, spaces: list[SpaceSetting], k: int, score_ks: list[int]) -> Iterator[Surveyed | str]:
    """For each space its figures, or the reason why it has none."""
    reasons = [_why_unsuited(space, data) for space in spaces]
    planned = [_stages(space.on_dataset(data.scale, data.distance), k, max([k, *score_ks])) for space in spaces]
    rows = np.arange(data.n_rows)
    cache = StageCache(SplitRows(with_matrix(data, rows), rows, rows[:0], Seed((0, data.name))).split_data())
    cache.expect(stage for stages in planned for stage in stages)
    for space, stages, reason, expiring in zip(spaces, planned, reasons, last_uses(planned), strict=True):
        with _users_code(space):
            found = reason or _surveyed(cache, stages, k, score_ks)
        yield found
        for key in expiring:
            cache.forget(key)


@contextmanager
def _users_code(space: SpaceSetting) -> Iterator[None]:
    """Makes a user's distance importable, and names it in what it raises."""
    code = space.distance.code if space.distance else None
    if code is None:
        yield
        return
    try:
        with code.imported():
            yield
    except InputError as error:
        raise InputError(f"distance {code.path}: {error}") from error.__cause__


def _why_unsuited(space: SpaceSetting, data: Dataset) -> str | None:
    reduction = space.hubness_reduction
    if reduction and data.n_rows < space.least_rows:
        return f"{reduction.name} needs more rows than reduction_k = {reduction.params['k']:,}"
    if reduction and reduction.needs.matrix and data.n_rows > MAX_MATRIX_ROWS:
        return f"{reduction.name} keeps all distances, for which the limit is {MAX_MATRIX_ROWS:,} rows"
    return why_algorithm_is_unsuited(Algorithm("", _knn(1), ConfiguredSelector("none", {}), space=space), data)


def _knn(k: int) -> ConfiguredLearner:
    return ConfiguredLearner("knn", {"k": k})


def _stages(space: SpaceSetting, k: int, depth: int) -> _Stages:
    unreduced = diagnostics(CLEAN_LABELS, k, space._replace(hubness_reduction=None))
    return _Stages(diagnostics(CLEAN_LABELS, k, space), unreduced, diagnostics(CLEAN_LABELS, depth, space).graph)


def _surveyed(cache: StageCache, stages: _Stages, k: int, score_ks: list[int]) -> Surveyed | str:
    try:
        found = cache[stages.diagnosis] | {"duplicate_share": cache[stages.unreduced]["duplicate_share"]}
    except Unsuited as error:
        return str(error)
    graph = cache[stages.search]
    return Surveyed(
        graph.nearest(k).positions, found, _leave_one_out(cache, stages.search, score_ks) if score_ks else {}
    )


class _BlindCache(StageCache):
    """In which `hvdm` learns only from the labels of some rows."""

    def __init__(self, whole: StageCache, seen: Ints) -> None:
        super().__init__(whole.split)
        self._whole, self._seen = whole, seen

    def _evaluate(self, stage: Stage[Value]) -> Value:
        if not isinstance(stage, ClassSharesStage):
            return super()._evaluate(stage)
        space = self._whole[stage.space]
        between = space.points.between
        assert isinstance(between, MixedDistance)
        between = between.taught(dense(space.points.train[self._seen]), self.split.y[self._seen])
        return cast(Value, space.derived(*space.held, space.points._replace(between=between)))


def _nearest_others(cache: StageCache, search: SearchStage, k: int) -> Neighbours:
    """Outside each row's group, and under a distance that has not seen that group's labels."""
    split = cache.split
    if isinstance(cache, _BlindCache) or not any(isinstance(stage, ClassSharesStage) for stage in search.lineage):
        if split.groups is None:
            return cache[search].nearest(k)
        return _in_other_groups(cache[search.selection].space, split.groups, k)
    units = np.arange(len(split.y)) if split.groups is None else split.groups
    folds = shuffled(units.max() + 1, split.seed.child("shares").rng())[units] % _FOLDS_FOR_SHARES
    nearest = Neighbours(np.empty((len(folds), k), np.int64), np.empty((len(folds), k)))
    for held in (folds == fold for fold in np.unique(folds)):
        found = _nearest_others(_BlindCache(cache, np.flatnonzero(~held)), search, k)
        nearest.positions[held], nearest.distances[held] = found.positions[held], found.distances[held]
    return nearest


def _leave_one_out(cache: StageCache, search: SearchStage, ks: list[int]) -> dict[str, float]:
    """`knn`, with each row as a test row whose neighbours are its nearest others, outside its group."""
    prototypes, y = cache[search.selection], cache.split.y
    graph = _nearest_others(cache, search, max(ks))
    problem = Problem(prototypes.space, prototypes, neighbours=graph, classes=cache.split.classes)
    name = "accuracy" if problem.n_classes else "mse"
    scores = {}
    for k in ks:
        knn = _knn(k)
        predicted = knn.method.predicted(None, problem, y[None], knn.params).values
        scores[f"{name}_k{k}"] = float(metrics.METRICS[name].score(y, predicted)[0])
    return scores


def _in_other_groups(space: Space, groups: Ints, k: int) -> Neighbours:
    """The small groups share one search, which goes deep enough to pass over a row's own. A large one gets its own."""
    sizes, everyone = np.bincount(groups), np.arange(len(groups))
    nearest = Neighbours(np.empty((len(groups), k), np.int64), np.empty((len(groups), k)))
    searches = [(groups == group, groups != group, k) for group in np.flatnonzero(sizes > _SMALL_GROUP)]
    if (is_small := sizes[groups] <= _SMALL_GROUP).any():
        searches.append((is_small, everyone >= 0, k + int(sizes[groups[is_small]].max())))
    for is_asking, is_searched, depth in searches:
        rows, among = everyone[is_asking], everyone[is_searched]
        positions, distances = space.train_neighbours(rows, among, depth)
        picked = np.argsort(groups[among[positions]] == groups[rows, None], axis=1, kind="stable")[:, :k]
        nearest.positions[rows] = among[np.take_along_axis(positions, picked, axis=1)]
        nearest.distances[rows] = np.take_along_axis(distances, picked, axis=1)
    return nearest
