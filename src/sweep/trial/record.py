"""Scoring a block's outcomes and packing them as the cube stores them."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Ints
from sweep.methods.classes import Classes
from sweep.metrics import METRICS
from sweep.schema import (
    CELL_VARIABLES,
    DIAGNOSTICS_K,
    PARTS,
    RECORD_PREFIX,
    SKIP_REASON,
    STARTS,
    Results,
    SkipReason,
    Status,
    start_path,
)
from sweep.trial.block import Block, Cell, SplitRows
from sweep.trial.outcomes import BlockOutcome, Diagnosed, Failed, Predicted, Skipped


class _Entries:
    """The lists of a block, end to end; a list that several cells share is kept once."""

    def __init__(self) -> None:
        self._pieces: dict[str, list[NDArray[Any]]] = defaultdict(list)
        self._lengths = dict.fromkeys(PARTS, 0)
        self._starts: dict[tuple[str, Hashable], int] = {}

    def start(self, part: str, key: Hashable, *arrays: NDArray[Any]) -> int:
        if (part, key) not in self._starts:
            self._starts[part, key] = self._lengths[part]
            self._lengths[part] += arrays[0].size
            for (name, variable), array in zip(PARTS[part].items(), arrays, strict=True):
                self._pieces[name].append(array.astype(variable.dtype).ravel())
        return self._starts[part, key]

    def joined(self) -> dict[str, NDArray[Any]]:
        return {name: np.concatenate(pieces) for name, pieces in self._pieces.items()}


def record(block: Block, rows: SplitRows, outcomes: list[BlockOutcome[Cell]], keep_rows: bool) -> Results:
    inner = np.array([cell for outcome in outcomes for cell in outcome.cells], np.int64).T
    n_cells = inner.shape[1]
    outer = np.repeat([[block.dataset_position], [block.split_position]], n_cells, axis=1)
    values = {name: np.full(n_cells, v.fill, v.dtype) for name, v in (CELL_VARIABLES | STARTS).items()}
    values["status"] = np.full(n_cells, Status.DONE, np.int8)
    results, entries, split = Results(np.concatenate([outer, inner]), values), _Entries(), rows.split_data()
    classes = split.classes
    results.only_diagnostics = block.only_diagnostics
    predicted, end = [], 0
    for number, outcome in enumerate(outcomes):
        span = slice(end, end := end + len(outcome.cells))
        if isinstance(outcome, Failed | Diagnosed) and outcome.cause:
            values["status"][span], values["failure"][span] = Status.FAILED, len(results.causes)
            results.causes.append(outcome.cause)
        elif isinstance(outcome, Skipped):
            values["status"][span], values[SKIP_REASON][span] = Status.SKIPPED, len(results.skip_reasons)
            results.skip_reasons.append(SkipReason(outcome.reason, "run"))
        elif isinstance(outcome, Diagnosed):
            for name, value in outcome.values.items():
                values[name][span] = value
        elif isinstance(outcome, Predicted):
            results.unrepeatable |= outcome.unrepeatable
            predicted.append(classes.to_dataset(outcome.predictions.values[outcome.label_sets]))
            by_label_set = [outcome.kept.values(noisy, split.y) for noisy in outcome.noisy.values()]
            for cell, label_set in enumerate(outcome.label_sets, span.start):
                for name, value in by_label_set[label_set].items():
                    values[name][cell] = value
            for name, value in outcome.predictions.record.items():
                values.setdefault(RECORD_PREFIX + name, np.full(n_cells, np.nan))[span] = value
            for name, value in outcome.values.items():
                values[name][span] = value
            for part, starts in _keep(entries, number, outcome, rows, classes).items() if keep_rows else ():
                values[start_path(part)][span] = starts if isinstance(starts, int) else starts[outcome.label_sets]
        for cell, usage in enumerate(outcome.usage, span.start) if isinstance(outcome, Predicted | Failed) else ():
            values["cpu_seconds"][cell], values["peak_memory"][cell] = usage.cpu_seconds, usage.peak_memory
            values["n_warnings"][cell] = min(sum(usage.warnings.values()), 2**31 - 1)
            if usage.warnings or usage.printed:
                values[start_path("log")][cell] = entries.start("log", log := usage.log, np.frombuffer(log, np.uint8))
                values["log_length"][cell] = len(log)
    done = values["status"] == Status.DONE
    values[DIAGNOSTICS_K][done] = rows.data.hubness_k
    if predicted:
        values["n_train"][done], values["n_test"][done] = len(rows.train), len(rows.test)
        values["noise_rate_achieved"][done] = values["n_corrupted"][done] / len(rows.train)
        truth, together = rows.data.target[rows.test], np.concatenate(predicted)
        for name, metric in METRICS.items():
            if metric.task == rows.data.task:
                values[name][done] = metric.score(truth, together)
    results.entries = entries.joined()
    return results


def _keep(
    entries: _Entries, key: int, outcome: Predicted[Cell], rows: SplitRows, classes: Classes
) -> dict[str, int | Ints]:
    """Where each part starts: for all the outcome's cells, or for each of its label sets."""
    data, kept, (values, scores, _) = rows.data, outcome.kept, outcome.predictions
    source_rows, offsets = data.source_rows[rows.train], np.arange(len(values)) * len(rows.test)
    corrupted = [
        entries.start("corrupted", noise, source_rows[hit], classes.to_dataset(y[hit]))
        for noise, (y, _, hit) in outcome.noisy.items()
    ]
    starts: dict[str, int | Ints] = {
        "test": entries.start("test", None, data.source_rows[rows.test], data.target[rows.test]),
        "prediction": entries.start("prediction", key, classes.to_dataset(values)) + offsets,
        "corrupted": np.array(corrupted),
    }
    if kept.rows is not None:
        starts["prototype"] = entries.start("prototype", outcome.selection, source_rows[kept.rows])
    if len(kept.suspects):
        starts["suspicion"] = entries.start("suspicion", kept.judge, source_rows[kept.suspects], kept.suspicion)
    if scores is not None:
        for_all_classes = np.zeros((*values.shape, len(data.classes)))
        for_all_classes[..., classes.dataset_codes] = scores
        starts["score"] = entries.start("score", key, for_all_classes) + offsets * len(data.classes)
    return starts
