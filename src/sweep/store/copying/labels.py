"""The labels of a copy: each as the source that ran last has it. The others are matched with those, as by a run."""

import shlex
from typing import Any

from sweep.errors import InputError
from sweep.plugins.opened import WRITTEN, written_in
from sweep.schema import COLUMN_NAMES, DIMENSIONS, KeptChange, Label, Status
from sweep.store.copying.sources import SourceCube
from sweep.store.matching import (
    Change,
    Labels,
    folds_of,
    is_correction,
    match_labels,
    task_of,
    with_diagnostics_of,
    with_remarks,
)

_MOST_CONFLICTS_SHOWN = 20

_Uses = dict[SourceCube, Any]  # a label, or the protocol, as each source has it


def join_labels(sources: list[SourceCube], keep_results: bool = False) -> tuple[Labels, list[KeptChange]]:
    """The labels of the chosen cells, in order of first appearance. Raises InputError if one means two things."""
    uses: dict[str, dict[Any, _Uses]] = {dimension: {} for dimension in DIMENSIONS}
    for source in sources:
        for dimension in DIMENSIONS:
            for label in source.chosen_labels(dimension):
                uses[dimension].setdefault(label["label"], {})[source] = label
    protocols = {source: source.manifest.protocol for source in sources}
    joined = Labels(
        _latest(protocols) | {"revisions": _joined_revisions(None, protocols)},
        {dimension: [_joined_label(dimension, one) for one in uses[dimension].values()] for dimension in DIMENSIONS},
    )
    refused: list[tuple[Change, str]] = []
    kept = []
    for source in sources if len(sources) > 1 else ():
        match = match_labels(_as_compared(source, uses), joined, source.chosen, keep_results=keep_results)
        kept += [change.as_kept(source.manifest.runs) for change in match.kept]
        for change in match.changes:
            others = uses[change.axis][change.labels[0]] if change.axis else protocols
            later = _latest({other: other.name for other in others if other is not source})
            refused.append((change, f"from {source.name} to {later}"))
    if refused:
        raise _refusal(refused)
    return joined, kept


def _refusal(changes: list[tuple[Change, str]]) -> InputError:
    lines = [f"  - {way}, {change}" for change, way in changes]
    if len(lines) > _MOST_CONFLICTS_SHOWN:
        lines[_MOST_CONFLICTS_SHOWN:] = [f"  - and {len(lines) - _MOST_CONFLICTS_SHOWN:,} more"]
    lines.append("Bring one cube up to date with `sweep run SPEC --recompute`.")
    if (first := changes[0][0]).axis:
        lines.append(f"Or leave the label out, as with --where {shlex.quote(f'{first.axis}!={first.labels[0]}')}.")
    if all(change.difference.is_code for change, _ in changes):
        lines.append("If the difference is harmless, add --keep-results (in Python, keep_results=True).")
    return InputError("\n".join(["These cubes cannot be merged, since a label means two things:", *lines]))


def _as_compared(source: SourceCube, uses: dict[str, dict[Any, _Uses]]) -> Labels:
    """A source's labels, without the revisions and ready-made folds on which no cell of the copy depends."""

    def compared(dimension: str, label: Label) -> Label:
        if source not in (of_label := uses[dimension].get(label["label"], {})) or len(of_label) == 1:
            return label
        written = written_in(other["revisions"] for other in of_label.values())
        names = [name for name in label["revisions"] if name not in written and _holds(name, dimension, source, label)]
        folds = {fold: fingerprint for fold, fingerprint in folds_of(label).items() if fold in uses["split"]}
        definition = label["definition"] | {"given_folds": folds}
        return {**label, "definition": definition, "revisions": {name: label["revisions"][name] for name in names}}

    labels = {axis: [compared(axis, label) for label in along] for axis, along in source.manifest.labels.items()}
    return Labels(source.manifest.protocol, labels)


def _latest(uses: _Uses) -> Any:
    return uses[max(uses, key=lambda source: source.manifest.runs[-1]["started"])]


def _holds(revision: str, dimension: str | None, source: SourceCube, label: Label) -> bool:
    """Whether a chosen cell depends on it. A label that lacks a correction has its revision 1."""
    if not (is_correction(revision) or revision in label["revisions"]):
        return False
    if not (task_of(revision) or revision.startswith(COLUMN_NAMES)):
        return True
    datasets = source.datasets_with(dimension, label["label"]) if dimension else source.chosen_labels("dataset")
    return any(
        data["coordinates"]["task"] == task_of(revision) or revision == COLUMN_NAMES + data["label"]
        for data in datasets
    )


def _joined_revisions(dimension: str | None, uses: _Uses) -> dict[str, Any]:
    """Each as the latest source has it in which it holds."""
    joined = {name: revision for label in uses.values() for name, revision in label["revisions"].items()}
    for name in joined:
        if holding := {source: label for source, label in uses.items() if _holds(name, dimension, source, label)}:
            joined[name] = _latest(holding)["revisions"].get(name, 1)
    return joined | dict.fromkeys(written_in(label["revisions"] for label in uses.values()), WRITTEN)


def _joined_label(dimension: str, uses: _Uses) -> Label:
    label: Label = _latest(uses).copy()
    if len(uses) == 1:
        return label
    label["revisions"] = _joined_revisions(dimension, uses)
    if dimension != "dataset":
        return with_remarks(label, [text for other in uses.values() for text in other.get("remarks", ())])
    if folds := dict(item for other in (*uses.values(), label) for item in folds_of(other).items()):
        label["definition"] = label["definition"] | {"given_folds": dict(sorted(folds.items()))}
    return with_diagnostics_of(max(uses.items(), key=lambda use: _claim_to_diagnostics(*use))[1], label)


def _claim_to_diagnostics(source: SourceCube, dataset: Label) -> tuple[bool, bool, Any]:
    """The first source with the newest diagnostics of a dataset decides their k, or else the first that has a k."""
    k, position = dataset["coordinates"].get("hubness_k"), source.manifest.labels["dataset"].index(dataset)
    has_done_cells = (source.chosen[position] & (source.status[position] == Status.DONE)).any()
    return bool(k and has_done_cells), k is not None, dataset["revisions"].get("diagnostics", 0)
