"""What reading a dataset may find. There are three kinds of finding, which readers and rules emit alike.

One reading is plainly right. Take it, and say so in one line, with the keys that undo it:

    taken(f"{table.place(row)} repeats the header, and is left out", undo={"key": value})

Two readings give different results. Ask, and go on reading in either way, so that one error lists all questions:

    ask(
        f"{column.where} holds -999, far from its other values",
        Reading("If it marks a gap", {"missing_values": ["-999"]}),  # `sweep init` writes the first reading
        Reading("If it is a value", {"keep": [column.name]}),
    )

Do not ask once the source has the keys of any reading. A key is a field of `Source`, with its value as a spec has it;
a list adds to the source's own. Where reading cannot go on, raise any `InputError` after asking.

The result is right, and the study may be unwise. The cube stores the remark, and tables and the report show it once,
after the dataset's name. So it names no file. `sweep init` writes the keys of its `advice`, if it has any:

    remark("'low' and 'high' together give the target")
    remark("the input 'day' looks like dates", advice={"drop": ["day"]})

Any other label of the cube takes remarks too: pass them to `_label` in `grid.py`. They outdate no cell.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, NamedTuple

from sweep.data.dataset import ColumnMark, Source
from sweep.errors import InputError, quoted, warn

Keys = Mapping[str, Any]


class Reading(NamedTuple):
    condition: str  # "If it is ...". Without keys, the whole advice: "If it is ..., mend the file"
    keys: Keys = MappingProxyType({})


class Question(NamedTuple):
    cause: str  # a sentence without its full stop
    readings: tuple[Reading, ...]

    def worded(self, source: Source | None) -> str:
        lines = [f"{self.cause}."]
        for condition, keys in self.readings:
            lines.append(f"  {condition}, set {assignments(_added(source, keys))}." if keys else f"  {condition}.")
        return "\n".join(lines)


class Undecided(InputError):
    """Questions that the spec must answer."""

    def __init__(self, message: str, questions: Iterable[Question] = ()) -> None:
        super().__init__(message)
        self.questions = list(questions)


@dataclass
class Findings:
    source: Source
    questions: list[Question] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    advice: list[Question] = field(default_factory=list)  # which stops nothing, and which `sweep init` follows
    corrections: list[str] = field(default_factory=list)


_current: ContextVar[Findings | None] = ContextVar("findings", default=None)


def taken(text: str, undo: Keys | None = None) -> None:
    found = _current.get()
    if undo:
        text = f"{text}. To undo that, set {assignments(_added(found.source if found else None, undo))}"
        corrected(text)
    warn(f"{text}.")


def corrected(text: str) -> None:
    """A reading that is said only to explain why a cube holds another fingerprint."""
    if (found := _current.get()) and text not in found.corrections:
        found.corrections.append(text)


def ask(cause: str, *readings: Reading) -> None:
    question = Question(cause, readings)
    if (found := _current.get()) is None:
        raise Undecided(question.worded(None), [question])
    if question not in found.questions:
        found.questions.append(question)


def remark(text: str, advice: Keys | None = None) -> None:
    if (found := _current.get()) is None:
        warn(f"{text}.")
    elif f"{text}." not in found.remarks:
        found.remarks.append(f"{text}.")
        remedy = f" To mend that, set {assignments(_added(found.source, advice))}." if advice else ""
        warn(f"{found.source.name}: {text}.{remedy}")
        if advice:
            found.advice.append(Question(text, (Reading("To mend that", advice),)))


@contextmanager
def collected(source: Source) -> Iterator[Findings]:
    """Ends in `Undecided` if anything was asked. An error that follows a question may come of it, so it goes last."""
    outer, after = _current.get(), []
    found = Findings(source, advice=outer.advice if outer else [])
    token = _current.set(found)
    try:
        yield found
    except InputError as error:
        if not found.questions:
            raise
        after.append(str(error))
    finally:
        _current.reset(token)
    if found.questions:
        raise Undecided("\n".join([*(one.worded(source) for one in found.questions), *after]), found.questions)


def answered(source: Source, keys: Keys) -> Source:
    return replace(source, **_added(source, keys))


def _added(source: Source | None, keys: Keys) -> dict[str, Any]:
    """With each list after the values that the source has."""
    return {
        key: tuple(dict.fromkeys([*(getattr(source, key, None) or ()), *value])) if isinstance(value, list) else value
        for key, value in keys.items()
    }


def assignments(keys: Keys) -> str:
    return " and ".join(f"{key} = {toml_value(value)}" for key, value in keys.items())


def toml_value(value: Any) -> str:
    if isinstance(value, ColumnMark):
        return f"{{ {quoted(value.column)} = {quoted(value.mark)} }}"
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(toml_value, value))}]"
    return str(value).lower() if isinstance(value, int) else quoted(str(value))
