"""What becomes of cells: running their chains so that a failed stage fails only those that need it."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from sweep.chain.stages import CLEAN_SPACE, AnyStage, LearnerStage, NoisyData
from sweep.methods.learners.base import Predictions
from sweep.methods.method import Unsuited
from sweep.schema import Cause
from sweep.trial.kept import Kept
from sweep.trial.steps import GuardedCache, StageFailed
from sweep.trial.usage import Usage

Key = TypeVar("Key")  # a cell or, in an inner fold, a cell with one of its candidates


@dataclass
class Predicted(Generic[Key]):
    """Cells that share their prototypes and their learner."""

    cells: list[Key]
    label_sets: list[int]  # for each cell, its position in `noisy` and in the predictions
    noisy: dict[str, NoisyData]  # by the key of the noise's stage
    selection: str  # the key of the prototypes' stage
    kept: Kept
    predictions: Predictions
    values: dict[str, Any]  # by variable of the cube: one for all the cells, or one for each
    unrepeatable: frozenset[str] = frozenset()  # the identities of methods, not only of these cells
    usage: Sequence[Usage] = ()  # of each cell


@dataclass
class Failed(Generic[Key]):
    cells: list[Key]
    cause: Cause
    usage: Sequence[Usage] = ()


@dataclass
class Skipped(Generic[Key]):
    """A method could not work on what it got, such as too few rows."""

    cells: list[Key]
    reason: str


@dataclass
class Diagnosed(Generic[Key]):
    """Cells that were done already, with new diagnostics."""

    cells: list[Key]
    values: dict[str, float]  # by variable of the cube
    cause: Cause | None = None  # if they failed, and so still wait for them


Outcome = Predicted[Key] | Failed[Key] | Skipped[Key]
BlockOutcome = Outcome[Key] | Diagnosed[Key]


def run_chains(
    cache: GuardedCache, chains: Mapping[Key, LearnerStage], later: Container[str] = ()
) -> Iterator[Outcome[Key]]:
    """Every cell, once. A value is kept until the last cell that needs it, or for good if its key is in `later`."""
    calls = batches(chains)
    for batch, expiring in zip(calls, last_uses([batch.values() for batch in calls]), strict=True):
        yield from run_batch(cache, batch)
        for key in expiring:
            if key not in later:
                cache.forget(key)


def last_uses(steps: Sequence[Iterable[AnyStage]]) -> list[list[str]]:
    """For each step, the keys of the values that no later step needs."""
    last_use: dict[str, int] = {}
    for position, stages in enumerate(steps):
        last_use |= {earlier.key: position for stage in stages for earlier in stage.lineage}
    expiring: list[list[str]] = [[] for _ in steps]
    for key, position in last_use.items():
        expiring[position].append(key)
    return expiring


def batches(chains: Mapping[Key, LearnerStage]) -> list[dict[Key, LearnerStage]]:
    """The cells of each call of a learner. Batches that share a stage follow each other, so that few are held."""
    found: dict[tuple[str, str], dict[Key, LearnerStage]] = defaultdict(dict)
    for cell, stage in chains.items():
        found[stage.preparation.key, stage.method.key if stage.method.method.batched else stage.key][cell] = stage
    first_seen: dict[str, int] = {}

    def order(batch: dict[Key, LearnerStage]) -> tuple[int, ...]:
        preparation = next(iter(batch.values())).preparation
        spaces = preparation.selection.space.links
        shared = *spaces, preparation.selection, preparation
        # The noise keeps the clean space to the end, so its matrices are not held beside another space's.
        is_last = spaces[0].key == CLEAN_SPACE.key
        return is_last, *(first_seen.setdefault(stage.key, len(first_seen)) for stage in shared)

    return sorted(found.values(), key=order)


def run_batch(cache: GuardedCache, batch: dict[Key, LearnerStage]) -> Iterator[Outcome[Key]]:
    """All label sets at once or, if that fails, each by itself."""
    by_labels: dict[str, dict[Key, LearnerStage]] = defaultdict(dict)
    for cell, stage in batch.items():
        by_labels[stage.key][cell] = stage
    if len(by_labels) > 1:
        together = _outcome(cache, batch)
        if not isinstance(together, Failed):
            yield together
            return
    for cells in by_labels.values():
        yield _outcome(cache, cells)


def _outcome(cache: GuardedCache, batch: dict[Key, LearnerStage]) -> Outcome[Key]:
    noises = {stage.noises[0].key: stage.noises[0] for stage in batch.values()}
    first = next(iter(batch.values()))
    merged = replace(first, noises=list(noises.values())) if len(noises) > 1 else first
    try:
        predictions = cache[merged]
    except StageFailed as failure:
        return Failed(list(batch), failure.cause)
    except Unsuited as error:
        return Skipped(list(batch), str(error))
    cache.forget(merged.key)
    if used := cache.usage.get((cache.fold, merged.key)):
        share = used._replace(cpu_seconds=used.cpu_seconds / len(noises))
        cache.usage |= {(cache.fold, stage.key): share for stage in batch.values()}
    label_set = {key: position for position, key in enumerate(noises)}
    return Predicted(
        cells=list(batch),
        label_sets=[label_set[stage.noises[0].key] for stage in batch.values()],
        noisy={key: cache[noise]._replace(inputs=None) for key, noise in noises.items()},
        selection=merged.preparation.selection.key,
        kept=Kept.of(cache, merged.preparation),
        predictions=predictions,
        values={"time_own": cache.seconds[cache.fold, merged.key] / len(noises)},
    )
