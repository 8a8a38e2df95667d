"""The labels of a copy: those of its sources, each of which must mean one thing."""

import json
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from sweep.cube.copying.source import SourceCube
from sweep.cube.matching import is_correction, with_diagnostics_of
from sweep.errors import InputError, listing
from sweep.schema import DIMENSIONS, Label

# The keys of a dataset that are joined or chosen, since they may differ among cubes of the same data.
_FOLDS, _HUBNESS_K, _DIAGNOSTICS = "given_folds", "hubness_k", "diagnostics"
_MOST_CONFLICTS_SHOWN = 20


class _Use(NamedTuple):
    """A label, or the protocol, as one source has it."""

    source: SourceCube
    label: Any


@dataclass(frozen=True)
class JoinedLabels:
    protocol: dict[str, Any]
    labels: dict[str, list[Label]]


def join_labels(sources: list[SourceCube]) -> JoinedLabels:
    """The labels of the chosen cells, in order of first appearance. Raises InputError if one means two things."""
    uses: dict[str, dict[Any, list[_Use]]] = {dimension: {} for dimension in DIMENSIONS}
    for source in sources:
        for dimension in DIMENSIONS:
            for label in source.chosen_labels(dimension):
                uses[dimension].setdefault(label["label"], []).append(_Use(source, label))
    protocols = [_Use(source, source.manifest.protocol) for source in sources]
    of_protocol = "; ".join([*_definition_conflicts(protocols), *_revision_conflicts(protocols)])
    if of_protocol:
        raise InputError(
            f"These cubes cannot be merged, since their split labels stand for different rows or scores: {of_protocol}."
            "\nRun one of the specs again with the other's settings."
        )
    labels: dict[str, list[Label]] = {dimension: [] for dimension in DIMENSIONS}
    subjects: dict[str, list[str]] = {}
    for dimension in DIMENSIONS:
        for name, of_label in uses[dimension].items():
            if conflicts := "; ".join(_conflicts(dimension, of_label, set(uses["split"]))):
                subjects.setdefault(conflicts, []).append(f"{dimension} {name}")
            labels[dimension].append(_joined_label(dimension, of_label))
    if subjects:
        raise _refusal(subjects)
    return JoinedLabels(sources[0].manifest.protocol | {"revisions": _all_revisions(protocols)}, labels)


def _refusal(subjects: Mapping[str, list[str]]) -> InputError:
    lines = [f"\n  - {listing(names, 5)}: {conflicts}" for conflicts, names in subjects.items()]
    if len(lines) > _MOST_CONFLICTS_SHOWN:
        lines[_MOST_CONFLICTS_SHOWN:] = [f"\n  - and {len(lines) - _MOST_CONFLICTS_SHOWN:,} more"]
    dimension, _, name = next(iter(subjects.values()))[0].partition(" ")
    return InputError(
        f"These cubes cannot be merged, since a label means two things:{''.join(lines)}\n"
        f"Leave it out, as with --where {shlex.quote(f'{dimension}!={name}')}, "
        "or bring one cube up to date with `sweep run SPEC --recompute`."
    )


def _conflicts(dimension: str, uses: list[_Use], splits: set[str]) -> Iterator[str]:
    if len(uses) == 1:
        return
    yield from _definition_conflicts(uses)
    for fold in sorted(splits) if dimension == "dataset" else ():
        if differing := _two_values([(use.source, _folds(use)[fold]) for use in uses if fold in _folds(use)]):
            yield f"the files of {fold} differ between {differing[0][0].name} and {differing[1][0].name}"
    yield from _revision_conflicts(uses)
    for name, by_source in _corrections(dimension, uses).items():
        if differing := _two_values(by_source):
            yield _other_code(name, differing)


def _definition_conflicts(uses: list[_Use]) -> Iterator[str]:
    keys = dict.fromkeys(key for use in uses for key in use.label["definition"] if key not in (_FOLDS, _HUBNESS_K))
    found = {key: _two_values([(use.source, use.label["definition"].get(key)) for use in uses]) for key in keys}
    if differing := found.pop("fingerprint", None):
        yield f"its data differ between {differing[0][0].name} and {differing[1][0].name} (another fingerprint)"
        found.pop("classes", None)  # which the fingerprint covers
    for key, differing in found.items():
        if differing:
            shown = [
                f"{'not set' if value is None else json.dumps(value, ensure_ascii=False)} in {source.name}"
                for source, value in differing
            ]
            yield f"{key} is {' and '.join(shown)}"


def _revision_conflicts(uses: list[_Use]) -> Iterator[str]:
    """A revision that an earlier version did not record is taken to be the same, as it is by a run."""
    for name in _all_revisions(uses):
        recorded = [(use.source, use.label["revisions"][name]) for use in uses if name in use.label["revisions"]]
        if name != _DIAGNOSTICS and not is_correction(name) and (differing := _two_values(recorded)):
            yield _other_code(name, differing)


def _corrections(dimension: str, uses: list[_Use]) -> dict[str, list[tuple[SourceCube, Any]]]:
    """The revisions for one task, in the sources that have cells of that task. An absent one is 1."""
    return {
        name: [
            (source, label["revisions"].get(name, 1))
            for source, label in uses
            if name.rpartition(" for ")[2] in source.tasks_of(dimension, label["label"])
        ]
        for name in filter(is_correction, _all_revisions(uses))
    }


def _two_values(by_source: list[tuple[SourceCube, Any]]) -> list[tuple[SourceCube, Any]]:
    """The first and the next one that differs from it. Empty if all agree."""
    others = [pair for pair in by_source if pair[1] != by_source[0][1]]
    return [by_source[0], others[0]] if others else []


def _other_code(name: str, differing: list[tuple[SourceCube, Any]]) -> str:
    revisions = " and ".join(f"{revision} in {source.name}" for source, revision in differing)
    return f"the code of {name} differs (revision {revisions})"


def _all_revisions(uses: list[_Use]) -> dict[str, Any]:
    return {name: revision for use in uses for name, revision in use.label["revisions"].items()}


def _folds(use: _Use) -> dict[str, str]:
    return dict(use.label["definition"].get(_FOLDS, {}))


def _joined_label(dimension: str, uses: list[_Use]) -> Label:
    # A later version may give a label more coordinates.
    label: Label = max(uses, key=lambda use: use.source.manifest.runs[-1]["started"]).label.copy()
    if len(uses) == 1:
        return label
    label["revisions"] = _all_revisions(uses)
    for name, by_source in _corrections(dimension, uses).items():
        if by_source:
            label["revisions"][name] = by_source[0][1]
    if dimension != "dataset":
        return label
    if folds := {fold: fingerprint for use in reversed(uses) for fold, fingerprint in _folds(use).items()}:
        label["definition"] = label["definition"] | {_FOLDS: dict(sorted(folds.items()))}
    # The first source that has diagnostics decides their k, or else the first that knows of them.
    ks = [use.label["coordinates"].get(_HUBNESS_K) for use in uses]
    deciding = min(range(len(uses)), key=lambda i: (not ks[i], ks[i] is None))
    return with_diagnostics_of(uses[deciding].label, label)
