"""The two numberings of classes.

Built-in methods number them by first appearance in the training rows, so that neither their names nor the test labels
sway a result. Users' code and the cube number them in the dataset's sorted order, which is the same in every split.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from sweep.arrays import Ints, Labels


@dataclass(frozen=True)
class Classes:
    """Both are empty if the target is a number, and labels then pass unchanged."""

    names: tuple[str, ...] = ()  # of the dataset's classes, sorted
    dataset_codes: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # for each code of the split

    @classmethod
    def numbered(cls, n_classes: int) -> "Classes":
        """For labels that are codes already."""
        return cls(tuple(map(str, range(n_classes))), np.arange(n_classes))

    def to_dataset(self, labels: Labels) -> Labels:
        return self.dataset_codes[labels] if self.names else labels.copy()

    def to_split(self, labels: Labels) -> Labels:
        if not self.names:
            return labels
        split_codes = np.full(len(self.names), -1)
        split_codes[self.dataset_codes] = np.arange(len(self.dataset_codes))
        if (split_codes[labels] < 0).any():
            name = self.names[labels[split_codes[labels].argmin()]]
            raise ValueError(f"returned the class {name!r}, which no training row of this split has")
        return np.asarray(split_codes[labels])


NO_CLASSES = Classes()


def find_class(names: Sequence[str], label: object) -> int | None:
    """The position of the class that a spec means by this, or None if it is none of them or could be several."""
    if str(label) in names:
        return names.index(str(label))
    # The keys of a TOML table are text, and a file may spell the class 1 as 1.0 or True.
    equal = [code for code, name in enumerate(names) if _as_number(name) == _as_number(str(label))]
    return equal[0] if len(equal) == 1 else None


def _as_number(text: str) -> float:
    """NaN, which equals nothing, for a word."""
    try:
        return float({"false": "0", "true": "1"}.get(text.lower(), text))
    except ValueError:
        return float("nan")
