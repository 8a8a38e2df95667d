"""The values of stages on one split, each computed once."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, cast

from sweep.chain.stages import AnyStage, NoiseStage, RankingStage, SearchStage, SplitData, Stage, Value
from sweep.methods.method import TooFewRows


class StageCache:
    makes_noise = True  # else it takes the noise from another cache, and needs no search for it

    def __init__(self, split: SplitData) -> None:
        self.split = split
        self._values: dict[str, Any] = {}
        self._depths: dict[str, set[int]] = defaultdict(set)

    def __getitem__(self, stage: Stage[Value]) -> Value:
        if isinstance(stage, SearchStage):
            self._deepen(stage)
        elif isinstance(stage, RankingStage):
            self._lengthen(stage)
        if stage.key not in self._values:
            self._values[stage.key] = self._evaluate(stage)
        return cast(Value, self._values[stage.key])

    def optional(self, stage: Stage[Value] | None) -> Value | None:
        return None if stage is None else self[stage]

    def expect(self, stages: Iterable[AnyStage]) -> None:
        """Announce stages, so that each search and each ranking is made once, as deep as any of them needs."""
        needed = {earlier for last in stages for earlier in last.lineage}
        if not self.makes_noise:
            needed -= {stage.graph for stage in needed if isinstance(stage, NoiseStage)}
        for stage in needed:
            if isinstance(stage, SearchStage):
                self._depths[stage.key].add(stage.depth)
            elif isinstance(stage, RankingStage):
                self._depths[stage.key].add(stage.n_prototypes)

    def forget(self, key: str) -> None:
        self._values.pop(key, None)

    def _deepen(self, search: SearchStage) -> None:
        found = self._values.get(search.key)
        if found is not None and found.depth >= search.depth:
            return
        n_prototypes = len(self[search.selection].rows)
        deepest = n_prototypes if search.from_test else n_prototypes - 1
        if search.depth > deepest and not search.takes_fewer:
            raise TooFewRows(f"fewer prototypes are left than k = {search.depth} needs")
        if found is None or found.depth < deepest:
            depths = {min(search.depth, deepest), *self._depths[search.key]}
            depth = max(depth for depth in depths if depth <= deepest)
            self._values[search.key] = self._evaluate(replace(search, depth=depth))

    def _lengthen(self, ranking: RankingStage) -> None:
        found = self._values.get(ranking.key)
        if found is None or len(found.rows) < min(ranking.n_prototypes, found.space.n_train):
            longest = max({ranking.n_prototypes, *self._depths[ranking.key]})
            self._values[ranking.key] = self._evaluate(replace(ranking, n_prototypes=longest))

    def _evaluate(self, stage: Stage[Value]) -> Value:
        for earlier in stage.inputs:
            self[earlier]
        return self._compute(stage)

    def _compute(self, stage: Stage[Value]) -> Value:
        return stage.compute(self)
