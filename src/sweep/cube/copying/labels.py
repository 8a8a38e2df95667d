"""The labels of a copy: those of its sources, each of which must mean one thing."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from sweep.cube.copying.source import SourceCube
from sweep.cube.matching import (
    COLUMN_NAMES,
    GLOBAL_VARIABLE,
    Change,
    Difference,
    configuration_in_words,
    is_correction,
    is_of_code,
    redefined_objects,
    task_of,
    with_diagnostics_of,
    with_remarks,
)
from sweep.errors import InputError, listing
from sweep.methods.outside.opened import FILE, WRITTEN, written_in
from sweep.methods.outside.process_state import CONFIGURATION
from sweep.schema import DIMENSIONS, KeptChange, Label, Status

# The keys of a dataset that are joined or chosen, since they may differ among cubes of the same data.
_FOLDS, _HUBNESS_K, _DIAGNOSTICS = "given_folds", "hubness_k", "diagnostics"
_MOST_CONFLICTS_SHOWN = 20

_BySource = list[tuple[SourceCube, Any]]


class _Use(NamedTuple):
    """A label, or the protocol, as one source has it."""

    source: SourceCube
    label: Any


class _Conflict(NamedTuple):
    difference: Difference
    others: tuple[SourceCube, ...]  # the sources that differ from the one with the latest run


@dataclass(frozen=True)
class JoinedLabels:
    protocol: dict[str, Any]
    labels: dict[str, list[Label]]
    kept: list[KeptChange]


def join_labels(sources: list[SourceCube], keep_results: bool = False) -> JoinedLabels:
    """The labels of the chosen cells, in order of first appearance. Raises InputError if one means two things."""
    uses: dict[str, dict[Any, list[_Use]]] = {dimension: {} for dimension in DIMENSIONS}
    for source in sources:
        for dimension in DIMENSIONS:
            for label in source.chosen_labels(dimension):
                uses[dimension].setdefault(label["label"], []).append(_Use(source, label))
    protocols = [_Use(source, source.manifest.protocol) for source in sources]
    of_protocol = [*_definition_conflicts(protocols), *_revision_conflicts(None, protocols)]
    if texts := [conflict.difference.text for conflict in of_protocol if not conflict.difference.is_code]:
        raise InputError(
            f"These cubes cannot be merged, since their split labels stand for different rows: {'; '.join(texts)}."
            "\nRun one of the specs again with the other's settings."
        )
    changes: dict[tuple[str | None, _Conflict], Change] = {
        (None, conflict): Change(conflict.difference, None) for conflict in of_protocol
    }
    labels: dict[str, list[Label]] = {dimension: [] for dimension in DIMENSIONS}
    for dimension in DIMENSIONS:
        for name, of_label in uses[dimension].items():
            for conflict in dict.fromkeys(_conflicts(dimension, of_label, set(uses["split"]))):
                changes.setdefault((dimension, conflict), Change(conflict.difference, dimension)).labels.append(name)
            labels[dimension].append(_joined_label(dimension, of_label))
    if refused := [change for change in changes.values() if not (keep_results and change.difference.is_code)]:
        raise _refusal(refused)
    kept = [
        change.as_kept([run for source in conflict.others for run in source.manifest.runs])
        for (_, conflict), change in changes.items()
    ]
    return JoinedLabels(sources[0].manifest.protocol | {"revisions": _joined_revisions(None, protocols)}, labels, kept)


def _refusal(changes: list[Change]) -> InputError:
    lines = [f"  - {change}" for change in changes]
    if len(lines) > _MOST_CONFLICTS_SHOWN:
        lines[_MOST_CONFLICTS_SHOWN:] = [f"  - and {len(lines) - _MOST_CONFLICTS_SHOWN:,} more"]
    lines.append("Bring one cube up to date with `sweep run SPEC --recompute`.")
    if (first := changes[0]).axis:
        lines.append(f"Or leave the label out, as with --where {shlex.quote(f'{first.axis}!={first.labels[0]}')}.")
    if all(change.difference.is_code for change in changes):
        lines.append("If the difference is harmless, add --keep-results (in Python, keep_results=True).")
    return InputError("\n".join(["These cubes cannot be merged, since a label means two things:", *lines]))


def _conflicts(dimension: str, uses: list[_Use], splits: set[str]) -> Iterator[_Conflict]:
    if len(uses) == 1:
        return
    yield from _definition_conflicts(uses)
    for fold in sorted(splits) if dimension == "dataset" else ():
        if differing := _two_values([(use.source, _folds(use)[fold]) for use in uses if fold in _folds(use)]):
            yield _Conflict(Difference(f"the files of {fold} differ {_between(differing)}"), ())
    yield from _revision_conflicts(dimension, uses)


def _definition_conflicts(uses: list[_Use]) -> Iterator[_Conflict]:
    keys = dict.fromkeys(key for use in uses for key in use.label["definition"] if key not in (_FOLDS, _HUBNESS_K))
    found = {key: [(use.source, use.label["definition"].get(key)) for use in uses] for key in keys}
    if differing := _two_values(found.pop("fingerprint", [])):
        yield _Conflict(Difference(f"its data differ {_between(differing)} (another fingerprint)"), ())
        found.pop("classes", None)  # which the fingerprint covers
    for key, by_source in found.items():
        first = by_source[0]
        for other in (pair for pair in by_source if pair[1] != first[1]):
            if objects := redefined_objects(first[1], other[1]):
                text = f"the definition of {listing(objects)} differs {_between([first, other])}"
            else:
                shown = (
                    f"{'not set' if value is None else json.dumps(value, ensure_ascii=False)} in {source.name}"
                    for source, value in (first, other)
                )
                text = f"{key} is {' and '.join(shown)}"
            yield _Conflict(Difference(text, is_code=bool(objects)), _unlike_latest(by_source))


def _revision_conflicts(dimension: str | None, uses: list[_Use]) -> Iterator[_Conflict]:
    for name, by_source in _revisions_in_use(dimension, uses).items():
        if name == _DIAGNOSTICS or WRITTEN in dict(by_source).values() or not (differing := _two_values(by_source)):
            continue
        if name.startswith(COLUMN_NAMES):
            text = f"{name} differ {_between(differing)}"
        elif name.startswith(CONFIGURATION):
            values = (f"{configuration_in_words(value)} in {source.name}" for source, value in differing)
            text = f"{name.rpartition(' for ')[0]} is {' and '.join(values)}"
        elif name.startswith((GLOBAL_VARIABLE, FILE)):
            text = f"{name} differs {_between(differing)}"
        else:
            revisions = " and ".join(f"{revision} in {source.name}" for source, revision in differing)
            text = f"the code of {name} differs (revision {revisions})"
        yield _Conflict(Difference(text, is_of_code(name, uses[0].label), task_of(name)), _unlike_latest(by_source))


def _latest(by_source: _BySource) -> Any:
    """The value in the source with the latest run, which the copy takes."""
    return max(by_source, key=lambda pair: pair[0].manifest.runs[-1]["started"])[1]


def _unlike_latest(by_source: _BySource) -> tuple[SourceCube, ...]:
    return tuple(source for source, value in by_source if value != _latest(by_source))


def _joined_revisions(dimension: str | None, uses: list[_Use]) -> dict[str, Any]:
    in_use = _revisions_in_use(dimension, uses)
    written = dict.fromkeys(written_in(use.label["revisions"] for use in uses), WRITTEN)
    return (
        _all_revisions(uses) | {name: _latest(by_source) for name, by_source in in_use.items() if by_source} | written
    )


def _revisions_in_use(dimension: str | None, uses: list[_Use]) -> dict[str, _BySource]:
    """Each revision, in the sources that have a chosen cell for which it holds.

    One that an earlier version did not record is left out, as it is by a run. An absent correction is revision 1.
    """

    @cache
    def datasets(i: int) -> list[Label]:
        source, label = uses[i]
        return source.datasets_with(dimension, label["label"]) if dimension else source.chosen_labels("dataset")

    def holds(name: str, i: int) -> bool:
        if is_correction(name):
            return any(task_of(name) in (None, dataset["coordinates"]["task"]) for dataset in datasets(i))
        if name not in uses[i].label["revisions"]:
            return False
        return not name.startswith(COLUMN_NAMES) or any(name == COLUMN_NAMES + data["label"] for data in datasets(i))

    return {
        name: [(source, label["revisions"].get(name, 1)) for i, (source, label) in enumerate(uses) if holds(name, i)]
        for name in _all_revisions(uses)
    }


def _two_values(by_source: _BySource) -> _BySource:
    """The first and the next one that differs from it. Empty if all agree."""
    others = [pair for pair in by_source if pair[1] != by_source[0][1]]
    return [by_source[0], others[0]] if others else []


def _between(differing: _BySource) -> str:
    return f"between {differing[0][0].name} and {differing[1][0].name}"


def _all_revisions(uses: list[_Use]) -> dict[str, Any]:
    return {name: revision for use in uses for name, revision in use.label["revisions"].items()}


def _folds(use: _Use) -> dict[str, str]:
    return dict(use.label["definition"].get(_FOLDS, {}))


def _joined_label(dimension: str, uses: list[_Use]) -> Label:
    # A later version may give a label more coordinates.
    label: Label = _latest(list(uses)).copy()
    if len(uses) == 1:
        return label
    label["revisions"] = _joined_revisions(dimension, uses)
    if dimension != "dataset":
        return with_remarks(label, [text for use in uses for text in use.label.get("remarks", ())])
    if folds := {fold: fingerprint for use in reversed(uses) for fold, fingerprint in _folds(use).items()}:
        label["definition"] = label["definition"] | {_FOLDS: dict(sorted(folds.items()))}
    return with_diagnostics_of(max(uses, key=_claim_to_diagnostics).label, label)


def _claim_to_diagnostics(use: _Use) -> tuple[bool, bool]:
    """The first source that has diagnostics of a dataset decides their k, or else the first that has a k."""
    k, position = use.label["coordinates"].get(_HUBNESS_K), use.source.manifest.labels["dataset"].index(use.label)
    has_done_cells = (use.source.chosen[position] & (use.source.status[position] == Status.DONE)).any()
    return bool(k and has_done_cells), k is not None
