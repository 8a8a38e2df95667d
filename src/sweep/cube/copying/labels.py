"""The labels of a copy: those of its sources, each of which must mean one thing."""

import json
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from sweep.cube.copying.source import SourceCube
from sweep.cube.matching import COLUMN_NAMES, GLOBAL_VARIABLE, is_correction, redefined_objects, with_diagnostics_of
from sweep.errors import InputError, listing
from sweep.schema import DIMENSIONS, Label, Status

# The keys of a dataset that are joined or chosen, since they may differ among cubes of the same data.
_FOLDS, _HUBNESS_K, _DIAGNOSTICS = "given_folds", "hubness_k", "diagnostics"
_MOST_CONFLICTS_SHOWN = 20

_BySource = list[tuple[SourceCube, Any]]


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
    of_protocol = "; ".join([*_definition_conflicts(protocols), *_revision_conflicts("protocol", protocols)])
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
            yield f"the files of {fold} differ {_between(differing)}"
    yield from _revision_conflicts(dimension, uses)


def _definition_conflicts(uses: list[_Use]) -> Iterator[str]:
    keys = dict.fromkeys(key for use in uses for key in use.label["definition"] if key not in (_FOLDS, _HUBNESS_K))
    found = {key: _two_values([(use.source, use.label["definition"].get(key)) for use in uses]) for key in keys}
    if differing := found.pop("fingerprint", None):
        yield f"its data differ {_between(differing)} (another fingerprint)"
        found.pop("classes", None)  # which the fingerprint covers
    for key, differing in found.items():
        if not differing:
            continue
        if objects := redefined_objects(differing[0][1], differing[1][1]):
            yield f"the definition of {listing(objects)} differs {_between(differing)}"
        else:
            shown = (
                f"{'not set' if value is None else json.dumps(value, ensure_ascii=False)} in {source.name}"
                for source, value in differing
            )
            yield f"{key} is {' and '.join(shown)}"


def _revision_conflicts(dimension: str, uses: list[_Use]) -> Iterator[str]:
    for name, by_source in _revisions_in_use(dimension, uses).items():
        if name == _DIAGNOSTICS or not (differing := _two_values(by_source)):
            continue
        if name.startswith(COLUMN_NAMES):
            yield f"{name} differ {_between(differing)}"
        elif name.startswith(GLOBAL_VARIABLE):
            yield f"{name} differs {_between(differing)}"
        else:
            revisions = " and ".join(f"{revision} in {source.name}" for source, revision in differing)
            yield f"the code of {name} differs (revision {revisions})"


def _revisions_in_use(dimension: str, uses: list[_Use]) -> dict[str, _BySource]:
    """Each revision, in the sources that have a chosen cell for which it holds.

    One that an earlier version did not record is left out, as it is by a run. An absent correction is revision 1.
    """

    @cache
    def datasets(i: int) -> list[Label]:
        return uses[i].source.datasets_with(dimension, uses[i].label["label"])

    def holds(name: str, i: int) -> bool:
        if is_correction(name):
            return any(name.endswith(f" for {dataset['coordinates']['task']}") for dataset in datasets(i))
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
    label: Label = max(uses, key=lambda use: use.source.manifest.runs[-1]["started"]).label.copy()
    if len(uses) == 1:
        return label
    label["revisions"] = _all_revisions(uses)
    for name, by_source in _revisions_in_use(dimension, uses).items():
        if by_source:
            label["revisions"][name] = by_source[0][1]
    if dimension != "dataset":
        return label
    if folds := {fold: fingerprint for use in reversed(uses) for fold, fingerprint in _folds(use).items()}:
        label["definition"] = label["definition"] | {_FOLDS: dict(sorted(folds.items()))}
    return with_diagnostics_of(max(uses, key=_claim_to_diagnostics).label, label)


def _claim_to_diagnostics(use: _Use) -> tuple[bool, bool]:
    """The first source that has diagnostics of a dataset decides their k, or else the first that has a k."""
    k, position = use.label["coordinates"].get(_HUBNESS_K), use.source.manifest.labels["dataset"].index(use.label)
    has_done_cells = (use.source.chosen[position] & (use.source.status[position] == Status.DONE)).any()
    return bool(k and has_done_cells), k is not None
