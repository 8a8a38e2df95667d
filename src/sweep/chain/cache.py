"""The values of stages on one split, each computed once."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, cast

from sweep.arrays import Floats, Labels
from sweep.chain.settings import SpaceSetting
from sweep.chain.stages import AnyStage, SearchStage, Stage, Value
from sweep.methods.classes import Classes
from sweep.methods.space import Space
from sweep.seeds import Seed


@dataclass(frozen=True)
class SplitData:
    """Where a chain starts: the training rows of a split, of an inner fold, or of an estimator."""

    y: Labels  # before any noise
    classes: Classes
    seed: Seed
    raw_inputs: Callable[[], Floats]  # a copy, before imputing, encoding and scaling
    space: Callable[[SpaceSetting, Floats | None], Space]  # with these raw inputs in place of its own, if any


class TooFewRows(Exception):
    """A method needs more neighbours than a filter or a selector has left."""


class StageCache:
    def __init__(self, split: SplitData) -> None:
        self.split = split
        self._values: dict[str, Any] = {}
        self._depths: dict[str, set[int]] = defaultdict(set)

    def __getitem__(self, stage: Stage[Value]) -> Value:
        if isinstance(stage, SearchStage):
            self._deepen(stage)
        if stage.key not in self._values:
            self._values[stage.key] = self._evaluate(stage)
        return cast(Value, self._values[stage.key])

    def optional(self, stage: Stage[Value] | None) -> Value | None:
        return None if stage is None else self[stage]

    def expect(self, stages: Iterable[AnyStage]) -> None:
        """Announce stages, so that each search is made once, as deep as any of them needs."""
        for stage in {earlier for last in stages for earlier in last.lineage}:
            if isinstance(stage, SearchStage):
                self._depths[stage.key].add(stage.depth)

    def forget(self, key: str) -> None:
        self._values.pop(key, None)

    def _deepen(self, search: SearchStage) -> None:
        found = self._values.get(search.key)
        if found is not None and found.depth >= search.depth:
            return
        n_prototypes = len(self[search.selection].rows)
        deepest = n_prototypes if search.from_test else n_prototypes - 1
        if search.depth > deepest:
            raise TooFewRows
        depth = max(depth for depth in {search.depth, *self._depths[search.key]} if depth <= deepest)
        self._values[search.key] = self._evaluate(replace(search, depth=depth))

    def _evaluate(self, stage: Stage[Value]) -> Value:
        for earlier in stage.inputs:
            self[earlier]
        return self._compute(stage)

    def _compute(self, stage: Stage[Value]) -> Value:
        return stage.compute(self)
