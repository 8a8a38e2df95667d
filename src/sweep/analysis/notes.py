"""The sentences under a table. Each is a template in which the labels are marked, so that titles can take their place.

A program gets the labels and a reader the titles. What the user is to type, such as `--reference knn`, is not marked.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from numpy.typing import NDArray

from sweep.cell_table.table import Cells
from sweep.errors import InputError, counted, listing

# Unicode keeps these two for a program's own use, so they are in no label.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_MARKED = re.compile(f"{_OPEN}(.*?){_CLOSE}", re.DOTALL)
_SENTENCE = re.compile(f"(?:{_OPEN}.*?{_CLOSE}|`[^`]*`|.)+?(?:(?<=[.])(?= )|$)", re.DOTALL)
_TYPED = re.compile(r"`| --(?!keep-results accepted)\w")
_ENTRANT = re.compile(r"(.+)@\d+(?:\.\d+)?(?:e-\d+)?", re.DOTALL)


def named(label: object) -> str:
    """A dataset, algorithm or noise setting, to be put into a template."""
    return f"{_OPEN}{label}{_CLOSE}"


def names(labels: Iterable[object], most: int = 30) -> str:
    """Several labels, each once, to be put into a template."""
    return listing(map(named, dict.fromkeys(labels)), most)


def places_of(pairs: Iterable[tuple[str, str]], most: int) -> str:
    """From pairs of an algorithm and a dataset, such as "a on x, y; b on x"."""
    datasets: dict[str, list[str]] = {}
    for algorithm, dataset in pairs:
        datasets.setdefault(algorithm, []).append(dataset)
    return "; ".join(f"{named(algorithm)} on {names(own, most)}" for algorithm, own in datasets.items())


def split_count(n: NDArray[Any]) -> str:
    return f"{n.min()} to {n.max()} splits" if len(set(n)) > 1 else counted(int(n.max(initial=0)), "split")


def filled(template: str, name_of: Callable[[str], str] = str) -> str:
    """The finished sentence, by default with the labels themselves."""
    return _MARKED.sub(lambda marked: name_of(marked[1]), template)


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


@dataclass(frozen=True)
class Note:
    """A note or a warning. A report folds the remarks away, and says the "gap"s and what is "stored" once, at its top.

    A "caution" limits what a table shows, as does an "omission" of some labels. A "gap"
    follows from cells that are failed, pending or skipped. A remark that is "stored" with the cube is on its data.
    """

    template: str
    kind: Literal["remark", "caution", "omission", "gap", "stored"] = "remark"

    @property
    def text(self) -> str:
        return filled(self.template)


def caution(clause: str) -> Note:
    return Note(clause[0].upper() + clause[1:], "caution")


def gap(clause: str) -> Note:
    return replace(caution(clause), kind="gap")


def omission(reason: str, what: str) -> Note:
    return Note(f"Left out, {reason}: {what}.", "omission")


def without_advice(template: str) -> str:
    """Without the sentences on what to type, for a reader who has a page or a paper and no shell."""
    return "".join(one for one in _SENTENCE.findall(template) if not _TYPED.search(_MARKED.sub("", one))).strip()


def texts(notes: Iterable[Note]) -> list[str]:
    return [note.text for note in notes]


class NoTable(InputError):
    """The cells do not allow a table. A report shows the `notes` in its place, with titles."""

    def __init__(self, *sentences: str | Note) -> None:
        notes = dict.fromkeys(one if isinstance(one, Note) else Note(one) for one in sentences)
        super().__init__(" ".join(texts(notes)))
        self.notes = list(notes)
