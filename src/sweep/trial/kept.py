"""What a cell's filter and selector made of the split's training rows, and how that compares with the noise."""

from typing import Any, NamedTuple

import numpy as np

from sweep.arrays import Floats, Ints, Labels
from sweep.chain.stages import Cache, NoisyData, PreparationStage
from sweep.metrics import DETECTION_METRICS
from sweep.schema import GENERATED


class Kept(NamedTuple):
    """Rows are positions among the split's training rows."""

    n_prototypes: int
    rows: Ints | None  # of the prototypes; None for generated points
    labels: Labels | None  # theirs, if they are not those that the noise gave
    n_weighted: int
    judge: str  # the key of the stage that gave the suspicions
    suspects: Ints  # the rows with a suspicion
    suspicion: Floats

    @classmethod
    def of(cls, cache: Cache, preparation: PreparationStage) -> "Kept":
        """If both give suspicions, the filter's count, since it has seen every row."""
        steps, last = {stage.key: cache[stage] for stage in preparation.selecting}, cache[preparation.selection]
        judged = (
            (key, step.space.rows, step.suspicion)
            for key, step in steps.items()
            if step.suspicion is not None and not step.are_generated
        )
        space, weights = last.space, last.weights
        return cls(
            len(last.rows),
            None if last.are_generated else space.rows[last.rows],
            None if space.own_labels is None else space.own_labels[last.rows],
            0 if weights is None else int(np.count_nonzero(weights != 1)),
            *next(judged, ("", np.empty(0, np.int64), np.empty(0))),
        )

    def values(self, noisy: NoisyData, clean: Labels) -> dict[str, float]:
        """By variable of the cube. Those that are undefined are left out."""
        is_hit = np.zeros(len(clean), bool)
        is_hit[noisy.hit] = True
        values: dict[str, Any] = {
            "n_prototypes": self.n_prototypes,
            "n_corrupted": len(noisy.hit),
            "n_corrupted_kept": GENERATED,
            "n_weighted": self.n_weighted,
            "n_suspicions": len(self.suspects),
        }
        if (corrupted := is_hit[self.suspects]).any():
            values |= {name: metric.score(self.suspicion, corrupted) for name, metric in DETECTION_METRICS.items()}
        if (rows := self.rows) is not None:
            n_hit = np.count_nonzero(is_hit[rows])
            values |= {"n_corrupted_kept": n_hit, "n_wrong_kept": n_hit, "n_relabelled": 0}
            if self.labels is not None:
                has_wrong_inputs = is_hit[rows] & (noisy.y[rows] == clean[rows])
                values["n_wrong_kept"] = np.count_nonzero((self.labels != clean[rows]) | has_wrong_inputs)
                values["n_relabelled"] = np.count_nonzero(self.labels != noisy.y[rows])
        return values
