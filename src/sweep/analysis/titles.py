"""The readable names that a cube's specs give to its labels, for tables, figures and their sentences."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from sweep.analysis.notes import filled
from sweep.cell_table.table import Cells

_ENTRANT = re.compile(r"(.+)@\d+(?:\.\d+)?(?:e-\d+)?", re.DOTALL)


@dataclass(frozen=True)
class Titles:
    """`titles(label)` is what a reader sees for a label: its title, or else the label itself."""

    by_label: dict[str, str] = field(default_factory=dict)  # only those that have a title
    labels: frozenset[str] = frozenset()  # of the cube's datasets, algorithms and noise settings

    def __bool__(self) -> bool:
        return bool(self.by_label)

    def __call__(self, name: str) -> str:
        """`name` is a label, or an algorithm at one ratio: `knn-pam@0.1` becomes "PAM @ 0.1"."""
        label = self._label_in(name)
        if label not in self.by_label:
            return name
        return self.by_label[label] + name[len(label) :].replace("@", " @ ")

    def _label_in(self, name: str) -> str:
        entrant = None if name in self.labels else _ENTRANT.fullmatch(name)
        return entrant[1] if entrant else name

    def key(self, names: Iterable[str]) -> str:
        """A sentence that gives the label behind each title of these names. Empty if none has a title."""
        labels = dict.fromkeys(map(self._label_in, names))
        pairs = [f'{label} for "{self.by_label[label]}"' for label in labels if label in self.by_label]
        return f"Labels to type: {', '.join(pairs)}." if pairs else ""

    def in_sentence(self, template: str) -> str:
        return filled(template, self)


def titles_of(cells: Cells) -> Titles:
    described = (cells.attrs["labels"][axis] for axis in ("dataset", "algorithm", "noise") if cells.titles)
    return Titles(cells.titles, frozenset(entry["label"] for labels in described for entry in labels))
