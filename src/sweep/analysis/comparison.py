"""Each algorithm against a reference, on each dataset."""

from typing import Any

import numpy as np
import pandas as pd

from sweep.analysis.contrasts import SettingIndex, Testing, applies, by_split, contrast, record_of, settings_in
from sweep.analysis.duplicates import filtered_learners, learners_of
from sweep.analysis.entrants import enter, entrant_name, entrants_named, names_an_entrant, note_other_ratios
from sweep.analysis.filters import Where, conditions, constrained, crossed, masks
from sweep.analysis.results import Comparison, caution
from sweep.analysis.scores import Scores
from sweep.analysis.sizes import keeps_every_row, kept_note, off_ratio, share_kept
from sweep.analysis.skipped_cells import RATIOS_RUN
from sweep.analysis.space_comparison import compare_spaces, names_a_space
from sweep.analysis.summary import SETTINGS
from sweep.analysis.titles import titles_of
from sweep.arrays import Mask
from sweep.errors import InputError, choices, counted, listing
from sweep.schema import Status
from sweep.stats.descriptive import moments


def compare(
    scores: Scores, reference: str | None, at: Where, where: Where, testing: Testing, across_ratios: bool = False
) -> Comparison:
    if names_a_space(at):
        if reference or across_ratios:
            raise InputError(
                "With a space in --reference-at, each algorithm is its own reference at its own ratio. "
                "Leave out --reference and --across-ratios."
            )
        return compare_spaces(scores, at, where, testing)
    if across_ratios or names_an_entrant(scores.cube, where, reference):
        where = enter(scores, where)
        reference, at = entered_reference(scores, reference, at)
    keep, fixed = masks(scores.cube, where), _fixed(scores, reference, at)
    note_other_ratios(scores, keep, "use --where ratio={ratios} and name the reference as ALGORITHM@RATIO")
    # The reference is shown too, whatever `where` says, if it takes the place of one label only.
    if len(fixed) == 1:
        ((axis, position),) = fixed.items()
        keep[axis][position] = True
    place = ", ".join(f"{axis}={_text(scores[axis][i])}" for axis, i in fixed.items() if axis != "algorithm")

    def name(references: SettingIndex) -> np.ndarray:
        return np.asarray(scores["algorithm"][references[2]] + (f" at {place}" if place else ""))

    def pair(subjects: SettingIndex) -> tuple[SettingIndex, SettingIndex]:
        references = _references(subjects, fixed)
        present = applies(scores, references)
        if not present.all():
            _explain_absence(scores, listing(dict.fromkeys(name(references[:, ~present])), 3), references[:, ~present])
        return subjects[:, present], references[:, present]

    result = contrast(scores, crossed(keep), keep["split"], pair, name, testing)
    table = result.frame
    if (table["verdict"] == "reference").all():
        raise InputError("There is nothing to compare: only the reference is selected. Widen --where.")
    subjects = settings_in(scores, table)
    _add_shares_kept(scores, table, subjects, _references(subjects, fixed), keep["split"])
    if count := _n_self_comparisons(scores, table, fixed, keep["split"]):
        reason = "where both sides have the same learner and their selectors keep every row"
        comparisons = f"{counted(count, 'comparison')} at ratio 1"
        scores.notes.append(caution(f"equal by construction, and so no evidence: {comparisons}, {reason}."))
    described: dict[str, Any] = {"reference": reference, "reference_at": place, "across_ratios": scores.across_ratios}
    return scores.annotated(Comparison(**vars(result), **described, record=record_of(result)))


def entered_reference(scores: Scores, reference: str | None, at: Where) -> tuple[str, Where]:
    """The reference's name among the entrants, and what is left of `at` without the ratio."""
    if reference is None:
        hint = choices("", scores["algorithm"])
        raise InputError(f"Across ratios, name the algorithm to compare with in --reference. {hint}")
    rest = dict(conditions(at, "--reference-at"))
    name = "@".join([reference, *map(str, rest.pop("ratio", []))])
    found = scores["algorithm"][entrants_named(scores, name, "--reference ")]
    if len(found) > 1:
        raise InputError(f"--reference {reference} runs at several ratios. Choose one of {listing(found)}.")
    return str(found[0]), rest


def _add_shares_kept(
    scores: Scores, table: pd.DataFrame, subjects: SettingIndex, references: SettingIndex, splits: Mask
) -> None:
    """As columns across ratios. Elsewhere as a note, for the algorithms whose ratio would mislead."""
    if "n_prototypes" not in scores.cube:
        return
    shares, settings = share_kept(scores.cube), np.concatenate([subjects, references], axis=1)
    if scores.across_ratios:
        table["kept"], table["reference_kept"] = np.split(moments(by_split(shares, settings)[:, splits]).mean, 2)
        return
    settings = np.unique(settings, axis=1)
    kept = moments(by_split(shares, settings)[:, splits]).mean
    own_size = by_split(off_ratio(scores.cube), settings)[:, splits].any(axis=1)
    means = {}
    for a, r in np.unique(settings[[2, 1]][:, own_size], axis=1).T:
        label, ratio = scores["algorithm"][a], scores["ratio"][r]
        name = label if ratio == 1 else entrant_name(label, ratio)
        means[name] = float(np.nanmean(kept[(settings[1] == r) & (settings[2] == a)]))
    if means:
        scores.note(kept_note(means))


def _n_self_comparisons(scores: Scores, table: pd.DataFrame, fixed: dict[str, int], splits: Mask) -> int:
    """How many rows compare a learner with itself on the same training rows."""
    ties = (table["flag"].to_numpy() == "identical") & (table["ratio"].to_numpy() == 1)
    if not ties.any() or "n_prototypes" not in scores.cube:
        return 0
    subjects = settings_in(scores, table)[:, ties]
    references = _references(subjects, fixed)
    by_label = learners_of(scores.cube)
    learners = np.array([by_label[label] for label in scores["algorithm"]])
    same = (learners[subjects[2]] == learners[references[2]]) & (subjects[3] == references[3])
    done, edited = scores["status"] == Status.DONE, ~keeps_every_row(scores.cube)
    paired = by_split(done, subjects) & by_split(done, references) & splits
    either_edited = by_split(edited, subjects) | by_split(edited, references)
    after_filter = filtered_learners(scores.cube)
    filtered = np.array([after_filter.get(label, "") for label in scores["algorithm"]])
    same_filter = (filtered[subjects[2]] != "") & (filtered[subjects[2]] == filtered[references[2]])
    same_filter &= scores.ratios[references[1], references[2]] == 1
    return int((same & (same_filter | ~(paired & either_edited).any(axis=1))).sum())


def _references(subjects: SettingIndex, fixed: dict[str, int]) -> SettingIndex:
    references = subjects.copy()
    for axis, position in fixed.items():
        references[SETTINGS.index(axis)] = position
    return references


def _text(label: object) -> str:
    return f"{label:.12g}" if isinstance(label, float) else str(label)


def position_of_reference(scores: Scores, reference: str) -> int:
    labels = scores["algorithm"].tolist()
    if reference not in labels:
        titled = [label for label, title in titles_of(scores.cube).by_label.items() if title == reference]
        hint = f"That is the title of {titled[0]}: give the label." if titled else choices(reference, labels)
        raise InputError(f"--reference {reference}: the cube has no such algorithm. {hint}")
    return int(labels.index(reference))


def _fixed(scores: Scores, reference: str | None, at: Where) -> dict[str, int]:
    """The reference's position on the axes where it does not follow the cell that is compared."""
    fixed, labels = {}, scores["algorithm"].tolist()
    if reference is not None:
        fixed["algorithm"] = position_of_reference(scores, reference)
    keep = masks(scores.cube, at, "--reference-at")
    for axis in sorted(constrained(scores.cube, at, "--reference-at"), reverse=True):
        if axis not in ("ratio", "noise"):
            raise InputError(f"--reference-at sets the ratio or the noise, such as ratio=1, and not the {axis}.")
        if keep[axis].sum() > 1:
            raise InputError(f"--reference-at should pick one {axis}, not {listing(scores[axis][keep[axis]])}.")
        fixed[axis] = int(keep[axis].argmax())
    if not fixed:
        raise InputError(f"Name the algorithm to compare with in --reference. {choices('', labels)}")
    return fixed


def _explain_absence(scores: Scores, reference: str, absent: SettingIndex) -> None:
    datasets, ratios, algorithms, _ = map(np.unique, absent)
    ratio = advice = ""
    if (elsewhere := _other_ratios(scores, absent)) and len(algorithms) == 1:
        ratio = f" at ratio {listing(map(_text, scores['ratio'][ratios]))}"
        advice = f" It runs at ratio {listing(elsewhere)} only: add --reference-at ratio={elsewhere[-1]}."
    places = f"{listing(scores['dataset'][datasets], 12)}{ratio}"
    scores.warnings.append(
        caution(f"left out where the reference {reference} is skipped or was not requested: {places}.{advice}")
    )


def _other_ratios(scores: Scores, absent: SettingIndex) -> list[str]:
    """Those at which some of these settings do apply, rising."""
    if scores.across_ratios or RATIOS_RUN not in scores.cube:
        return []
    run = zip(scores[RATIOS_RUN][absent[0], absent[2]], scores["ratio"][absent[1]], strict=True)
    return list(map(_text, sorted(set().union(*(ratios for ratios, here in run if here not in ratios)))))
