"""The sentences under a table. Each is a template in which the labels are marked, so that titles can take their place.

A program gets the labels and a reader the titles. What the user is to type, such as `--reference knn`, is not marked.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from sweep.errors import InputError, listing

# Unicode keeps these two for a program's own use, so they are in no label.
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"
_MARKED = re.compile(f"{_OPEN}(.*?){_CLOSE}", re.DOTALL)


def named(label: object) -> str:
    """A dataset, algorithm or noise setting, to be put into a template."""
    return f"{_OPEN}{label}{_CLOSE}"


def names(labels: Iterable[object], most: int = 30) -> str:
    """Several labels, each once, to be put into a template."""
    return listing(map(named, dict.fromkeys(labels)), most)


def filled(template: str, name_of: Callable[[str], str] = str) -> str:
    """The finished sentence, by default with the labels themselves."""
    return _MARKED.sub(lambda marked: name_of(marked[1]), template)


@dataclass(frozen=True)
class Note:
    """A note or a warning. A report repeats all but the remarks among its findings.

    A "caution" limits what a table shows, though its cells are done. Two are told apart: noise settings are
    "unpaired" if they have no counterpart, and a test is "powerless" if it could find no gap, however large.
    """

    template: str
    kind: Literal["remark", "caution", "unpaired", "powerless"] = "remark"
    clause: str = ""  # the template as it reads inside another sentence
    omitted: str = ""  # why and what, if the note is about something left out

    @property
    def text(self) -> str:
        return filled(self.template)


def caution(clause: str) -> Note:
    return Note(clause[0].upper() + clause[1:], "caution", clause)


def omission(reason: str, what: str) -> Note:
    omitted = f"{reason}: {what}."
    return replace(caution(f"left out, {omitted}"), omitted=omitted)


def texts(notes: Iterable[Note]) -> list[str]:
    return [note.text for note in notes]


class NoTable(InputError):
    """The cells do not allow a table. A report shows the reason in its place, with titles."""

    def __init__(self, *sentences: str | Note) -> None:
        templates = (one.template if isinstance(one, Note) else one for one in sentences)
        self.template = " ".join(dict.fromkeys(templates))
        super().__init__(filled(self.template))
