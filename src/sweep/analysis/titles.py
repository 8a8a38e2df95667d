"""The readable names that a cube's specs give to its labels, for tables, figures and their sentences."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import xarray as xr

from sweep.spec.titles import titles_by_spec

TITLES_OF_SPEC = "titles_of_spec"  # the attribute for those of `--spec`
_TITLED_AXES = ("dataset", "algorithm", "noise")
_RATIO = r"\d+(?:\.\d+)?(?:e-\d+)?"
_ENTRANT = re.compile(rf"(.+)@({_RATIO})", re.DOTALL)
# What the reader is to type, or finds in a spec.
_TYPED = "|".join(
    [
        r'`[^`]*`|"[^"]*"',
        r"--where \w+=…, from .*",
        r"--(?:where|reference|reference-at|spec|metric|against|test) (?:'[^']*'|\S+)",
        r"(?<![^\s(])[^\s(/]+(?:/[^\s/]+){3,}",  # the address of a cell
    ]
)
# A label such as "test" or "none" is also a word. It names something only in a list, or after one of these.
_BEFORE_A_NAME = re.compile(
    r"(?:^|[:;,] |\(|\b(?:against|and|as|at|behind|[Ff]or|from|of|[Oo]n|or|than|to|under|with|without) )$"
)
_AFTER_A_NAME = re.compile(
    r"$|[:;,.)]| [(\d]| (?:against|and|are|at|by|for|has|holds?|in|is|on|or|share|stands|under|with)\b"
)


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

    def in_sentence(self, text: str) -> str:
        """A note that was written with labels, with titles in their place. What is to be typed stays as it is."""
        return self._names.sub(self._replacement, text) if self else text

    def named_in(self, text: str) -> list[str]:
        """The names that `in_sentence` replaces."""
        found = self._names.finditer(text) if self else ()
        return [match[0] for match in found if self._replacement(match) != match[0]]

    @cached_property
    def _names(self) -> re.Pattern[str]:
        # Labels without a title are matched too, so that "wine" is not found within "wine red".
        labels = "|".join(map(re.escape, sorted(self.labels, key=len, reverse=True)))
        return re.compile(rf"{_TYPED}|(?<![\w=@./-])(?P<name>(?:{labels})(?:@{_RATIO})?)(?![\w=@/-]|\.\w)")

    def _replacement(self, match: re.Match[str]) -> str:
        name, text = match["name"], match.string
        if name is None:
            return match[0]
        in_place = _BEFORE_A_NAME.search(text, 0, match.start()) and _AFTER_A_NAME.match(text, match.end())
        is_word = name.isalpha() or name.replace(".", "").isdigit()
        return self(name) if in_place or not is_word else name


def titles_of(cube: xr.Dataset) -> Titles:
    """The `[titles]` of each spec as it last ran, of which a later run's win, and last those of `--spec`.

    Where two labels of one axis would be shown alike, each title is followed by its label in brackets.
    """
    tables = [*titles_by_spec(cube.attrs.get("runs", ())).values(), cube.attrs.get(TITLES_OF_SPEC, {})]
    if not (given := {label: title.strip() for table in tables for label, title in table.items()}):
        return Titles()
    axes = [[entry["label"] for entry in cube.attrs["labels"][axis]] for axis in _TITLED_AXES]
    by_label = {}
    for labels in axes:
        uses = Counter(given.get(label, label) for label in labels)
        for label in labels:
            if (title := given.get(label, label)) != label:
                by_label[label] = title if uses[title] == 1 else f"{title} ({label})"
    return Titles(by_label, frozenset(label for labels in axes for label in labels))
