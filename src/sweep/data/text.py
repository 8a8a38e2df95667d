"""Numbers and names as files spell them."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from sweep.methods.classes import find_class

ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(index|row|no\.?|nr\.?|#|unnamed: 0)$)|[a-z]I[Dd]$")
EXCERPT = 40  # characters of a file's text that a message quotes
_LARGEST_CODE = 1e15  # beyond it, two whole numbers may be one float
_LEAST_LETTERS = 8


def parse_number(text: str, decimal: str = ".") -> float:
    """NaN if the text is no number."""
    if "_" in text or (decimal == "," and "." in text):
        return math.nan
    try:
        return float(text.replace(decimal, ".").replace("−", "-"))
    except ValueError:
        return math.nan


def is_number(text: str) -> bool:
    """With either decimal mark."""
    return not math.isnan(parse_number(text, "," if "," in text else "."))


def is_numeric_code(text: str, decimal: str = ".") -> bool:
    """Whether a category's name is a number whose value identifies it."""
    return abs(parse_number(text, decimal)) < _LARGEST_CODE


def sorted_categories(names: Collection[str]) -> list[str]:
    """By value, if all are numbers."""
    return sorted(sorted(names), key=parse_number) if all(map(is_numeric_code, names)) else sorted(names)


def normalised(text: str) -> str:
    """In Unicode's composed form, with single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def caseless(name: str) -> str:
    return normalised(name).casefold()


def meaning(category: str) -> str | float:
    """What is left of a name without its spelling: case, spacing, width, and quotes or stops at its ends."""
    if is_numeric_code(category):
        return parse_number(category)
    bare = caseless(unicodedata.normalize("NFKC", category)).rstrip(".,;").strip("'\"")
    return parse_number(bare) if is_numeric_code(bare) else re.sub(r"(?<!\d) | (?!\d)", "", bare) or category


def class_meant(name: str, classes: Sequence[str]) -> int | None:
    """The position of the one class that another column means by this name."""
    if (position := find_class(classes, name)) is not None:
        return position
    alike = [i for i, other in enumerate(classes) if meaning(other) == meaning(name)]
    return alike[0] if len(alike) == 1 else None


def spellings(names: Iterable[str]) -> list[list[str]]:
    """The sets of several names with one meaning."""
    by_meaning = defaultdict(list)
    for name in names:
        by_meaning[meaning(name)].append(name)
    return [alike for alike in by_meaning.values() if len(alike) > 1]


def is_coded_by_spelling(names: Collection[str], variants: list[list[str]]) -> bool:
    """As the sections 1.1 and 1.10 are, the genotypes AA, Aa and aa, or an alphabet in both cases."""
    if any(len({name.rstrip(".") for name in alike if is_numeric_code(name)}) > 1 for alike in variants):
        return True
    are_short = all(len(name) <= 2 for alike in variants for name in alike)
    return are_short and (len(variants[0]) == len(names) or len(variants) >= _LEAST_LETTERS)
