"""The rough time and memory of a block: what its distinct stages declare or have taken, added up."""

import json
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from sweep.arrays import Floats, Mask
from sweep.chain import stages
from sweep.chain.settings import TUNING_FOLDS, Configured, SpaceSetting, inner_training_rows
from sweep.data.dataset import Dataset
from sweep.data.density import made_dense_by, working_width
from sweep.methods.distances import MATRIX_DISTANCES
from sweep.methods.method import Cost, Size
from sweep.trial.ahead import Search, Work, searched_space
from sweep.trial.block import Cell, Design, cells_in
from sweep.trial.pace import StageSeconds

_SECONDS_PER_BLOCK, _LEAST_SECONDS, _TINY = 1e-3, 1e-6, 1e-15
_BYTES_PER_FLOAT = 8
_COPIES_OF_INPUTS, _COPIES_OF_MATRIX, _COPIES_OF_RESULTS = 5, 2, 3
# On disk, after typical compression.
_BYTES_PER_CELL, _BYTES_PER_NUMBER, _BYTES_PER_CLASS_SCORE, _BYTES_PER_TRAINING_ROW = 40, 7, 2.5, 0.1


def _in_a_fold(stage: stages.AnyStage) -> Iterator[stages.AnyStage]:
    """What an inner fold computes anew of a chain."""
    if not stage.serves_inner_folds:
        yield stage
        for earlier in stage.inputs:
            yield from _in_a_fold(earlier)


def _with_parameters(stage: stages.AnyStage) -> str:
    given = stage.method.given if isinstance(stage, stages.MethodStage) else {}
    spelled = ", ".join(f"{name} = {json.dumps(value)}" for name, value in given.items())
    return f"{stage.name} ({spelled})" if given else stage.name


class BlockEstimate:
    """For the blocks of one dataset and size. `cells` and each `todo` within it mask (ratio, algorithm, noise)."""

    def __init__(
        self,
        design: Design,
        data: Dataset,
        n_train: int,
        n_test: int,
        cells: Mask,
        only_diagnostics: bool = False,
        ahead: Sequence[Work] = (),
    ) -> None:
        self._shared = {work.space: work for work in ahead if isinstance(work, Search)}
        self._design, self._data, self._only_diagnostics = design, data, only_diagnostics
        self._size = Size(n_train, n_test, n_train, data.encoded_width, data.distance, len(data.classes))
        self._floats = np.zeros(cells.shape)
        numbers: dict[tuple[str, bool], int] = {}
        costs: list[Cost] = []
        cost_of = cache(self._cost)
        uses = []  # of a stage by a cell
        for cell in cells_in(cells):
            matrices, working, algorithm = {}, 0.0, design.algorithm_on(data, cell)
            for stage, inner in self._stages(cell):
                number = numbers.setdefault((stage.key, inner), len(numbers))
                if number == len(costs):
                    costs.append(cost_of(stage, inner, algorithm.space))
                elif isinstance(stage, stages.RankingStage | stages.SearchStage):  # the longest is computed
                    costs[number] = max(costs[number], cost_of(stage, inner, algorithm.space))
                uses.append((*cell, number, isinstance(stage, stages.LearnerStage) and not inner))
                if isinstance(stage, stages.MatrixStage | stages.DerivedSpaceStage) and not inner:
                    matrices[number] = costs[number].floats  # which the space keeps
                else:
                    working = max(working, costs[number].floats)
            width = working_width(data, algorithm.space, self._methods(cell))
            self._floats[cell] = sum(matrices.values()) + working + _COPIES_OF_INPUTS * data.n_rows * width
        *self._cells, self._stage_numbers, self._is_own = np.array(uses, np.int64).reshape(-1, 5).T
        self._guessed, self._numbers = np.array([cost.seconds for cost in costs]), numbers
        self._seconds = self._guessed
        # How many of the cells that need a stage pay for it together.
        self._n_users = np.bincount(self._stage_numbers, minlength=len(costs))
        self._n_sharing = np.ones(len(uses)) if design.timed else self._n_users[self._stage_numbers]
        self.by_cell = self._sums(self._guessed[self._stage_numbers] / self._n_sharing)

    def _sums(self, of_uses: Floats) -> Floats:
        places = np.ravel_multi_index(self._cells, self._floats.shape)
        return np.bincount(places, of_uses, self._floats.size).reshape(self._floats.shape).astype(np.float64)

    def correct(self, expected: Floats, own_share: Floats, measured: StageSeconds) -> None:
        """Divide the cells' `expected` seconds among their stages: to the learner its share, and the rest as guessed.

        A `measured` stage needs no such division.
        """
        cells, numbers = tuple(self._cells), self._stage_numbers
        exact = np.array([measured.get(key, np.nan) for key in self._numbers])
        exact[numbers[self._is_own > 0]] = np.nan
        weights = (np.where(np.isnan(exact), self._guessed, exact)[numbers] + _LEAST_SECONDS) / self._n_sharing
        own = np.where(
            np.isnan(own_share[cells]),
            (self._sums(weights * self._is_own)[cells]) / self._sums(weights)[cells],
            own_share[cells],
        )
        shares = np.where(
            self._is_own, own, (1 - own) * weights / self._sums(weights * (1 - self._is_own))[cells].clip(_TINY)
        )
        seconds = np.bincount(numbers, expected[cells] * shares * self._n_sharing, len(exact)) / self._n_users
        self._seconds = np.where(np.isnan(exact) | self._design.timed, seconds, np.minimum(exact, self._most(expected)))

    def _most(self, expected: Floats) -> Floats:
        """For each stage, the seconds of all its cells. A first call, which compiles, may have taken longer."""
        return np.bincount(self._stage_numbers, expected[tuple(self._cells)], len(self._guessed)).astype(np.float64)

    def _methods(self, cell: Cell) -> list[Configured]:
        return [*self._design.algorithms[cell.algorithm].methods, self._design.noises[cell.noise].model]

    def _stages(self, cell: Cell) -> Iterator[tuple[stages.AnyStage, bool]]:
        """Each with whether it runs in the inner folds. For a tuned cell's pick, the first candidate stands in."""
        design, n_train = self._design, self._size.n_train
        for diagnostics in design.diagnostics(self._data, cell, n_train):
            yield from ((stage, False) for stage in diagnostics.lineage)
        if self._only_diagnostics:
            return
        yield from ((stage, False) for stage in design.chains(self._data, cell, n_train)[0].lineage)
        if design.algorithms[cell.algorithm].tune:
            for chain in design.chains(self._data, cell, inner_training_rows(n_train)):
                yield from ((stage, True) for stage in _in_a_fold(chain))

    def _cost(self, stage: stages.AnyStage, inner: bool, space: SpaceSetting) -> Cost:
        methods = [stage.method] if isinstance(stage, stages.MethodStage) else []
        size = self._size._replace(width=working_width(self._data, space, methods))
        key = searched_space(stage)
        share = self._shared[key].share if key and key in self._shared else 1
        if not inner:
            seconds, floats = stage.cost(size)
            return Cost(share * seconds, floats)
        n_train = inner_training_rows(self._size.n_train)
        seconds, floats = stage.cost(size._replace(n_train=n_train, n_test=self._size.n_train - n_train))
        return Cost(share * TUNING_FOLDS * seconds, floats)

    def seconds(self, todo: Mask) -> float:
        n_uses = np.bincount(self._stage_numbers[todo[tuple(self._cells)]], minlength=len(self._seconds))
        if self._design.timed:  # no cell shares a stage
            return _SECONDS_PER_BLOCK + float(self._seconds @ n_uses)
        needed = n_uses > 0
        return _SECONDS_PER_BLOCK + float(self._seconds[needed].sum())

    def bytes(self, todo: Mask) -> float:
        """At the peak, beyond what an idle worker holds."""
        data = self._data
        floats = self._floats[todo].max(initial=0)
        floats += _COPIES_OF_RESULTS * int(todo.sum()) * self._size.n_test * (1 + len(data.classes))
        floats += sum(search.floats(data) for search in self._shared.values())
        if data.distance in MATRIX_DISTANCES:
            floats += _COPIES_OF_MATRIX * data.n_rows**2
        return _BYTES_PER_FLOAT * float(floats)

    def bytes_by_method(self, todo: Mask) -> dict[str, float]:
        """The most that each method of these cells holds, with the matrices and searches that it needs."""
        held: dict[str, float] = {}
        design, data = self._design, self._data
        steps: dict[tuple[stages.AnyStage, bool], SpaceSetting] = {}
        for cell in cells_in(todo):
            space, methods = design.algorithm_on(data, cell).space, self._methods(cell)
            steps |= dict.fromkeys(self._stages(cell), space)
            if cause := made_dense_by(data, space, methods):
                copies = _COPIES_OF_INPUTS * data.n_rows * working_width(data, space, methods)
                held[f"making the sparse inputs dense for {cause}"] = _BYTES_PER_FLOAT * copies
        for (stage, inner), space in steps.items():
            if isinstance(stage, stages.MethodStage | stages.DiagnosticsStage):
                needed = [part for part in stage.inputs if isinstance(part, stages.MatrixStage | stages.SearchStage)]
                floats = sum(self._cost(part, inner, space).floats for part in (stage, *needed))
                name = _with_parameters(stage)
                held[name] = max(held.get(name, 0), _BYTES_PER_FLOAT * floats)
        return held

    def stored_bytes(self, n_cells: int) -> float:
        if not self._design.predictions:
            return n_cells * _BYTES_PER_CELL
        per_test_row = _BYTES_PER_CLASS_SCORE * len(self._data.classes) or _BYTES_PER_NUMBER
        lists = self._size.n_test * per_test_row + self._size.n_train * _BYTES_PER_TRAINING_ROW
        return n_cells * (_BYTES_PER_CELL + lists)
