"""What each stage of one cell gave, in the user's terms: rows as the data file numbers them, classes by their names."""

import textwrap
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.arrays import Floats, Ints
from sweep.errors import counted, listing
from sweep.methods.space import Space

_NAME_WIDTH, _TEXT_WIDTH = 10, 90


class StageResult:
    """Shows as one sentence, followed by the names of what it holds."""

    def __repr__(self) -> str:
        properties = [name for name, value in vars(type(self)).items() if isinstance(value, property)]
        names = [name for name in (*vars(self), *properties) if not name.startswith("_")]
        return f"<{type(self).__name__}: {self}\n has {', '.join(names)}>"


def _some(values: NDArray[Any]) -> str:
    return listing((f"{value:.4g}" if isinstance(value, float) else value for value in values.tolist()), 6)


def _labels_in_brief(labels: NDArray[Any]) -> str:
    if labels.dtype.kind == "f":
        return f"from {labels.min():.4g} to {labels.max():.4g}"
    names, counts = np.unique(labels, return_counts=True)
    return listing((f"{count:,} of {name!r}" for name, count in zip(names, counts, strict=True)), 6)


@dataclass(frozen=True, eq=False, repr=False)
class SplitResult(StageResult):
    """The rows of the split.

    Attributes
    ----------
    train_rows, test_rows : ndarray of int, shapes (n,) and (m,)
        Numbered from 0 in the data file, like all rows of a `CellResult`.
    train_labels, test_labels : ndarray, shapes (n,) and (m,)
        Before any noise: the classes' names, or numbers.
    classes : tuple of str
        Sorted. Your own code gets each class as its position here. Empty if the target is a number.
    """

    train_rows: Ints
    test_rows: Ints
    train_labels: NDArray[Any]
    test_labels: NDArray[Any]
    classes: tuple[str, ...]

    def __str__(self) -> str:
        training = f"{counted(len(self.train_rows), 'training row')} ({_labels_in_brief(self.train_labels)})"
        return f"{training} and {counted(len(self.test_rows), 'test row')}"


@dataclass(frozen=True, eq=False, repr=False)
class NoiseResult(StageResult):
    """The training rows as the noise left them.

    Attributes
    ----------
    labels : ndarray, shape (n,)
        In the order of ``split.train_rows``.
    inputs : ndarray, shape (n, columns), or None
        Before imputing, encoding and scaling. None unless the model changes inputs.
    corrupted_rows : ndarray of int
    """

    labels: NDArray[Any]
    inputs: Floats | None
    corrupted_rows: Ints

    def __str__(self) -> str:
        if not len(self.corrupted_rows):
            return "changed no row"
        what = "labels" if self.inputs is None else "inputs"
        return f"changed the {what} of {counted(len(self.corrupted_rows), 'row')}: {_some(self.corrupted_rows)}"


@dataclass(frozen=True, eq=False, repr=False)
class SpaceResult(StageResult):
    """The prepared inputs, and the distances among them.

    Attributes
    ----------
    steps : tuple of str
        The scale, transform, distance and hubness reduction that made it.
    train_inputs, test_inputs : ndarray, shapes (n, p) and (m, p)
        SciPy matrices, if the dataset is too large to be dense. Under the filters `sample` and `clean`, only the
        training rows that those keep.
    """

    steps: tuple[str, ...]
    train_inputs: Floats
    test_inputs: Floats
    _space: Space

    @property
    def train_distances(self) -> Floats:
        """Shape (n, n), computed when first asked for."""
        return self._space.train

    @property
    def test_distances(self) -> Floats:
        """Shape (m, n), from the test rows to the training rows."""
        return self._space.test

    def __str__(self) -> str:
        return f"{counted(self.train_inputs.shape[1], 'input column')}; {', '.join(self.steps)}"


@dataclass(frozen=True, eq=False, repr=False)
class TuningResult(StageResult):
    """The choice of the inner cross-validation.

    Attributes
    ----------
    picked : dict
        By parameter, as in `sweep.tuned`.
    n_candidates : int
    """

    picked: dict[str, Any]
    n_candidates: int

    def __str__(self) -> str:
        picked = ", ".join(f"{name} = {value!r}" for name, value in self.picked.items())
        return f"picked {picked} among {counted(self.n_candidates, 'candidate')}"


@dataclass(frozen=True, eq=False, repr=False)
class SelectionResult(StageResult):
    """What a filter or a selector kept.

    Attributes
    ----------
    method : str
    rows : ndarray of int, shape (K,), or None
        None for generated points.
    inputs : ndarray, shape (K, p)
    labels : ndarray, shape (K,)
        After the noise and any correction.
    n_given : int
        The rows that it chose among.
    weights : ndarray, shape (K,), or None
    suspicion : ndarray, shape (n_given,), or None
    """

    method: str
    rows: Ints | None
    inputs: Floats
    labels: NDArray[Any]
    n_given: int
    weights: Floats | None
    suspicion: Floats | None

    def __str__(self) -> str:
        given, labels = counted(self.n_given, "row"), _labels_in_brief(self.labels)
        if self.rows is None:
            return f"{self.method} gave {counted(len(self.labels), 'generated point')} ({labels}) for {given}"
        if len(self.rows) == self.n_given:
            return f"kept all {given}" if self.method == "none" else f"{self.method} kept all {given}"
        return f"{self.method} kept {len(self.rows):,} of {given} ({labels}): {_some(self.rows)}"


@dataclass(frozen=True, eq=False, repr=False)
class LearnerResult(StageResult):
    """The predictions for the test rows.

    Attributes
    ----------
    method : str
    predictions : ndarray, shape (m,)
        In the order of ``split.test_rows``.
    class_scores : ndarray, shape (m, classes), or None
        With a column for each of ``split.classes``, if the learner gives any.
    estimator : object or None
        An outside estimator, fitted on ``selector.inputs`` and the classes' codes. None for a built-in learner.
    """

    method: str
    predictions: NDArray[Any]
    class_scores: Floats | None
    estimator: Any

    def __str__(self) -> str:
        return f"{self.method} predicted {_labels_in_brief(self.predictions)}"


@dataclass(frozen=True, eq=False, repr=False)
class CellResult:
    """Every stage's value in one cell, as `sweep.cell` returns them.

    Attributes
    ----------
    where : dict
        The cell's label on each of the five axes.
    split : SplitResult
        ``train_rows, test_rows, train_labels, test_labels, classes``
    noise : NoiseResult
        ``labels, inputs, corrupted_rows``
    tuning : TuningResult or None
        ``picked, n_candidates``. The later stages are those of the picked candidate.
    space : SpaceResult
        ``train_inputs, test_inputs, train_distances, test_distances, steps``
    filter : SelectionResult or None
        ``rows, inputs, labels, weights, suspicion``
    selector : SelectionResult
        The prototypes, likewise.
    learner : LearnerResult
        ``predictions, class_scores, estimator``
    scores : dict
        Every built-in metric that is defined for the cell, and its records.
    """

    where: dict[str, Any]
    split: SplitResult
    noise: NoiseResult
    tuning: TuningResult | None = field(default=None, kw_only=True)
    space: SpaceResult
    filter: SelectionResult | None = field(default=None, kw_only=True)
    selector: SelectionResult
    learner: LearnerResult
    scores: dict[str, float]

    def __repr__(self) -> str:
        values = {part.name: getattr(self, part.name) for part in fields(self)}
        return "\n".join(stage_in_words(name, value) for name, value in values.items() if value is not None)


def stage_in_words(name: str, value: Any) -> str:
    """One field of a `CellResult`, under its name."""
    text = str(value)
    if isinstance(value, dict):
        text = "  ".join(f"{key}={item:.6g}" if name == "scores" else f"{key}={item}" for key, item in value.items())
    lines = textwrap.wrap(text, _TEXT_WIDTH, break_long_words=False, break_on_hyphens=False)
    return name.ljust(_NAME_WIDTH) + f"\n{' ' * _NAME_WIDTH}".join(lines)
