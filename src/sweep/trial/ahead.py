"""Work on a whole dataset that all its splits share, in parts that different workers compute ahead of the blocks.

That is the matrix of a distance between sequences, or the candidates for each row's neighbours in some space. Where
there are no such candidates and workers would idle, it is a split's own search.
"""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sweep import kernels
from sweep.arrays import Floats, Ints, Mask, SparseRows, dense, stored_values
from sweep.chain import stages
from sweep.chain.settings import TUNING_FOLDS
from sweep.data.dataset import Dataset
from sweep.data.splits import Split, Splitter
from sweep.methods import sequences
from sweep.methods.candidates import NORMS, Candidates
from sweep.methods.distances import MATRIX_DISTANCES, VECTOR_DISTANCES
from sweep.methods.space import Neighbours, Side, Space, has_tree, kind_of, search_cost
from sweep.seeds import NO_SEED, shuffled
from sweep.trial.block import Design, SplitRows, cells_in, prepared_space

_ROWS_AT_ONCE = 64  # of a matrix
_MOST_PARTS, _LEAST_ROWS_PER_PART = 16, 2048  # of a search
_LEAST_SECONDS_SAVED = 0.05
_SECONDS_PER_CANDIDATE, _SECONDS_PER_VALUE_MEASURED, _SECONDS_PER_VALUE_PREPARED = 5e-7, 1.5e-9, 2e-8
_FLOATS_PER_CANDIDATE = 4
_DEEP = 128  # longer lists are kept only if they take no more memory than the inputs do
# The stages of a cell that reads no distance between two training rows, if it has no graph either.
_PLAIN = stages.ScalingStage | stages.AllRowsStage | stages.SearchStage | stages.LearnerStage

SpaceKey = tuple[str | None, str | None]  # the scale and the distance of a `ScalingStage`


class Pairs(NamedTuple):
    """From the rows to the columns, and perhaps among the columns. Those are the rows that some split trains on."""

    rows: Ints
    columns: Ints
    within: bool

    @property
    def size(self) -> float:
        return len(self.columns) * (len(self.rows) + self.within * len(self.columns) / 2)


@dataclass(frozen=True)
class Matrix:
    """NaN where no cell reads it."""

    pairs: Pairs
    n_parts: int

    def part(self, data: Dataset, number: int) -> list[Floats]:
        items = np.array(data.texts, object) if data.texts else dense(data.inputs)
        blocks = self._blocks()[number :: self.n_parts]
        return [sequences.distances(items[rows], items[columns], data.window) for rows, columns in blocks]

    def supplied(self, data: Dataset, *parts: list[Floats]) -> Dataset:
        matrix = np.full((data.n_rows, data.n_rows), np.nan)
        for number, (rows, columns) in enumerate(self._blocks()):
            block = parts[number % self.n_parts][number // self.n_parts]
            matrix[np.ix_(rows, columns)], matrix[np.ix_(columns, rows)] = block, block.T
        return replace(data, matrix=matrix)

    def _blocks(self) -> list[tuple[Ints, Ints]]:
        (rows, columns, within), step = self.pairs, _ROWS_AT_ONCE
        blocks = [(rows[start : start + step], columns) for start in range(0, len(rows), step)]
        ends = range(step, len(columns) + step, step) if within else ()
        return blocks + [(columns[end - step : end], columns[:end]) for end in ends]


@dataclass(frozen=True)
class Search:
    """Each part lists, for every row, the nearest in its share of the columns. Those are shuffled, to be fair shares.

    A part gives None if a tree is faster, or if it fails. The blocks then search alone, and report what fails there.
    """

    space: SpaceKey
    pairs: Pairs
    depth: int
    n_parts: int
    share: float = 1.0  # of the time that the splits' own searches would take

    def part(self, data: Dataset, number: int) -> Candidates | None:
        try:
            return self._part(data, number)
        except Exception:
            logging.getLogger(__name__).info("A shared search failed; each block will search alone.", exc_info=True)
            return None

    def _part(self, data: Dataset, number: int) -> Candidates | None:
        rows, columns, within = self.pairs
        if not data.categories:  # whose columns come in the order in which the rows show them
            columns = columns[shuffled(len(columns), NO_SEED.rng())]
        space = prepared_space(data, columns, rows, *self.space)
        kind, trained, tested = kind_of(self.space[1] or data.distance), *map(dense, space.points[:2])
        assert space.columns and kind is not None
        index, share = kernels.Index(NORMS[kind], trained), self.depth / self.n_parts
        if index.tree_wins(None if within else tested, self.depth // 2):
            return None
        depth = math.ceil(share + 2 * math.sqrt(share - share / self.n_parts))
        listed, bounds = np.zeros((data.n_rows, depth), np.int32), np.zeros((data.n_rows, depth))
        for asking, points in [(rows, tested), *[(columns, None)] * within]:
            positions, bounds[asking] = index.least_bounds(points, depth, (number, self.n_parts))
            listed[asking] = columns[positions]
        reference = np.zeros((0 if number else data.n_rows, trained.shape[1]), np.float32)
        if not number:
            with np.errstate(over="ignore"):
                reference[rows], reference[columns] = tested, trained
        return Candidates(reference, space.columns.origins, listed, bounds)

    def supplied(self, data: Dataset, *parts: Candidates | None) -> Dataset:
        found = [part for part in parts if part]
        if len(found) < len(parts):
            return data
        floors = np.min([part.bounds[:, -1:] for part in found], axis=0)
        bounds = np.minimum(np.hstack([part.bounds for part in found]), floors)
        order = np.argsort(bounds, axis=1, kind="stable")
        rows = np.take_along_axis(np.hstack([part.rows for part in found]), order, axis=1)
        merged = found[0]._replace(rows=rows, bounds=np.take_along_axis(bounds, order, axis=1))
        return replace(data, candidates=data.candidates | {self.space: merged})

    def floats(self, data: Dataset) -> float:
        """That a worker holds for it, at the most."""
        return data.n_rows * (data.encoded_width / 2 + _FLOATS_PER_CANDIDATE * self.depth)


@dataclass(frozen=True)
class CutSearch:
    """Each part finds the neighbours of some rows of one split. If one fails, the blocks search alone and say why."""

    space: SpaceKey
    splitter: Splitter
    split: Split
    depths: dict[Side, int]
    n_parts: int

    def part(self, data: Dataset, number: int) -> dict[Side, Neighbours] | None:
        with suppress(Exception):
            rows = SplitRows.of(data, self.splitter, self.split)
            space = prepared_space(data, rows.train, rows.test, *self.space, rows.seed)
            return {side: self._nearest(space, side, number) for side in self.depths}
        return None

    def _nearest(self, space: Space, side: Side, number: int) -> Neighbours:
        everyone, k = np.arange(space.n_train), self.depths[side]
        if side == "test":
            return space.test_neighbours(everyone, k, np.array_split(np.arange(space.n_test), self.n_parts)[number])
        own = np.array_split(everyone, self.n_parts)[number]
        positions, distances = space.train_neighbours(own, everyone, k + 1)
        others = np.argsort(positions == own[:, None], axis=1, kind="stable")[:, :k]
        return Neighbours(np.take_along_axis(positions, others, 1), np.take_along_axis(distances, others, 1))

    def supplied(self, data: Dataset, *parts: dict[Side, Neighbours] | None) -> Dataset:
        by_side = {side: [part[side] for part in parts if part] for side in self.depths if all(parts)}
        found = {side: Neighbours(*map(np.concatenate, zip(*some, strict=True))) for side, some in by_side.items()}
        key = *self.space, SplitRows.of(data, self.splitter, self.split).seed
        return replace(data, found=data.found | {key: found})


Work = Matrix | Search | CutSearch


def lacks_matrix(data: Dataset) -> bool:
    return data.matrix is None and data.distance in sequences.DISTANCES


def with_matrix(data: Dataset, trained: Ints) -> Dataset:
    """All in this process."""
    pairs = Pairs(np.setdiff1d(np.arange(data.n_rows), trained), trained, True)
    return done_here(data, [Matrix(pairs, 1)] if lacks_matrix(data) else [])


def done_here(data: Dataset, works: Sequence[Any]) -> Dataset:
    for work in works:
        data = work.supplied(data, *(work.part(data, number) for number in range(work.n_parts)))
    return data


class _Use(NamedTuple):
    """Of a dataset's rows by some splits."""

    n_splits: int
    n_train: int  # in the first of the largest
    n_test: int
    both_ways: Pairs  # all but those between rows that are only ever tested
    one_way: Pairs  # at least those from the test rows to the training rows

    @classmethod
    def of(cls, data: Dataset, design: Design, splits: list[Split]) -> "_Use":
        is_trained, is_tested, sizes = *np.zeros((2, data.n_rows), bool), (0, 0)
        for train, test in (design.splitter.rows(data, split) for split in splits):
            is_trained[train], is_tested[test], sizes = True, True, max(sizes, (len(train), len(test)))
            if is_trained.all():
                is_tested[:] = True
                break
        both_ways = Pairs(np.flatnonzero(is_tested & ~is_trained), np.flatnonzero(is_trained), True)
        one_way = Pairs(np.flatnonzero(is_tested), both_ways.columns, False)
        return cls(len(splits), *sizes, both_ways, min(one_way, both_ways, key=lambda pairs: pairs.size))


def planned(data: Dataset, design: Design, splits: list[Split], cells: Mask, n_threads: int) -> list[Work]:
    """What these cells of these splits need, and what saves them time."""
    n_parts = min(n_threads // max(1, len(splits)), _MOST_PARTS, data.n_rows // _LEAST_ROWS_PER_PART)
    if design.timed or not splits or not (lacks_matrix(data) or _may_share(data) or n_parts > 1):
        return []
    use, needed = _Use.of(data, design, splits), set[stages.AnyStage]()
    for cell in cells_in(cells):
        needed.update(*(chain.lineage for chain in design.chains(data, cell, use.n_train)))
        needed.update(*(diagnostics.lineage for diagnostics in design.diagnostics(data, cell, use.n_train)))
    is_tuned = any(design.algorithms[i].tune for i in np.flatnonzero(cells.any(axis=(0, 2))))
    works: list[Work] = []
    if lacks_matrix(data):
        pairs = use.both_ways if is_tuned or not all(map(_reads_only_test_rows, needed)) else use.one_way
        works.append(Matrix(pairs, min(4 * n_threads, math.ceil(data.n_rows / _ROWS_AT_ONCE))))
    searches = defaultdict(list)
    for stage in needed:
        if isinstance(stage, stages.SearchStage) and (space := searched_space(stage)):
            searches[space].append(stage)
    for space, wanted in searches.items():
        if _may_share(data) and (search := _search(data, space, use, wanted, is_tuned, n_threads)):
            works.append(search)
        elif n_parts > 1 and (depths := _depths_to_cut(data, space[1] or data.distance, use, wanted, n_parts)):
            works += [CutSearch(space, design.splitter, split, depths, n_parts) for split in splits]
    return works


def searched_space(stage: stages.AnyStage) -> SpaceKey | None:
    """Of a search among all training rows, in a space that no method or noise has touched."""
    if isinstance(stage, stages.SearchStage) and isinstance(stage.selection, stages.AllRowsStage):
        space = stage.selection.space
        if isinstance(space, stages.ScalingStage) and not space.inputs:
            return space.scale, space.distance
    return None


def _search(
    data: Dataset, space: SpaceKey, use: _Use, wanted: list[stages.SearchStage], is_tuned: bool, n_threads: int
) -> Search | None:
    """None unless the splits end sooner with it."""
    scale, distance, width = space[0] or data.scale, space[1] or data.distance, data.encoded_width
    if kind_of(distance) not in NORMS:
        return None
    if use.n_splits > 1 and (data.categories or VECTOR_DISTANCES[distance].learn):
        return None  # the columns of one split are not those of another, stretched
    has_graph = not all(stage.from_test for stage in wanted)
    pairs = use.both_ways if has_graph or is_tuned else use.one_way
    n_listed, n_asking = len(pairs.columns), use.n_test + (has_graph + is_tuned) * use.n_train
    depth = _depth(max(stage.depth for stage in wanted), use.n_train, n_listed, is_tuned, scale, width)
    n_parts = max(1, min(n_threads, _MOST_PARTS, n_listed // _LEAST_ROWS_PER_PART))
    alone = search_cost(n_asking - has_graph * use.n_train / 2, use.n_train, width, distance).seconds
    served = _SECONDS_PER_VALUE_MEASURED * n_asking * depth * width / 2
    shared = search_cost(pairs.size / n_listed, n_listed, width, distance).seconds
    shared += data.n_rows * (_SECONDS_PER_CANDIDATE * depth + _SECONDS_PER_VALUE_PREPARED * width * n_parts)
    saved = (alone - served) * math.ceil(use.n_splits / n_threads) - shared / n_parts
    if saved < _LEAST_SECONDS_SAVED or depth > max(_DEEP, width):
        return None
    return Search(space, pairs, depth, n_parts, (shared / use.n_splits + served) / alone)


def _depths_to_cut(
    data: Dataset, distance: str, use: _Use, wanted: list[stages.SearchStage], n_parts: int
) -> dict[Side, int]:
    """Of the searches that end sooner in parts. A whole graph of dense rows takes each pair once, and parts twice."""
    is_dense, width = not isinstance(data.inputs, SparseRows), data.encoded_width
    if distance in MATRIX_DISTANCES or (kind_of(distance) is not None and has_tree(use.n_train, width)):
        return {}
    saved = {"test": use.n_test * (1 - 1 / n_parts), "train": use.n_train * (1 / (1 + is_dense) - 1 / n_parts)}
    preparing, depths = _SECONDS_PER_VALUE_PREPARED * stored_values(data.inputs).size, dict[Side, int]()
    for stage in sorted(wanted, key=lambda stage: stage.depth):
        side: Side = "test" if stage.from_test else "train"
        seconds = search_cost(saved[side], use.n_train, width, distance).seconds
        if stage.depth <= _DEEP and seconds - preparing > _LEAST_SECONDS_SAVED:
            depths[side] = stage.depth
    return depths


def _may_share(data: Dataset) -> bool:
    is_large = data.n_rows >= _LEAST_ROWS_PER_PART and not isinstance(data.inputs, SparseRows)
    return is_large and not has_tree(data.n_rows, data.encoded_width)


def _reads_only_test_rows(stage: stages.AnyStage) -> bool:
    if isinstance(stage, stages.NoiseStage):
        return stage.rate == 0
    if isinstance(stage, stages.PreparationStage):
        return stage.method.name == "knn" and not stage.method.code
    return isinstance(stage, _PLAIN) and getattr(stage, "from_test", True)


def _depth(k: int, n_train: int, n_listed: int, is_tuned: bool, scale: str, width: int) -> int:
    """Enough for nearly every row to find k training rows, and to rule out the rest although the scales differ."""
    share = n_train / n_listed * (1 - is_tuned / TUNING_FOLDS)
    drift = {"zscore": 2 * math.sqrt(1 / n_train - 1 / n_listed), "minmax": 0.02 * (n_train < n_listed)}.get(scale, 0)
    crowding = min(4, math.exp(4 * drift * math.sqrt(width)))  # distances among many inputs are much alike
    return math.ceil((k + 4 + 5 * math.sqrt(k * (1 - share))) / share * crowding)
